format_version: 1
name: compact_sophon_ak4
kind: small_r
inputs: {max_particles: 40}
classes: [b, c, s, ud, g, tau, lepton]
groups:
  udsg: [ud, s, g]
discriminants: {prob_b: b, prob_c: c, prob_l: udsg, b_vs_all: b / (b + c + udsg), b_vs_l: b / (b + 
    udsg), b_vs_c: b / (b + c), c_vs_b: c / (c + b), c_vs_l: c / (c + udsg), s_vs_udg: s / (s + ud +
    g), uds_vs_g: (ud + s) / (ud + s + g), tau_vs_jet: tau / (tau + b + c + udsg), b_vs_all_weighted: 
    b / (b + 0.2 * c + 0.8 * udsg)}
origin: A compact small-R flavour tagger, trained on a small sample. It is not SophonAK4. Trained by
  vcb train on 419804 jets.
sha256: 25c9ca259a3b5c59d8f0f0c54090fc19e9d84e3cf995a730677bf42939f42b9e
