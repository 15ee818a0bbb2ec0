format_version: 1
name: resolved_classifier_fold_0
kind: event
classes: [signal, background]
origin: Trained on 25643 events outside fold 0 of 3
sha256: 2f313641be37b5fa38a621b7cd1c4d86ac2ea53fff221dd250ab83094c57bf9f
