#!/usr/bin/env bash
# Trains the compact taggers on the events of make_samples.sh: models/make_taggers.sh WORK
# Repeat it to resume. The new model folders are in WORK.
set -euo pipefail
work=$1
models=$(dirname "$0")
for name in sophon_ak4 sophon; do
  vcb train "compact_$name" "$work/train/*/*/events_*.root" -o "$work/compact_$name" \
    --start-from "$models/compact_0_1_$name"
done
