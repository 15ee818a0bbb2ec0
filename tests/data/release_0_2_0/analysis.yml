samples:
  ttbar: {files: ttbar.root, cross_section: 27}
  ttbar_cb: {files: ttbar_cb.root, cross_section: 0.022, role: signal, replaces: ttbar}
  wjets: {files: wjets.root, cross_section: 25}
  data: {files: data.root, role: data}
models: {sophon: compact, sophon_ak4: compact}
processors: {boosted: processors/boosted.py, resolved: processors/resolved.py}
boosted:
  d_bc_edges: [0, 0.05, 0.3, 1]
  score_edges: [0, 0.15, 0.2, 0.3, 1]
  # These keys select the transformer.
  classifier:
    {folds: 2, width: 8, pair_width: 4, heads: 2, layers: 1, class_layers: 1, epochs: 2, batch_size: 32}
resolved:
  min_tags: 2
  score_edges: [0, 0.02, 0.1, 0.5, 1]
  classifier: {folds: 2, assignment: {width: 4, epochs: 1}}
systematics:
  wjets_rate: {samples: wjets, up: 1.3}
  ht_shape: {variable: ht, boundaries: [500], up: [0.98, 1.05], down: [1.01, 0.96]}
fit:
  configurations: fits
  luminosities: [140]
  min_effective_events: 0
  measurement: {min_effective_events: 1, max_bins: 2}
  observed: {luminosity: 0.003}
  toys: {count: 20}
