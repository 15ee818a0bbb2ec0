#!/bin/sh
# Remakes this folder: every format as release 0.2.0 stored it. `vcb` and `python` must be those
# of that release, whose fits/ and processors/ are copied here.
# Results name their inputs by path, so the work is done in a fixed, neutral place.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=/tmp/release_0_2_0
mkdir "$work"
cd "$work"
cp "$here/../ttbar.root" "$here/../ttbar_cb.root" "$here/../wjets.root" "$here/analysis.yml" .
cp "$here/../truth.root" data.root
cp -r "$here/fits" "$here/processors" .

vcb run analysis.yml -o out --workers 0
cp -r out unblinded
vcb fit analysis.yml -o unblinded --unblind
vcb paper -o paper
vcb demo -o demo
vcb simulate ttbar_cb -n 6 --pt 200,inf --lepton-pt 20 -o samples
python "$here/write_nanoaod.py"
vcb tag samples/*/*/*.root nano_*.root -o more --sophon compact --sophon-ak4 compact --workers 0
cp "$here/../resonances_ak4.root" .
vcb train "$here/recipe.yml" resonances_ak4.root -o tagger

# The figures, workspaces and ROOT file are left out, as nothing reads them again.
mkdir -p "$here/out" "$here/tagged"
cp -r out/tagged out/classifiers out/stages out/histograms.zip out/results.json \
  out/analysis.resolved.yml "$here/out"
rm "$here/out/stages/fits.json"
for name in nano_simulated nano_data; do
  cp more/tagged/$name.*/*.parquet "$here/tagged/$name.parquet"
done
cp more/tagged/events_*/*.parquet "$here/tagged/simulated.parquet"
cp paper/results.json "$here/paper_results.json"
rm samples/ttbar_cb/pt200-inf/.lock
cp -r samples tagger "$here"
python "$here/../../histogram_sums.py" out/histograms.zip > "$here/sums_blind.json"
python "$here/../../histogram_sums.py" unblinded/histograms.zip > "$here/sums_unblinded.json"
python "$here/../../demo_yields.py" demo/histograms.zip > "$here/demo_yields.json"
rm -r "$work"
