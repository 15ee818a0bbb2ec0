#!/usr/bin/env bash
# The events that train and test the compact taggers: models/make_samples.sh WORK [OPTION...]
# Repeat it to resume. The options go to every `vcb simulate`.
set -euo pipefail
work=$1
shift
options=("$@")
mkdir -p "$work"
simulate() { vcb simulate "$@" --events-per-job 5000 "${options[@]}"; }

# A set of training samples: its name, its size in thousands of resonance events, and options.
training() {
  local name=$1 size=$(($2 * 1000))
  shift 2
  simulate top_jets -o "$work/train" --name "soft_$name" --pt 0,inf --w-decay cq -n $size "$@"
  simulate resonances -o "$work/train" --name "resonances_$name" -n $size "$@" \
    --pt 200,600 --mass 45,170 --mass-over-pt 0.4 \
    --decays bc=25,bq=17,cs=19,bb=10,cc=10,cq=6,uu=2,dd=2,ud=4,ss=2,tautau=3
  simulate top_jets -o "$work/train" --name "top_$name" --pt 260,inf --w-decay cq \
    -n $((size / 4)) "$@"
  simulate top_jets -o "$work/train" --name "top_$name" --pt 260,inf --w-decay uq \
    -n $((size / 20)) "$@"
  simulate qcd -o "$work/train" --name "qcd_$name" --pt 280,inf -n $((size / 4)) "$@"
}

# Without multiparton interactions an event costs a third, so most training events lack them.
echo "PartonLevel:MPI = off" > "$work/quick.cmnd"
training quick 120 --pythia "$work/quick.cmnd"
training full 10
training pile_up 3 --pile-up 50

# Held out.
for decay in bb cc; do
  simulate resonances -o "$work/large_r" --name "x_$decay" --pt 450,640 --mass 125 \
    --decays $decay -n 1500
done
simulate qcd -o "$work/large_r" --pt 450,620 -n 70000
