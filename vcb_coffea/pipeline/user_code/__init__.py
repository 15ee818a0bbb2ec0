"""A user's Python file with its helpers and data files: read once, keyed, and run anywhere."""
