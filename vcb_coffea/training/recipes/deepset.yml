# Shares its jets, classes and discriminants with the compact small-R tagger.
based_on: compact_sophon_ak4
name: deepset
description: A very fast DeepSet small-R tagger.

architecture:
  kind: deepset
  phi_dims: [64, 64, 64]
  rho_dims: [96, 64]
  track_significance: true
