General: {Measurement: with_control, POI: mu}

Regions:
  - {Name: few_jets, Label: Four or five jets, RegionPath: resolved/few_jets, Split: tags, Variable: score}
  - {Name: ttb_control, Label: tt+b control region, RegionPath: resolved/ttb, Variable: ht}

Samples:
  - {Name: signal, Label: "W → bc", Filter: is_wcb}
  - {Name: ttb, Label: "tt + b", Filter: sample == "ttbar" and extra_flavour == 5}
  - {Name: ttbar, Label: "Other ttbar", Filter: sample == "ttbar"}
  - {Name: single_top, Label: tW}

NormFactors:
  - {Name: mu, Samples: signal, Bounds: [-50, 50]}
  - {Name: norm_ttbar, Samples: [signal, ttbar, ttb]}
  - {Name: norm_ttb, Samples: ttb}

Systematics:
  - {Name: ttb_shape, Type: FreeShape, Samples: ttb, Up: {Normalization: 0.1}}
  - {Name: signal_acceptance, Samples: signal, Up: {Normalization: 0.03}}
  - {Name: rate_single_top, Samples: single_top, Up: {Normalization: 0.1}}
