Include: search.yml
General: {Measurement: hplus_60, Limit: {Point: 60}}
Samples: [{Name: hplus, Label: "H± → cb", SamplePath: hplus_60}]
Regions:
  - {Name: resolved, Label: Resolved, RegionPath: resolved_60/patterns, Split: tags, Variable: score}
