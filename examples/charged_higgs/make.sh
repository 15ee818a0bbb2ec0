#!/usr/bin/env bash
# The signal: examples/charged_higgs/make.sh WORK [EVENTS] [OPTION...]. Repeat it to resume.
# EVENTS is for each mass. The options go to every `vcb simulate`.
set -euo pipefail
work=$1
events=${2:-18000}
options=("${@:3}")
simulate() {
  vcb simulate ttbar_hplus "$@" --events-per-job 6000 -o "$work" "${options[@]}"
}

for mass in 60 80 100 130 160; do
  simulate --name hplus_$mass --mass $mass --enrich resolved -n "$events"
done
for mass in 80 100; do
  simulate --name hplus_$mass --mass $mass --enrich boosted -n $((events / 2))
done
# To inject events that are in no template.
simulate --name fresh_130 --mass 130 --enrich resolved -n "$events" --seed 2
