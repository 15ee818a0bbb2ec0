#!/usr/bin/env bash
# The alternative sample: examples/ttb_control/make.sh WORK. About three minutes of one core.
set -euo pipefail
mkdir -p "$1"
echo "TimeShower:alphaSvalue = 0.125" > "$1/soft.cmnd"
vcb simulate ttbar --name ttbar_soft --enrich resolved --pythia "$1/soft.cmnd" -n 6000 \
  --events-per-job 6000 -o "$1"
vcb tag "$1/ttbar_soft/resolved/*.root" --sophon compact --sophon-ak4 compact -o "$1/out"
cp "$1"/out/tagged/*/*.parquet "$(dirname "$0")/ttbar_soft.parquet"
