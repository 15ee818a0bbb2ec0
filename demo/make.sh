#!/usr/bin/env bash
# The commands that made the demo's data: demo/make.sh WORK. About an hour of one core.
set -euo pipefail
work=$1
simulate() { vcb simulate "$@" --lepton-pt 18; }

simulate ttbar -o "$work/samples" --pt 0,120 --w-decay cq -n 8000
simulate ttbar -o "$work/samples" --pt 0,120 --w-decay uq -n 4000
simulate ttbar -o "$work/samples" --pt 120,200 --w-decay cq -n 12000
simulate ttbar -o "$work/samples" --pt 120,200 --w-decay uq -n 6000
simulate ttbar -o "$work/samples" --pt 200,300 --w-decay cq -n 30000
simulate ttbar -o "$work/samples" --pt 200,300 --w-decay uq -n 10000
simulate ttbar -o "$work/samples" --pt 300,inf --w-decay cq -n 20000
simulate ttbar -o "$work/samples" --pt 300,inf --w-decay uq -n 6000
simulate ttbar_cb -o "$work/samples" --pt 0,120 -n 6000
simulate ttbar_cb -o "$work/samples" --pt 120,200 -n 6000
simulate ttbar_cb -o "$work/samples" --pt 200,300 -n 8000
simulate ttbar_cb -o "$work/samples" --pt 300,inf -n 6000
simulate tw -o "$work/samples" --pt 0,150 -n 2000
simulate tw -o "$work/samples" --pt 150,inf -n 4000
simulate tw_cb -o "$work/samples" --pt 0,150 -n 2000
simulate tw_cb -o "$work/samples" --pt 150,inf -n 2000
simulate wjets -o "$work/samples" --pt 170,300 -n 4000
simulate wjets -o "$work/samples" --pt 20,80 -n 2000
simulate wjets -o "$work/samples" --pt 300,inf -n 2000
simulate wjets -o "$work/samples" --pt 80,170 -n 2000
simulate ww -o "$work/samples" --pt 0,150 -n 2000
simulate ww -o "$work/samples" --pt 150,inf -n 2000
simulate ww_cb -o "$work/samples" --pt 0,150 -n 2000
simulate ww_cb -o "$work/samples" --pt 150,inf -n 2000

simulate ttbar -o "$work/slice" --pt 200,300 --w-decay cq --seed 7 -n 500
simulate ttbar -o "$work/slice" --pt 300,inf --w-decay cq --seed 7 -n 250
simulate ttbar_cb -o "$work/slice" --pt 200,300 --seed 7 -n 500

python "$(dirname "$0")/bundle.py" "$work/samples" "$work/slice" "$work/tagged"
