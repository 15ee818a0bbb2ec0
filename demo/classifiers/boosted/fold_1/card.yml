format_version: 1
name: boosted_classifier_fold_1
kind: event
inputs: {features: 18}
classes: [w_qq, top_bc_or_bq, top_bqq, non, qcd]
origin: Trained on 9006 events outside fold 1 of 3
sha256: e56fe385b55f6857ad47a7c2fe13c81f5103d51d2324f7ab8964997ac7a468b7
