"""Readers that turn each supported file format into tagged events."""
