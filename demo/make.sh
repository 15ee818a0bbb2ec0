#!/usr/bin/env bash
# The demo's Delphes files: demo/make.sh WORK. reference/bundle.py makes its tagged events.
set -euo pipefail
work=$1
make_file() {
  vcb simulate "$1" --enrich "$2" -n 200 --seed 7 -o "$work"
  cp "$work/$1/$2"/events_*.root "$(dirname "$0")/delphes/$1-$2.root"
}

make_file ttbar resolved
make_file ttbar_cb boosted
