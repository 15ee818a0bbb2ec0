name: sophon_retrained
description: Sophon at its published size, with its 188 classes. Needs JetClass-II and a GPU.
truth: jetclass2
jets: {min_pt: 200, max_pt: 2500, max_abs_eta: 5, min_msd: 20, max_msd: 500}

reweighting:
  bins:
    pt: [200, 251, 316, 398, 501, 630, 793, 997, 1255, 1579, 1987, 2500]
    msd: [20, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120, 130, 140, 150, 160, 170, 180, 190, 200,
          210, 220, 230, 240, 250, 275, 300, 325, 350, 375, 400, 425, 450, 475, 500]
  # The paper gives no shares. These are our choice.
  shares:
    - {classes: [X_bb]}
    - {classes: [X_cc]}
    - {classes: [X_ss]}
    - {classes: [X_qq]}
    - {classes: [X_bc]}
    - {classes: [X_cs]}
    - {classes: [X_bq]}
    - {classes: [X_cq]}
    - {classes: [X_sq]}
    - {classes: [X_gg]}
    - {classes: [X_ee, X_mm]}
    - {classes: [X_tauh*], weight: 2}
    - {classes: [X_YY_*], weight: 20}
    - {classes: [QCD_*], weight: 6}

architecture:
  kind: transformer
  embed_dims: [128, 512, 128]
  pair_embed_dims: [64, 64, 64]
  num_heads: 8
  num_layers: 8
  num_cls_layers: 2
  fc_dims: [512]

optimisation:
  optimiser: ranger
  learning_rate: 5e-4
  weight_decay: 0
  batch_size: 512
  epochs: 80
  examples_per_epoch: 10000000
