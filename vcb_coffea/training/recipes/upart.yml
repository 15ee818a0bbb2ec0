# Shares its classes and discriminants with the compact small-R tagger.
based_on: compact_sophon_ak4
name: upart
description: A UParT v2-style small-R tagger with a pT regression. Not CMS's. Needs a GPU.
jets: {min_pt: 15, max_pt: 1000}
max_particles: 128

reweighting:
  bins:
    pt: [15, 20, 26, 35, 46, 61, 80, 106, 141, 186, 247, 326, 432, 571, 756, 1000]
    abs_eta: [0, 0.5, 1, 1.5, 2, 2.5]
  max_weight: 10
  shares:
    - {classes: [b]}
    - {classes: [c]}
    - {classes: [s], weight: 0.5}
    - {classes: [ud]}
    - {classes: [g]}
    - {classes: [tau], weight: 0.25}
    - {classes: [lepton], weight: 0.25}

architecture:
  kind: transformer
  blocks: upart
  embed_dims: [192, 768, 192]
  pair_embed_dims: [64, 64, 64]
  num_heads: 8
  num_layers: 6
  num_cls_layers: 2
  track_significance: true

adversary: {epsilon: 0.3, weight: 1}
regression_weight: 0.2

optimisation:
  optimiser: adamw
  learning_rate: 1e-3
  weight_decay: 0.01
  decay_fraction: 0.3
  batch_size: 512
  epochs: 40
  examples_per_epoch: 10000000
validation_fraction: 0.15
