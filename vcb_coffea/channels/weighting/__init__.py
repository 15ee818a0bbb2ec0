"""Efficiency weighting: every tagging outcome of an event, weighted by its probability."""
