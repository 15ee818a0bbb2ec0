# The reference production, as make.sh writes it into samples/ beside this file.

notes:
  - Delphes, and Pythia at leading order. There is no pile-up, tW is approximated, and W+jets is not matched.

# A fifth of so many events is more than the tag responses use.
tuning_fraction: 0.2

models: {sophon: compact, sophon_ak4: compact}

boosted:
  classifier: {folds: 3}
resolved:
  classifier: {folds: 3}

# The files record their cross sections. Each process is enriched once for each channel.
samples:
  ttbar:
    slices:
      resolved: {files: samples/ttbar/resolved/*.root, channels: resolved}
      boosted: {files: samples/ttbar/boosted/*.root, channels: boosted}
  ttbar_cb:
    role: signal
    replaces: ttbar
    slices:
      resolved: {files: samples/ttbar_cb/resolved/*.root, channels: resolved}
      boosted: {files: samples/ttbar_cb/boosted/*.root, channels: boosted}
  tw:
    slices:
      resolved: {files: samples/tw/resolved/*.root, channels: resolved}
      boosted: {files: samples/tw/boosted/*.root, channels: boosted}
  tw_cb:
    role: signal
    replaces: tw
    slices:
      resolved: {files: samples/tw_cb/resolved/*.root, channels: resolved}
      boosted: {files: samples/tw_cb/boosted/*.root, channels: boosted}
  ww:
    slices:
      resolved: {files: samples/ww/resolved/*.root, channels: resolved}
      boosted: {files: samples/ww/boosted/*.root, channels: boosted}
  ww_cb:
    role: signal
    replaces: ww
    slices:
      resolved: {files: samples/ww_cb/resolved/*.root, channels: resolved}
      boosted: {files: samples/ww_cb/boosted/*.root, channels: boosted}
  wjets:
    slices:
      pt20-100_resolved: {files: samples/wjets/pt20-100_resolved/*.root, channels: resolved}
      pt100-200_resolved: {files: samples/wjets/pt100-200_resolved/*.root, channels: resolved}
      pt200-inf_resolved: {files: samples/wjets/pt200-inf_resolved/*.root, channels: resolved}
      pt100-200_boosted: {files: samples/wjets/pt100-200_boosted/*.root, channels: boosted}
      pt200-inf_boosted: {files: samples/wjets/pt200-inf_boosted/*.root, channels: boosted}
