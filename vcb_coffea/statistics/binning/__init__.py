"""Choosing thresholds and bins, on the tuning events."""
