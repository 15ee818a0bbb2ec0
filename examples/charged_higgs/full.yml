# The same search on the whole reference production, with the signal of make.sh beside it.

notes:
  - Delphes, and Pythia at leading order. There is no pile-up, tW is approximated, and W+jets is not matched.

tuning_fraction: 0.2

models: {sophon: compact, sophon_ak4: compact}

# A channel for each mass, in place of the two that measure |Vcb|.
processors:
  resolved: null
  boosted: null
  resolved_60: processors.py:ResolvedSearch
  resolved_80: processors.py:ResolvedSearch
  resolved_100: processors.py:ResolvedSearch
  resolved_130: processors.py:ResolvedSearch
  resolved_160: processors.py:ResolvedSearch
  boosted_80: processors.py:BoostedSearch
  boosted_100: processors.py:BoostedSearch

boosted:
  classifier: {folds: 3}
resolved:
  classifier: {folds: 3}

fit:
  configurations: fits
  luminosities: [140, 3000]
  toys: {count: 0}
  # To see a signal come back, at twice its sample's branching fraction:
  # inject: {signals: {fresh_130: 2}}

samples:
  hplus_60:
    role: search
    slices:
      resolved: {files: ../../reference/samples/hplus_60/resolved/*.root, channels: resolved}
  hplus_80:
    role: search
    slices:
      resolved: {files: ../../reference/samples/hplus_80/resolved/*.root, channels: resolved}
      boosted: {files: ../../reference/samples/hplus_80/boosted/*.root, channels: boosted}
  hplus_100:
    role: search
    slices:
      resolved: {files: ../../reference/samples/hplus_100/resolved/*.root, channels: resolved}
      boosted: {files: ../../reference/samples/hplus_100/boosted/*.root, channels: boosted}
  hplus_130:
    role: search
    slices:
      resolved: {files: ../../reference/samples/hplus_130/resolved/*.root, channels: resolved}
  hplus_160:
    role: search
    slices:
      resolved: {files: ../../reference/samples/hplus_160/resolved/*.root, channels: resolved}
  # No fit names this sample, so its events are in no template.
  fresh_130:
    role: search
    slices:
      resolved: {files: ../../reference/samples/fresh_130/resolved/*.root, channels: resolved}
  ttbar:
    slices:
      resolved: {files: ../../reference/samples/ttbar/resolved/*.root, channels: resolved}
      boosted: {files: ../../reference/samples/ttbar/boosted/*.root, channels: boosted}
  ttbar_cb:
    role: signal
    replaces: ttbar
    slices:
      resolved: {files: ../../reference/samples/ttbar_cb/resolved/*.root, channels: resolved}
      boosted: {files: ../../reference/samples/ttbar_cb/boosted/*.root, channels: boosted}
  tw:
    slices:
      resolved: {files: ../../reference/samples/tw/resolved/*.root, channels: resolved}
      boosted: {files: ../../reference/samples/tw/boosted/*.root, channels: boosted}
  tw_cb:
    role: signal
    replaces: tw
    slices:
      resolved: {files: ../../reference/samples/tw_cb/resolved/*.root, channels: resolved}
      boosted: {files: ../../reference/samples/tw_cb/boosted/*.root, channels: boosted}
  ww:
    slices:
      resolved: {files: ../../reference/samples/ww/resolved/*.root, channels: resolved}
      boosted: {files: ../../reference/samples/ww/boosted/*.root, channels: boosted}
  ww_cb:
    role: signal
    replaces: ww
    slices:
      resolved: {files: ../../reference/samples/ww_cb/resolved/*.root, channels: resolved}
      boosted: {files: ../../reference/samples/ww_cb/boosted/*.root, channels: boosted}
  wjets:
    slices:
      pt20-100_resolved: {files: ../../reference/samples/wjets/pt20-100_resolved/*.root, channels: resolved}
      pt100-200_resolved: {files: ../../reference/samples/wjets/pt100-200_resolved/*.root, channels: resolved}
      pt200-inf_resolved: {files: ../../reference/samples/wjets/pt200-inf_resolved/*.root, channels: resolved}
      pt100-200_boosted: {files: ../../reference/samples/wjets/pt100-200_boosted/*.root, channels: boosted}
      pt200-inf_boosted: {files: ../../reference/samples/wjets/pt200-inf_boosted/*.root, channels: boosted}
