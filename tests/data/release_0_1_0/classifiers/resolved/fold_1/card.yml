format_version: 1
name: resolved_classifier_fold_1
kind: event
inputs: {features: 10}
classes: [signal, background]
origin: Trained on 28 events outside fold 1 of 2
sha256: 0df160fc597d30348ed87d69eb1da7cd844b8f7848069980e4fade5f7f7c6b52
