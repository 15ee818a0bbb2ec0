# What the fits of all masses share. They keep the processes and systematics of the |Vcb|
# measurement, in which W -> bc is now a background at its standard rate.

Include: ../../../fits/model.yml

General:
  POI: mu
  # The signal samples are normalised to a branching fraction of 0.1%.
  Limit: {Axis: "m(H±) [GeV]", Quantity: "B(t → H±b) × B(H± → cb)", Unit: 0.001}

# These replace the entries of the same names in model.yml.
NormFactors:
  # Either top can decay to H± b, so other ttbar events fall by twice the branching fraction.
  - {Name: mu, Samples: hplus, Bounds: [0, 100], Depletes: {Filter: tops == 2, Fraction: 0.002}}
  - {Name: lambda_bc, Samples: &b_and_c [hplus, signal, top_bc], Regions: boosted_tight}
  - {Name: lambda_bc_2, Samples: *b_and_c, Regions: boosted_medium}
  - {Name: lambda_bc_3, Samples: *b_and_c, Regions: boosted_loose}

Systematics:
  - {Name: signal_acceptance, Samples: [hplus, signal], Up: {Normalization: 0.03}}
  - {Name: d_bc_signal, Samples: [hplus, signal], Regions: [boosted_tight, boosted_medium, boosted_loose], Up: {Normalization: 0.05}}
  - {Name: d_bc_sideband, Samples: *b_and_c, Regions: boosted_sideband, Up: {Normalization: 0.5}}
