General: {Measurement: leptons, POI: mu}

Regions:
  - {Name: electron, Label: Electron, RegionPath: electron/tags, Split: tags, Variable: score}
  - {Name: muon, Label: Muon, RegionPath: muon/tags, Split: tags, Variable: score}
  - {Name: dilepton, Label: Dilepton control region, RegionPath: dilepton/tags, Split: tags}

Samples:
  - {Name: signal, Label: "W → bc", Filter: is_wcb}
  - {Name: dileptonic, Label: Dileptonic ttbar, Filter: sample == "ttbar_dilepton"}
  - {Name: ttbar, Label: Other ttbar}

NormFactors:
  - {Name: mu, Samples: signal, Bounds: [-500, 500]}
  - {Name: norm_ttbar, Samples: [signal, ttbar, dileptonic]}
