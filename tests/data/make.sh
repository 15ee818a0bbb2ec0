#!/bin/sh
# Remakes the Delphes files in this folder. Run it here, after `vcb simulate --setup`.
# All but truth.root are from release 0.1.0, and tests rely on their having no hadrons.
set -eu
work=$(mktemp -d)
fixture() {
  name=$1
  shift
  vcb simulate "$@" --name "$name" --seed 101 -o "$work"
  mv "$work/$name"/*/events_*.root "$name.root"
}
fixture ttbar ttbar -n 100 --pt 220,inf --lepton-pt 25
fixture ttbar_cb ttbar_cb -n 80 --pt 220,inf --lepton-pt 25
fixture wjets wjets -n 60 --pt 220,inf --lepton-pt 25
fixture resonances resonances -n 60 --pt 250,600 --mass 40,190 --mass-over-pt 0.33
fixture resonances_ak4 resonances -n 50 --pt 20,500 --mass 20,300 --decays sophon_ak4
fixture hww resonances -n 15 --pt 450,900 --mass 100,150 --decays ww
fixture top_jets top_jets -n 40 --pt 280,inf
fixture qcd qcd -n 40 --pt 300,inf
fixture b_mesons b_mesons -n 300
fixture truth ttbar -n 30 --pt 200,inf --lepton-pt 25 --enrich resolved
cat "$work/samples.yml"
rm -r "$work"
