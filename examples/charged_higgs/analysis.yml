# The search for H± → cb, on the demo's backgrounds. docs/charged-higgs.md explains it.
#   vcb run examples/charged_higgs/analysis.yml -o out

notes:
  - Delphes, and Pythia at leading order. There is no pile-up, tW is approximated, and W+jets is not matched.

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
  classifier: {folds: 2}
resolved:
  classifier: {folds: 2}

fit:
  configurations: fits
  luminosities: [140, 3000]
  toys: {count: 0}
  # To see a signal come back, at twice its sample's branching fraction:
  # inject: {signals: {hplus_130: 2}}

samples:
  hplus_60:
    role: search
    slices:
      resolved: {files: signal/hplus_60-resolved.parquet, channels: resolved}
  hplus_80:
    role: search
    slices:
      resolved: {files: signal/hplus_80-resolved.parquet, channels: resolved}
      boosted: {files: signal/hplus_80-boosted.parquet, channels: boosted}
  hplus_100:
    role: search
    slices:
      resolved: {files: signal/hplus_100-resolved.parquet, channels: resolved}
      boosted: {files: signal/hplus_100-boosted.parquet, channels: boosted}
  hplus_130:
    role: search
    slices:
      resolved: {files: signal/hplus_130-resolved.parquet, channels: resolved}
  hplus_160:
    role: search
    slices:
      resolved: {files: signal/hplus_160-resolved.parquet, channels: resolved}
  ttbar:
    slices:
      resolved: {files: ../../demo/tagged/ttbar-resolved.parquet, channels: resolved}
      boosted: {files: ../../demo/tagged/ttbar-boosted.parquet, channels: boosted}
  ttbar_cb:
    role: signal
    replaces: ttbar
    slices:
      resolved: {files: ../../demo/tagged/ttbar_cb-resolved.parquet, channels: resolved}
      boosted: {files: ../../demo/tagged/ttbar_cb-boosted.parquet, channels: boosted}
  tw:
    slices:
      resolved: {files: ../../demo/tagged/tw-resolved.parquet, channels: resolved}
      boosted: {files: ../../demo/tagged/tw-boosted.parquet, channels: boosted}
  tw_cb:
    role: signal
    replaces: tw
    slices:
      resolved: {files: ../../demo/tagged/tw_cb-resolved.parquet, channels: resolved}
      boosted: {files: ../../demo/tagged/tw_cb-boosted.parquet, channels: boosted}
  ww:
    slices:
      resolved: {files: ../../demo/tagged/ww-resolved.parquet, channels: resolved}
      boosted: {files: ../../demo/tagged/ww-boosted.parquet, channels: boosted}
  ww_cb:
    role: signal
    replaces: ww
    slices:
      resolved: {files: ../../demo/tagged/ww_cb-resolved.parquet, channels: resolved}
      boosted: {files: ../../demo/tagged/ww_cb-boosted.parquet, channels: boosted}
  wjets:
    slices:
      pt20-100_resolved: {files: ../../demo/tagged/wjets-pt20-100_resolved.parquet, channels: resolved}
      pt100-200_resolved: {files: ../../demo/tagged/wjets-pt100-200_resolved.parquet, channels: resolved}
      pt200-inf_resolved: {files: ../../demo/tagged/wjets-pt200-inf_resolved.parquet, channels: resolved}
      pt100-200_boosted: {files: ../../demo/tagged/wjets-pt100-200_boosted.parquet, channels: boosted}
      pt200-inf_boosted: {files: ../../demo/tagged/wjets-pt200-inf_boosted.parquet, channels: boosted}
