#!/usr/bin/env bash
# Events that train and tune nothing, for checks.py: reference/make_checks.sh WORK [OPTION...]
# Repeat it to resume. The options go to every `vcb simulate`.
set -euo pipefail
work=$1
options=("${@:2}")
mkdir -p "$work"
echo "TimeShower:alphaSvalue = 0.125" > "$work/soft.cmnd"

# A process, its channel, its events as in the production, and its events with a weaker shower.
simulate() {
  vcb simulate "$1" --enrich "$2" -n "$3" --seed 2 -o "$work" "${options[@]}"
  vcb simulate "$1" --enrich "$2" -n "$4" --name "$1_soft" --pythia "$work/soft.cmnd" \
    -o "$work" "${options[@]}"
}

simulate ttbar resolved 110000 44000
simulate ttbar boosted 24000 24000
simulate ttbar_cb resolved 8000 8000
simulate ttbar_cb boosted 4000 4000
