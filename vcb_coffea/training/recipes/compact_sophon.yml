name: compact_sophon
description: A compact large-R flavour tagger, trained on a small sample. It is not Sophon.
truth: prongs
jets: {min_pt: 180, max_abs_eta: 2.5, min_msd: 30, max_msd: 250}
max_particles: 64

# A top quark's b with one quark of its W is a two-prong jet, as it is for Sophon.
classes:
  bb: [X_bb]
  bc: [X_bc, Top_bc]
  bq: [X_bs, X_bq, Top_bq]
  cc: [X_cc]
  cs: [X_cs, X_cq]
  qq: [X_ss, X_sq, X_qq, X_gg]
  bqq: [Top_bqq]
  bcs: [Top_bcq]
  qcd_b: [QCD_b, QCD_bb, Single_b]
  qcd_c: [QCD_c, QCD_cc, Single_c]
  qcd_light: [QCD_light, Single_light]
groups:
  bqq: [bqq, bcs]
  qcd: [qcd_*]
discriminants:
  d_bc: bc / (bc + bq + cs + bqq + qcd)
  bb_vs_qcd: bb / (bb + qcd)
  cc_vs_qcd: cc / (cc + qcd)
  bc_vs_qcd: bc / (bc + qcd)

reweighting:
  bins:
    msd: [30, 50, 70, 90, 110, 140, 180, 250]
    pt: [180, 280, 400, 550, 1000]
  shape: pooled
  max_weight: 3
  shares:
    - {classes: [bb], weight: 0.6}
    - {classes: [bc], weight: 1.5}
    - {classes: [bq], weight: 1.2}
    - {classes: [cc], weight: 0.6}
    - {classes: [cs], weight: 1.2}
    - {classes: [qq], weight: 0.5}
    - {classes: [bqq, bcs], weight: 0.3}
    - {classes: [qcd_*], weight: 1.6}

# As compact_sophon_ak4 but for the number of tracks, so that training can start from that one.
architecture:
  kind: vertex
  tracks: 12
  width: 48
  pair_width: 16
  num_layers: 2
  dropout: 0.03

optimisation:
  optimiser: muon
  learning_rate: 3e-3
  weight_decay: 0.08
  decay_fraction: 0.8
  batch_size: 384
  epochs: 9
validation_fraction: 0.025
