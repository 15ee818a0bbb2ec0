
# Copies of the shipped processors, to edit. Add a channel by naming one more.
processors:
  boosted: processors/boosted.py
  resolved: processors/resolved.py

fit:
  configurations: fits          # the cabinetry configurations, to edit
  luminosities: [140, 450, 3000]
  # thresholds: {d_bc: 0.9, boosted_score: 0.8, resolved_score: 0.95}   # optimised by default

# The defaults are the paper's. docs/analysis-file.md lists every key; for example:
# selection:
#   jet: {min_pt: 25}
#   w_candidate: {min_pt: 200, min_msd: 60, max_msd: 110}
# tag_regions:
#   sample: ttbar               # the five regions are derived on its jets
# systematics:
#   ttbar_rate: {samples: [ttbar, ttbar_cb], up: 1.05}
# flavour_tag_uncertainties: table_b1.json    # a correctionlib file; this copy is the paper's
