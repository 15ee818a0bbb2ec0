"""The stages of a run, one to a module."""
