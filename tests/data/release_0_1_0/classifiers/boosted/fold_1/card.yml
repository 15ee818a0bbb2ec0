format_version: 1
name: boosted_classifier_fold_1
kind: event
inputs: {features: 11}
classes: [w_qq, top_bc_or_bq, top_bqq, non, qcd]
origin: Trained on 14 events outside fold 1 of 2
sha256: d9b232fcd52649f5e214b93b0215e968cb6d11fc9cec28bdb7f54706193f8781
