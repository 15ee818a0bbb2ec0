format_version: 1
name: compact_sophon
kind: large_r
inputs: {max_particles: 64}
classes: [bb, bc, bq, cc, cs, qq, bqq, bcs, qcd_b, qcd_c, qcd_light]
groups:
  bqq: [bqq, bcs]
  qcd: [qcd_*]
discriminants: {d_bc: bc / (bc + bq + cs + bqq + qcd), bb_vs_qcd: bb / (bb + qcd), cc_vs_qcd: cc / 
    (cc + qcd), bc_vs_qcd: bc / (bc + qcd)}
origin: A compact large-R flavour tagger, trained on a small sample. It is not Sophon. Trained by 
  vcb train on 284521 jets.
sha256: 51ef0712a50fe158261357ed8241d4febb9b8ce56f097dcee26a0ebd8c3d0cb8
