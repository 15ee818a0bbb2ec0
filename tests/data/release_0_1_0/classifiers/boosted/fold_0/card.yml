format_version: 1
name: boosted_classifier_fold_0
kind: event
inputs: {features: 11}
classes: [w_qq, top_bc_or_bq, top_bqq, non, qcd]
origin: Trained on 17 events outside fold 0 of 2
sha256: cbeda6525f0a2f263f0fa0e28291ce120178ab7065f65071d9846659d0d16330
