# The boosted fit, as a cabinetry configuration.
#
# vcb completes a copy for each luminosity in OUT/fit_inputs/: it sets the folder, leaves out
# what has no events, and writes the histograms. To use an edited copy, name its folder in the
# analysis file under fit.configurations.

General:
  Measurement: boosted
  POI: mu
  InputPath: unused  # the processors fill the histograms, so `cabinetry templates` is not needed
  HistogramFolder: set by vcb
  # To hold a parameter constant:
  # Fixed: [{Name: ftag_b_B1, Value: 0}]

Regions:
  - Name: boosted_signal       # past D_bc and the classifier
  - Name: boosted_calibration  # past D_bc, failing the classifier
  - Name: boosted_slice_2      # shape fit only: looser slices of D_bc, in bins of score
  - Name: boosted_slice_3

# A background with a hadronic W scales as (1 - mu r) / (1 - r), with r = |Vcb|^2 / 2 at mu = 1.
# That is exactly two samples: N / (1 - r), and -r N / (1 - r), the "unitarity" one, times mu.
Samples:
  - Name: data
    Data: true
  - Name: signal
  - Name: top_bc
  - Name: top_bc_unitarity
    DisableStaterror: true
  - Name: hadronic_w
  - Name: hadronic_w_unitarity
    DisableStaterror: true
  - Name: no_hadronic_w

NormFactors:
  # vcb raises the lower bound where a bin's expected yield would turn negative.
  - Name: mu
    Samples: [signal, top_bc_unitarity, hadronic_w_unitarity]
    Nominal: 1
    Bounds: [-50, 50]
  # The D_bc efficiency, calibrated in place. Each slice of D_bc has its own.
  - Name: lambda_bc
    Regions: [boosted_signal, boosted_calibration]
    Samples: [signal, top_bc, top_bc_unitarity]
    Nominal: 1
    Bounds: [0, 10]
  - Name: lambda_bc_2
    Regions: boosted_slice_2
    Samples: [signal, top_bc, top_bc_unitarity]
    Nominal: 1
    Bounds: [0, 10]
  - Name: lambda_bc_3
    Regions: boosted_slice_3
    Samples: [signal, top_bc, top_bc_unitarity]
    Nominal: 1
    Bounds: [0, 10]

# A NormPlusShape entry takes the histograms' variation of that name, and may limit it with
# Regions or Samples. Variations that are not listed (the analysis file's, and mc_stat_* for
# correlated simulation errors) are added for all. Normalization entries are used as written.
Systematics:
  - {Name: ftag_b_B1, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_b_B2, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_b_C1, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_b_C2, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_b_N, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_c_B1, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_c_B2, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_c_C1, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_c_C2, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_c_N, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_light_B1, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_light_B2, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_light_C1, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_light_C2, Type: NormPlusShape, Up: {}, Down: {}}
  - {Name: ftag_light_N, Type: NormPlusShape, Up: {}, Down: {}}
