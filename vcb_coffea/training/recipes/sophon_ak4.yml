name: sophon_ak4_retrained
description: SophonAK4 as in Appendix B of arXiv:2503.00118, with its 23 classes. Needs a GPU.
truth: two_body
jets: {min_pt: 15, max_pt: 1000, max_abs_eta: 5}

reweighting:
  bins:
    pt: [15, 20, 26, 35, 46, 61, 80, 106, 141, 186, 247, 326, 432, 571, 756, 1000]
    abs_eta: [0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5]
  shares:
    - {classes: [b, bbar, bb]}
    - {classes: [c, cbar, cc]}
    - {classes: [s, sbar, ss]}
    - {classes: [d, dbar, dd]}
    - {classes: [u, ubar, uu]}
    - {classes: [g, gg]}
    - {classes: [e_*]}
    - {classes: [mu_*]}
    - {classes: [tauh_*]}

architecture:
  kind: transformer
  embed_dims: [64, 256, 64]
  pair_embed_dims: [32, 32, 32]
  num_heads: 8
  num_layers: 6
  num_cls_layers: 2
  fc_dims: [256]

optimisation:
  optimiser: ranger
  learning_rate: 5e-4
  weight_decay: 0
  batch_size: 512
  epochs: 80
  examples_per_epoch: 10000000
