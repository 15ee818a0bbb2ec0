#!/usr/bin/env bash
# The reference production: reference/make.sh WORK [ROUNDS] [OPTION...]
#
# It grows in rounds of about 41 core-minutes, each of which adds to every sample, so it is usable
# after any of them. Repeat the command to resume. The options go to every `vcb simulate`.
set -euo pipefail
work=$1
rounds=${2:-20}
options=("${@:3}")

# A process, its channel, the jobs that each round adds to each slice, and the events of a job.
simulate() {
  vcb simulate "$1" --enrich "$2" -n $(($3 * $4 * round)) --events-per-job "$4" "${@:5}" \
    -o "$work" "${options[@]}" > /dev/null
}

# Most of the variance is from the resolved ttbar, as influence.py shows. The boosted ttbar has
# enough tuning events to choose the count's cuts.
for round in $(seq "$rounds"); do
  simulate ttbar resolved 11 6000
  simulate ttbar boosted 2 6000
  simulate ttbar_cb resolved 2 6000
  simulate ttbar_cb boosted 1 1500
  simulate tw resolved 3 2000
  simulate tw boosted 1 500
  simulate wjets resolved 3 400 --pt 20,100,200,inf
  # Pythia's shower makes hardly any large-R jet of 200 GeV from a softer recoil than this.
  simulate wjets boosted 1 400 --pt 100,200,inf
  for channel in resolved boosted; do
    simulate tw_cb $channel 1 200
    simulate ww $channel 1 200
    simulate ww_cb $channel 1 100
  done
  echo "Round $round is complete."
done
