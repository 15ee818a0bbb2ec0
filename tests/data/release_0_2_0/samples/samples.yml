# Written by vcb simulate (683ded57).
# Paths start from this file's folder. Cross sections are in pb, after filters.
# INCOMPLETE: ttbar_cb needs an inclusive ttbar sample beside it.
# INCOMPLETE: ttbar_cb has no slice for pT from 0 to 200 GeV.
samples:
  ttbar_cb:
    role: signal
    replaces: ttbar
    slices:
      pt200-inf:
        files: ttbar_cb/pt200-inf/*.root
        cross_section: 0.0303419
