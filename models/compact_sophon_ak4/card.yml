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
  vcb train on 1569224 jets.
sha256: 9071234a86ca2020c06cdfe566fbaf689e6555f5c346839827b220fdaeae0398
