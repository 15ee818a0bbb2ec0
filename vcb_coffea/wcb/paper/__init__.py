"""The count of arXiv:2503.00118: what stands beside its fits, and its published numbers."""
