Include: search.yml
General: {Measurement: hplus_160, Limit: {Point: 160}}
Samples: [{Name: hplus, Label: "H± → cb", SamplePath: hplus_160}]
Regions:
  - {Name: resolved, Label: Resolved, RegionPath: resolved_160/patterns, Split: tags, Variable: score}
