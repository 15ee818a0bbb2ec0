# The resolved channel with a tt+b control region. docs/own-analysis.md walks through it.
#   vcb run examples/ttb_control/analysis.yml -o out

samples:
  ttbar: {files: ../../demo/tagged/ttbar-resolved.parquet}
  ttbar_cb: {files: ../../demo/tagged/ttbar_cb-resolved.parquet, role: signal, replaces: ttbar}
  tw: {files: ../../demo/tagged/tw-resolved.parquet}
  # ttbar with a weaker final-state shower; make.sh made it.
  ttbar_soft: {files: ttbar_soft.parquet, role: alternative, replaces: ttbar}

models: {sophon: compact, sophon_ak4: compact}

processors:
  resolved: processor.py
  boosted: null

resolved:
  classifier: {folds: 2, assignment: {epochs: 2}}

systematics:
  jes: {shift: jet_scale, size: 0.03}         # in place of the default of that name
  shower_model: {alternative: ttbar_soft}
  ttc_rate: {truth: extra_flavour == 4, samples: ttbar, up: 1.5}
  # Defaults that this analysis does without.
  jes_b: null
  jer: null
  jms: null
  jmr: null
  shower_fsr: null

fit:
  configurations: fits
  luminosities: [140]
  toys: {count: 0}
