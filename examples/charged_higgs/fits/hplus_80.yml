Include: search.yml
General: {Measurement: hplus_80, Limit: {Point: 80}}
Samples: [{Name: hplus, Label: "H± → cb", SamplePath: hplus_80}]
Regions:
  - {Name: boosted_tight, RegionPath: boosted_80/candidates, Filter: d_bc > 0.97, Variable: score}
  - {Name: boosted_medium, RegionPath: boosted_80/candidates, Filter: 0.85 < d_bc <= 0.97, Variable: score}
  - {Name: boosted_loose, RegionPath: boosted_80/candidates, Filter: 0.4 < d_bc <= 0.85, Variable: score}
  - {Name: boosted_sideband, RegionPath: boosted_80/candidates, Filter: d_bc <= 0.4, Variable: score}
  - {Name: resolved, Label: Resolved, RegionPath: resolved_80/patterns, Split: tags, Variable: score, Exclusive: d_bc}
