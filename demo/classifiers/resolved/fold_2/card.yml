format_version: 1
name: resolved_classifier_fold_2
kind: event
classes: [signal, background]
origin: Trained on 25849 events outside fold 2 of 3
sha256: 78d36e358166985f0bb09fe18efb4d12bcaa54d919c9ac0fcb93c8409e30dacf
