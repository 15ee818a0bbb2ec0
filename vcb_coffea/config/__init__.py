"""The analysis file and its schema."""
