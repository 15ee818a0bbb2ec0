samples:
  ttbar:
    role: background
    replaces: null
    files: [/tmp/release_0_2_0/ttbar.root]
    cross_section: 27.0
    k_factor: 1.0
    slices: {}
  ttbar_cb:
    role: signal
    replaces: ttbar
    files: [/tmp/release_0_2_0/ttbar_cb.root]
    cross_section: 0.022
    k_factor: 1.0
    slices: {}
  wjets:
    role: background
    replaces: null
    files: [/tmp/release_0_2_0/wjets.root]
    cross_section: 25.0
    k_factor: 1.0
    slices: {}
  data:
    role: data
    replaces: null
    files: [/tmp/release_0_2_0/data.root]
    cross_section: null
    k_factor: 1.0
    slices: {}
models: {sophon: compact, sophon_ak4: compact}
selection:
  muon: {min_pt: 24.0, max_abs_eta: 2.4, max_isolation: 0.15}
  electron: {min_pt: 32.0, max_abs_eta: 2.5, max_isolation: 0.1}
  jet: {min_pt: 25.0, max_abs_eta: 2.5, min_lepton_dr: 0.4}
  w_candidate: {min_pt: 200.0, max_abs_eta: 2.5, min_lepton_dr: 0.8, min_msd: 
      60.0, max_msd: 110.0, truth_match_dr: 0.8}
  resolved_min_jets: 4
margins: {jet_pt: 20.0, large_r_pt: 180.0, min_msd: 50.0, max_msd: 130.0}
tag_regions:
  sample: ttbar
  efficiencies: {b1: 0.6, b2: 0.1, c1: 0.25, c2: 0.25}
  thresholds: null
boosted:
  max_jets: 5
  score_edges: [0.0, 0.15, 0.2, 0.3, 1.0]
  samplings: 0
  classifier:
    kind: null
    model: null
    folds: 2
    seed: 1
    assignment: {width: 32, epochs: 4, max_events: 100000}
    mass_features: false
    width: 8
    pair_width: 4
    heads: 2
    layers: 1
    class_layers: 1
    dropout: 0.1
    optimiser: ranger
    epochs: 2
    epoch_size: 500000
    batch_size: 32
    learning_rate: 0.001
    validation_fraction: 0.2
    max_events: 2000000
  min_jet_dr: 0.8
  d_bc_edges: [0.0, 0.05, 0.3, 1.0]
resolved:
  max_jets: 6
  score_edges: [0.0, 0.02, 0.1, 0.5, 1.0]
  samplings: 16
  classifier:
    kind: null
    model: null
    folds: 2
    seed: 1
    assignment: {width: 4, epochs: 1, max_events: 100000}
    mass_features: false
    width: 64
    pair_width: 32
    heads: 8
    layers: 8
    class_layers: 2
    dropout: 0.1
    optimiser: ranger
    epochs: 20
    epoch_size: 500000
    batch_size: 512
    learning_rate: 0.001
    validation_fraction: 0.2
    max_events: 2000000
  min_tags: 2
processors: {boosted: /tmp/release_0_2_0/processors/boosted.py, resolved: 
    /tmp/release_0_2_0/processors/resolved.py}
flavour_tag_uncertainties: null
systematics:
  wjets_rate:
    up: [1.3]
    down: null
    variable: null
    boundaries: []
    shift: null
    size: null
    file: null
    correction: null
    flavour: null
    jets: null
    weights: []
    alternative: null
    per_bin: null
    samples: [wjets]
    truth: null
    smooth: null
    only: null
  ht_shape:
    up: [0.98, 1.05]
    down: [1.01, 0.96]
    variable: ht
    boundaries: [500.0]
    shift: null
    size: null
    file: null
    correction: null
    flavour: null
    jets: null
    weights: []
    alternative: null
    per_bin: null
    samples: []
    truth: null
    smooth: null
    only: null
tuning_fraction: 0.3
nanoaod:
  jet_scores: null
  met: PuppiMET
  muon_id: null
  electron_id: null
  bc_scores: []
  background_scores: [FatJet_globalParT3_Xcs, FatJet_globalParT3_TopbWq, 
      FatJet_globalParT3_TopbWqq, FatJet_globalParT3_QCD]
fit:
  luminosities: [140.0]
  vcb_sm: 0.041
  thresholds: {d_bc: null, boosted_score: null, resolved_score: null}
  min_effective_events: 0.0
  overlap: boosted_regions
  weighting: {enabled: true, min_p_value: 0.01, closure_precision: 0.05}
  shape: {enabled: true, max_score_bins: 6, max_d_bc_slices: 3}
  measurement: {enabled: true, max_bins: 2, min_effective_events: 1.0}
  inject:
    vcb: null
    lambda_bc: 1.0
    signals: {}
  observed: {luminosity: 0.003, counts: null}
  toys: {count: 20, seed: 1}
  configurations: /tmp/release_0_2_0/fits
notes: []
