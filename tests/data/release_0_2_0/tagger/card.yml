format_version: 1
name: deepset
kind: small_r
inputs: {max_particles: 40}
classes: [b, c, s, ud, g, tau, lepton]
groups:
  udsg: [ud, s, g]
discriminants: {prob_b: b, prob_c: c, prob_l: udsg, b_vs_all: b / (b + c + udsg), b_vs_l: b / (b + 
    udsg), b_vs_c: b / (b + c), c_vs_b: c / (c + b), c_vs_l: c / (c + udsg), s_vs_udg: s / (s + ud +
    g), uds_vs_g: (ud + s) / (ud + s + g), tau_vs_jet: tau / (tau + b + c + udsg), b_vs_all_weighted: 
    b / (b + 0.2 * c + 0.8 * udsg)}
origin: A very fast DeepSet small-R tagger. Trained by vcb train on 148 jets.
sha256: 5d088cd77a878bf9717457a2a3a7dbb5e0d8dbdc1e1126b70dd84f3287a1e6ee
