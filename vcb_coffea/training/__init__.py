"""Training of jet taggers and event classifiers, and their export to ONNX."""
