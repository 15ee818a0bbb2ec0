format_version: 1
name: sophon_ak4
kind: small_r
origin: SophonAK4 as published by its authors (arXiv:2503.00118, Appendix B)
hub:
  repository: jet-universe/sophon-ak4
  folder: models/JetClassII_SophonAK4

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
  # k_c = 0.2, as an example to tune. With b below the line too, it lies between 0 and 1 and
  # orders jets as b / (k_c c + (1 - k_c) udsg) does.
  b_vs_all_weighted: b / (b + 0.2 * c + 0.8 * udsg)

groups:
  b: [b, bbar, bb]
  c: [c, cbar, cc]
  s: [s, sbar, ss]
  ud: [d, dbar, u, ubar, dd, uu]
  g: [g, gg]
  udsg: [s, sbar, d, dbar, u, ubar, g, ss, dd, uu, gg]
  tau: [tauh_minus, tauh_plus]

classes: [
  b, bbar, c, cbar, s, sbar, d, dbar, u, ubar, g,
  e_minus, e_plus, mu_minus, mu_plus, tauh_minus, tauh_plus,
  bb, cc, ss, dd, uu, gg
]
