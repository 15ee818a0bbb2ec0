format_version: 1
name: boosted_classifier_fold_2
kind: event
inputs: {features: 18}
classes: [w_qq, top_bc_or_bq, top_bqq, non, qcd]
origin: Trained on 8884 events outside fold 2 of 3
sha256: 4d69b45f4d44aa5a601d7e485ce9bde9809e8dfe46ccaca61733d1301a7a74b6
