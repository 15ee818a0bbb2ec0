# Electron and muon channels, and a dilepton control region. docs/own-analysis.md walks through it.
#   vcb run examples/lepton_channels/analysis.yml -o out

notes:
  - A few thousand simulated events, whose own statistics are nearly all of the error. It shows the method and not the precision.

# make.sh simulated these, and tagged them with this file.
samples:
  ttbar: {files: events/ttbar-*.parquet}
  ttbar_cb: {files: events/ttbar_cb-*.parquet, role: signal, replaces: ttbar}
  ttbar_dilepton: {files: events/ttbar_dilepton-*.parquet}

models: {sophon: compact, sophon_ak4: compact}

selection:
  n_leptons: [1, 2]
  resolved_min_jets: 2

keep: [Vertex_size]

processors:
  electron: processors.py:Electron
  muon: processors.py:Muon
  dilepton: processors.py:Dilepton
  boosted: null
  resolved: null

resolved:
  classifier: {folds: 2}

systematics:
  pile_up: {variable: Vertex_size, boundaries: [25, 35], up: [0.9, 1, 1.1]}
  # Defaults that this analysis does without.
  jms: null
  jmr: null

fit:
  configurations: fits
  luminosities: [140]
  toys: {count: 0}
