
# Copies of the shipped processors, to edit. Add a channel by naming one more.
processors:
  boosted: processors/boosted.py
  resolved: processors/resolved.py

fit:
  configurations: fits          # which regions and processes each fit has, to edit
  luminosities: [140, 450, 3000]
  # thresholds: {d_bc: 0.9, boosted_score: 0.8, resolved_score: 0.95}   # optimised by default

# The default cuts are the paper's. docs/analysis-file.md lists every key; for example:
# selection:
#   n_leptons: [1, 2]           # also keep dilepton events, for a control region
#   jet: {min_pt: 25}
#   w_candidate: {min_pt: 200, min_msd: 60, max_msd: 110}
# keep: [Vertex_size]           # more branches of the input files, for your processors
# tag_regions:
#   sample: ttbar               # the five regions are derived on its jets
# systematics:
#   ttbar_rate: {samples: ttbar, up: 1.05}                  # +5%, also on ttbar_cb, which replaces part of it
#   more_b_jets: {truth: extra_flavour == 5, up: 1.2}       # a rate on tt+b alone
#   jes: {shift: jet_scale, size: 0.03, jets: small_r}      # in place of the default of this name
#   jes_c: {shift: jet_scale, size: 0.01, flavour: c}
#   jms: {shift: mass_scale, size: 0.01}
#   shower_fsr: {weights: [fsr_up, fsr_down]}               # `vcb inspect` lists a file's weights
#   bin_floor: {per_bin: 0.02}
#   top_pt: null                                            # drops a default
# flavour_tag_uncertainties: table_b1.json    # a correctionlib file; this copy is the paper's
