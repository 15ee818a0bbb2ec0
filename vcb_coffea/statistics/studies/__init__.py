"""Checks and summaries that stand beside the fits."""
