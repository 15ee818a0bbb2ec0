"""Event classifiers: the assignment network and the Particle Transformer."""
