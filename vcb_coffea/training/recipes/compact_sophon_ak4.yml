name: compact_sophon_ak4
description: A compact small-R flavour tagger, trained on a small sample. It is not SophonAK4.
truth: flavour
jets: {min_pt: 20, max_abs_eta: 2.5}
max_particles: 40

classes:
  b: [b]
  c: [c]
  s: [s]
  ud: [ud]
  g: [g]
  tau: [tau]
  lepton: [e, mu]
groups:
  udsg: [ud, s, g]
discriminants:
  prob_b: b
  prob_c: c
  prob_l: udsg
  b_vs_all: b / (b + c + udsg)
  b_vs_l: b / (b + udsg)
  b_vs_c: b / (b + c)
  c_vs_b: c / (c + b)
  c_vs_l: c / (c + udsg)
  s_vs_udg: s / (s + ud + g)
  uds_vs_g: (ud + s) / (ud + s + g)
  tau_vs_jet: tau / (tau + b + c + udsg)
  # Orders jets as b / (k_c c + (1 - k_c) udsg) does. `vcb evaluate` scans k_c.
  b_vs_all_weighted: b / (b + 0.2 * c + 0.8 * udsg)

reweighting:
  bins:
    pt: [20, 30, 42, 60, 85, 120, 170, 250, 1000]
    abs_eta: [0, 0.6, 1.3, 2.5]
  max_weight: 3
  shares:
    - {classes: [b], weight: 1}
    - {classes: [c], weight: 1.1}
    - {classes: [s, ud, g], weight: 1.5}
    - {classes: [tau, lepton], weight: 0.05}

architecture:
  kind: vertex
  tracks: 10
  width: 48
  pair_width: 16
  num_layers: 2
  dropout: 0

optimisation:
  optimiser: muon
  learning_rate: 3e-3
  weight_decay: 0.04
  decay_fraction: 0.8
  batch_size: 512
  epochs: 20
  examples_per_epoch: 250000
validation_fraction: 0.015
