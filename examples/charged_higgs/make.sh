#!/usr/bin/env bash
# The signal: examples/charged_higgs/make.sh WORK [EVENTS] [OPTION...]. Repeat it to resume.
# EVENTS is for each mass. The options go to every `vcb simulate`.
set -euo pipefail
work=$1
events=${2:-18000}
options=("${@:3}")
simulate() {
  vcb simulate ttbar_hplus --mass "$1" --enrich "$2" -n "$3" --name "hplus_$1" \
    --events-per-job 6000 -o "$work" "${options[@]}"
}

for mass in 60 80 100 130 160; do simulate $mass resolved "$events"; done
for mass in 80 100; do simulate $mass boosted $((events / 2)); done
