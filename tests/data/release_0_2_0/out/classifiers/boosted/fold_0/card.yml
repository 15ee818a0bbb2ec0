format_version: 1
name: boosted_classifier_fold_0
kind: event
inputs: {features: 11}
classes: [w_qq, top_bc_or_bq, top_bqq, non, qcd]
origin: Trained on 16 events outside fold 0 of 2
sha256: d16053937514774e177626e81d80764b3f2aef89821c1be019373ac9411184d0
