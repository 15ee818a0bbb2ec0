format_version: 1
name: boosted_classifier_fold_1
kind: event
inputs: {features: 11}
classes: [w_qq, top_bc_or_bq, top_bqq, non, qcd]
origin: Trained on 15 events outside fold 1 of 2
sha256: 15cc64f1549e5594fd40944237997a52ffa1a35d6ba00ef3d749b20927b2a796
