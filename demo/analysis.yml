# The demo: a part of the reference production. Paths are relative to this file.

notes:
  - Delphes, and Pythia at leading order. There is no pile-up, tW is approximated, and W+jets is not matched.
  - The demo's events are thinned, and its precision moves by a fifth with the luck of training and binning. Quote `vcb demo --reference`.

models: {sophon: compact, sophon_ak4: compact}

# Few folds, to train in seconds.
boosted:
  classifier: {folds: 2}
resolved:
  classifier: {folds: 2}

# The files record their cross sections. The Parquet files are tagged already, and the Delphes
# files, which are more events of the same slices, are tagged when the demo runs.
samples:
  ttbar:
    slices:
      resolved: {files: [tagged/ttbar-resolved.parquet, delphes/ttbar-resolved.root], channels: resolved}
      boosted: {files: tagged/ttbar-boosted.parquet, channels: boosted}
  ttbar_cb:
    role: signal
    replaces: ttbar
    slices:
      resolved: {files: tagged/ttbar_cb-resolved.parquet, channels: resolved}
      boosted: {files: [tagged/ttbar_cb-boosted.parquet, delphes/ttbar_cb-boosted.root], channels: boosted}
  tw:
    slices:
      resolved: {files: tagged/tw-resolved.parquet, channels: resolved}
      boosted: {files: tagged/tw-boosted.parquet, channels: boosted}
  tw_cb:
    role: signal
    replaces: tw
    slices:
      resolved: {files: tagged/tw_cb-resolved.parquet, channels: resolved}
      boosted: {files: tagged/tw_cb-boosted.parquet, channels: boosted}
  ww:
    slices:
      resolved: {files: tagged/ww-resolved.parquet, channels: resolved}
      boosted: {files: tagged/ww-boosted.parquet, channels: boosted}
  ww_cb:
    role: signal
    replaces: ww
    slices:
      resolved: {files: tagged/ww_cb-resolved.parquet, channels: resolved}
      boosted: {files: tagged/ww_cb-boosted.parquet, channels: boosted}
  wjets:
    slices:
      pt20-100_resolved: {files: tagged/wjets-pt20-100_resolved.parquet, channels: resolved}
      pt100-200_resolved: {files: tagged/wjets-pt100-200_resolved.parquet, channels: resolved}
      pt200-inf_resolved: {files: tagged/wjets-pt200-inf_resolved.parquet, channels: resolved}
      pt100-200_boosted: {files: tagged/wjets-pt100-200_boosted.parquet, channels: boosted}
      pt200-inf_boosted: {files: tagged/wjets-pt200-inf_boosted.parquet, channels: boosted}
