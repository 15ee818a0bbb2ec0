format_version: 1
name: resolved_classifier_fold_1
kind: event
classes: [signal, background]
origin: Trained on 25730 events outside fold 1 of 3
sha256: f0a62dcfab5de11909290e2fe15111271afca77b953b971df2e7ac2e4ba30b60
