"""What processors fill and statistics reads."""
