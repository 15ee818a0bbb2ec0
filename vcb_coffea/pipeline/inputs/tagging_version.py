"""Tagging takes core-days, so kept events outlast an upgrade unless one of these numbers rises.

Raise a source's number whenever a change to the library changes its tagged events by more than
rounding. tests/pipeline/test_tagging_version.py fails until you have.
"""

TAGGING_VERSIONS = {"delphes": 1, "ntuples": 1, "nanoaod": 1}
