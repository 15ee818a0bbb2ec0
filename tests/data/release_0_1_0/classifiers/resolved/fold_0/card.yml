format_version: 1
name: resolved_classifier_fold_0
kind: event
inputs: {features: 10}
classes: [signal, background]
origin: Trained on 42 events outside fold 0 of 2
sha256: 4358f4b982353ce1f7de048f0324d8ef8d0fe05cee04abbefbc1cc61ef26113d
