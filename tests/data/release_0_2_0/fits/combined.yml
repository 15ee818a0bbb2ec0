# The combined fits: the boosted regions, and the resolved ones without the events in those.

Include: boosted.yml

General:
  Measurement: combined
  POI: mu

Regions:
  - {Name: resolved, Label: Resolved, RegionPath: resolved/patterns, Split: tags, Variable: score, Exclusive: d_bc}
  - {Name: resolved_exclusive, RegionPath: resolved/three_tags, Thresholds: {score: resolved_score}, Exclusive: d_bc}
