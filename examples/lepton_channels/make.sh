#!/usr/bin/env bash
# The three samples: examples/lepton_channels/make.sh WORK. About ten minutes of one core.
set -euo pipefail
here="$(dirname "$0")"
common=(--lepton-pt 18 --pile-up 30 -o "$1")
vcb simulate ttbar -n 2000 --enrich resolved "${common[@]}"
vcb simulate ttbar_cb -n 800 --enrich resolved "${common[@]}"
vcb simulate ttbar_dilepton -n 1500 "${common[@]}"

mkdir -p "$here/events"
for sample in ttbar ttbar_cb ttbar_dilepton; do
  vcb tag "$1/$sample/*/*.root" --analysis "$here/analysis.yml" -o "$1/tagged/$sample"
  number=0
  for file in "$1/tagged/$sample"/tagged/*/*.parquet; do
    cp "$file" "$here/events/$sample-$((++number)).parquet"
  done
done
