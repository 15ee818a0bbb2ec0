# The processes and how they scale, for every fit that includes this file. docs/fits.md explains
# each key. A run completes cabinetry configurations from these, in OUT/fit_inputs/.

# Each simulated event belongs to the first process whose Filter it meets.
Samples:
  - {Name: signal, Label: "W → bc", Filter: is_wcb}
  - {Name: top_bc, Label: "Top, b + c in the jet", Filter: category == "top_bc"}
  - {Name: ttb, Label: "tt + b", Filter: tops == 2 and extra_flavour == 5, Only: measurement}
  - {Name: ttc, Label: "tt + c", Filter: tops == 2 and extra_flavour == 4, Only: measurement}
  - {Name: ttbar, Label: "tt + light", Filter: tops == 2, Only: measurement}
  - {Name: hadronic_w, Label: "Other hadronic W", Filter: has_hadronic_w}
  - {Name: no_hadronic_w, Label: "No hadronic W"}

NormFactors:
  # mu = (|Vcb| / fit.vcb_sm)^2. A negative bound is raised where a bin would turn negative.
  - Name: mu
    Samples: signal
    Bounds: [-50, 50]
    # More W -> bc leaves fewer other hadronic W decays, by 0.08% for each unit of mu. The
    # measurement's free ttbar rate takes that up.
    Depletes: {Filter: has_hadronic_w, Fraction: w_to_bc, Only: count}
  - {Name: norm_ttbar, Filter: tops == 2, Only: measurement}
  # The boosted channel alone hardly measures tt + b, and its fit would often end at a bound of 0.
  - {Name: norm_ttb, Filter: tops == 2 and extra_flavour == 5 and not is_wcb, Bounds: [-10, 10], Only: measurement}
  # The D_bc efficiency of jets with a b and a c, calibrated in place in each band of D_bc.
  - {Name: lambda_bc, Samples: [signal, top_bc], Regions: [boosted_signal, boosted_calibration, boosted_tight]}
  - {Name: lambda_bc_2, Samples: [signal, top_bc], Regions: boosted_medium}
  - {Name: lambda_bc_3, Samples: [signal, top_bc], Regions: boosted_loose}

# Rates and free shapes. Every variation of the histograms (ftag_*, and the analysis file's systematics) is added.
Systematics:
  # tt + b comes from the shower alone, and its control bins hold other events than the signal's.
  - {Name: ttb_shape, Type: FreeShape, Filter: tops == 2 and extra_flavour == 5 and not is_wcb, Up: {Normalization: 0.1}, CorrelationLength: 2, Only: measurement}
  - {Name: signal_acceptance, Samples: signal, Up: {Normalization: 0.03}, Only: measurement}
  - {Name: rate_ttc, Filter: tops == 2 and extra_flavour == 4 and not is_wcb, Up: {Normalization: 0.5}, Only: measurement}
  - {Name: rate_tw, Filter: tops == 1, Up: {Normalization: 0.1}, Only: measurement}
  - {Name: rate_ww, Filter: tops == 0 and has_hadronic_w, Up: {Normalization: 0.3}, Only: measurement}
  - {Name: rate_wjets, Filter: tops == 0 and not has_hadronic_w, Up: {Normalization: 0.3}, Only: measurement}
  - {Name: rate_wjets_heavy, Filter: tops == 0 and not has_hadronic_w and extra_flavour > 0, Up: {Normalization: 0.5}, Only: measurement}
  # The signal's D_bc scale factor need not be exactly that of top_bc.
  - {Name: d_bc_signal, Samples: signal, Regions: [boosted_tight, boosted_medium, boosted_loose], Up: {Normalization: 0.05}, Only: measurement}
  # How often other jets pass D_bc: W -> qq', and the rest, in each band by itself.
  - {Name: d_bc_w_tight, Regions: boosted_tight, Samples: &others [tt*, "*hadronic_w"], Filter: &w category == "w_qq", Up: {Normalization: 0.2}, Only: measurement}
  - {Name: d_bc_w_medium, Regions: boosted_medium, Samples: *others, Filter: *w, Up: {Normalization: 0.2}, Only: measurement}
  - {Name: d_bc_w_loose, Regions: boosted_loose, Samples: *others, Filter: *w, Up: {Normalization: 0.2}, Only: measurement}
  - {Name: d_bc_other_tight, Regions: boosted_tight, Samples: *others, Filter: &other category != "w_qq", Up: {Normalization: 0.2}, Only: measurement}
  - {Name: d_bc_other_medium, Regions: boosted_medium, Samples: *others, Filter: *other, Up: {Normalization: 0.2}, Only: measurement}
  - {Name: d_bc_other_loose, Regions: boosted_loose, Samples: *others, Filter: *other, Up: {Normalization: 0.2}, Only: measurement}
  # What the three lambdas take from, or give to, the sideband.
  - {Name: d_bc_sideband, Samples: [signal, top_bc], Regions: boosted_sideband, Up: {Normalization: 0.5}, Only: measurement}
