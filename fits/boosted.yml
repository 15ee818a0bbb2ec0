# The boosted fits. To use edited copies, name their folder under fit.configurations.

Include: model.yml

General:
  Measurement: boosted
  POI: mu
  # To hold a parameter constant:
  # Fixed: [{Name: ftag_b_B1, Value: 0}]

Regions:
  # The measurement: bands of D_bc, each in bins of the classifier's score.
  - {Name: boosted_tight, Label: "Boosted, D_bc above 0.97", RegionPath: boosted/candidates, Filter: d_bc > 0.97, Variable: score}
  - {Name: boosted_medium, Label: "Boosted, D_bc 0.85 to 0.97", RegionPath: boosted/candidates, Filter: 0.85 < d_bc <= 0.97, Variable: score}
  - {Name: boosted_loose, Label: "Boosted, D_bc 0.4 to 0.85", RegionPath: boosted/candidates, Filter: 0.4 < d_bc <= 0.85, Variable: score}
  - {Name: boosted_sideband, Label: "Boosted, D_bc below 0.4", RegionPath: boosted/candidates, Filter: d_bc <= 0.4, Variable: score}

  # The paper's count: past D_bc and the classifier, and past D_bc only.
  - Name: boosted_signal
    RegionPath: boosted/candidates
    Thresholds: {d_bc: d_bc, score: boosted_score}
    Calibration: boosted_calibration
    Premise:
      top_bc: category == "top_bc" and not is_wcb
      signal, W matched: category == "w_qq" and is_wcb
