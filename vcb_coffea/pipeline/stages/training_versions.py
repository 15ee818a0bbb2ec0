"""A network is trained again only if its examples, its settings or one of these numbers change.

Raise a number whenever a change to the library makes another network of the same examples.
tests/pipeline/test_training_versions.py fails until you have.
"""

TRAINING_VERSIONS = {"response": 1, "assignment": 1, "transformer": 1}
