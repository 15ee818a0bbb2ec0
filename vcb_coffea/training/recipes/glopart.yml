name: glopart
description: A GloParT-style mass-decorrelated large-R tagger. Not CMS's. Needs a GPU.
truth: prongs
jets: {min_pt: 200, max_pt: 2500, max_abs_eta: 2.5, min_msd: 20, max_msd: 260}

# By the number of prongs in the jet, then by their heavy flavours.
classes:
  bb: [X_bb]
  bc: [X_bc, Top_bc]
  bq: [X_bs, X_bq, Top_bq]
  cc: [X_cc]
  cs: [X_cs]
  cq: [X_cq]
  qq: [X_ss, X_sq, X_qq]
  gg: [X_gg]
  leptons: [X_leptons]
  top_bqq: [Top_bqq]
  top_bcq: [Top_bcq]
  top_bl: [Top_bl]
  hvv4q_0c: [VV_4q_0c]
  hvv4q_1c: [VV_4q_1c]
  hvv4q_2c: [VV_4q_2c]
  hvv3q_0c: [VV_3q_0c]
  hvv3q_1c: [VV_3q_1c]
  hvv3q_2c: [VV_3q_2c]
  hvv_lqq: [VV_lqq]
  qcd_bb: [QCD_bb]
  qcd_b: [QCD_b]
  qcd_cc: [QCD_cc]
  qcd_c: [QCD_c]
  qcd_light: [QCD_light]
groups:
  hvv4q: [hvv4q_*]
  hvv3q: [hvv3q_*]
  bqq: [top_bqq, top_bcq]
  top: [top_*]
  qcd: [qcd_*]
discriminants:
  t_hvv: (hvv4q + hvv3q) / (hvv4q + hvv3q + qcd + top)
  d_bc: bc / (bc + bq + cs + bqq + qcd)
  bb_vs_qcd: bb / (bb + qcd)
  cc_vs_qcd: cc / (cc + qcd)
  bc_vs_qcd: bc / (bc + qcd)

# This decorrelates from the mass only as far as the samples cover it: vary the resonances' masses.
reweighting:
  bins:
    msd: [20, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120, 130, 140, 150, 160, 170, 180, 190, 200,
          220, 240, 260]
    pt: [200, 251, 316, 398, 501, 630, 793, 997, 1255, 1579, 1987, 2500]
  shares:
    - {classes: [bb]}
    - {classes: [bc]}
    - {classes: [bq]}
    - {classes: [cc]}
    - {classes: [cs, cq]}
    - {classes: [qq, gg]}
    - {classes: [leptons], weight: 0.3}
    - {classes: [top_*], weight: 1.5}
    - {classes: [hvv4q_*], weight: 1.5}
    - {classes: [hvv3q_*, hvv_lqq], weight: 1.5}
    - {classes: [qcd_*], weight: 3}

architecture:
  kind: transformer
  embed_dims: [128, 512, 128]
  pair_embed_dims: [64, 64, 64]
  num_heads: 8
  num_layers: 8
  num_cls_layers: 2
  fc_dims: [512]
  track_significance: true

optimisation:
  optimiser: ranger
  learning_rate: 1e-3
  weight_decay: 0
  batch_size: 512
  epochs: 50
  examples_per_epoch: 10000000
