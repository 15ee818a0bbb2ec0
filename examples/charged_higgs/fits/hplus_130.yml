Include: search.yml
General: {Measurement: hplus_130, Limit: {Point: 130}}
Samples: [{Name: hplus, Label: "H± → cb", SamplePath: hplus_130}]
Regions:
  - {Name: resolved, Label: Resolved, RegionPath: resolved_130/patterns, Split: tags, Variable: score}
