"""What a study finds, and how it is stored and shown as tables."""
