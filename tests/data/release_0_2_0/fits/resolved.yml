# The resolved fits. To use edited copies, name their folder under fit.configurations.

Include: model.yml

General:
  Measurement: resolved
  POI: mu

Regions:
  # The measurement: a region for each pattern of tags, in bins of the classifier's score.
  - {Name: resolved, Label: Resolved, RegionPath: resolved/patterns, Split: tags, Variable: score}

  # The paper's count: three tags, and past the classifier.
  - {Name: resolved_signal, RegionPath: resolved/three_tags, Thresholds: {score: resolved_score}}
