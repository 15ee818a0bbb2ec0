"""The tagged event, which joins sources to processors."""
