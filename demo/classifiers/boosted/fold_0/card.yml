format_version: 1
name: boosted_classifier_fold_0
kind: event
inputs: {features: 18}
classes: [w_qq, top_bc_or_bq, top_bqq, non, qcd]
origin: Trained on 8850 events outside fold 0 of 3
sha256: a226f43eee09d9eddc53e3f41cca7bd9fccff254792eb1f1253577ce1581e44c
