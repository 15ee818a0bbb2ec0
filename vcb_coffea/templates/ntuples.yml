# The analysis of arXiv:2503.00118 on its authors' ntuples (Zenodo record 15133378), which hold
# the published taggers' scores. Paths are relative to this file.
# Check it with `vcb check analysis.yml`; run it with `vcb run analysis.yml -o out`.

# An ntuple has a row for each triggered event, so a cross section here is the triggered one, in
# pb: the yield of the paper's Table C1 over 140/fb. Boosted and resolved files are recognised by
# content, and each channel is normalised on its own files.
#
# Those figures are for a sample that covers all triggered events. Boosted files that were filtered
# on a large-R jet are recognised, and are normalised to the table's row with such a jet. Any other
# filtered sample needs its own figure: triggered cross section x the filter's efficiency. If a
# sample's two channels were filtered differently, give each a slice, as for wjets.
samples:
  ttbar:
    files: ntuples/ttbar/*.root
    cross_section: 128.6        # 1.8e7 events
  ttbar_cb:
    role: signal
    replaces: ttbar
    files: ntuples/ttbar_cb/*.root
    cross_section: 0.1081       # x 0.041^2 / 2
  tw:
    files: ntuples/tw/*.root
    cross_section: 11.43        # 1.6e6 events
  tw_cb:
    role: signal
    replaces: tw
    files: ntuples/tw_cb/*.root
    cross_section: 0.009606
  ww:
    files: ntuples/ww/*.root
    cross_section: 16.43        # 2.3e6 events
  ww_cb:
    role: signal
    replaces: ww
    files: ntuples/ww_cb/*.root
    cross_section: 0.01381
  wjets:
    # Fill these in. Unfiltered it would be 17857 pb (2.5e9 events), but W+jets is nearly always
    # generated with a filter.
    slices:
      boosted:
        files: ntuples/wjets_boosted/*.root
        cross_section:
      resolved:
        files: ntuples/wjets_resolved/*.root
        cross_section:
