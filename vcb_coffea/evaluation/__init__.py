"""The performance of jet taggers, with statistical errors."""
