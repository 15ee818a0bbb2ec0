samples:
  ttbar: {files: ttbar.root, cross_section: 27}
  ttbar_cb: {files: ttbar_cb.root, cross_section: 0.022, role: signal, replaces: ttbar}
  wjets: {files: wjets.root, cross_section: 25}
models: {sophon: compact, sophon_ak4: compact}
boosted:
  d_bc_edges: [0, 0.05, 0.3, 0.7, 1]
  score_edges: [0, 0.15, 0.2, 0.25, 0.3, 0.5, 1]
  classifier: &tiny
    {folds: 2, width: 8, pair_width: 4, heads: 2, layers: 1, class_layers: 1, epochs: 2, batch_size: 32}
resolved:
  samplings: 4
  score_edges: [0, 0.4, 0.45, 0.5, 0.55, 0.6, 1]
  classifier: *tiny
systematics:
  wjets_rate: {samples: wjets, up: 1.3}
  ht_shape: {variable: ht, boundaries: [500], up: [0.98, 1.05], down: [1.01, 0.96]}
fit: {luminosities: [140], min_effective_events: 1, toys: {count: 20}}
