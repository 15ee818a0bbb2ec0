#!/bin/sh
# Remakes this folder: every format as release 0.1.0 stored it. `vcb` must be that release.
# Results name their inputs by path, so the work is done in a fixed, neutral place.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=/tmp/release_0_1_0
mkdir "$work"
cd "$work"
cp "$here/../ttbar.root" "$here/../ttbar_cb.root" "$here/../wjets.root" "$here/analysis.yml" .

vcb run analysis.yml -o out --workers 0
vcb simulate ttbar_cb -n 6 --pt 200,inf --lepton-pt 20 -o samples
vcb paper -o paper

mkdir -p "$here/tagged"
for sample in ttbar ttbar_cb wjets; do
  cp out/tagged/$sample.*/*.parquet "$here/tagged/$sample.parquet"
done
cp -r out/classifiers out/histograms.zip out/results.json "$here"
cp paper/results.json "$here/paper_results.json"
rm samples/ttbar_cb/pt200-inf/.lock
cp -r samples "$here"
rm -r "$work"
