"""The production flavour of neutral B mesons, from the other tracks of the event."""

from vcb_coffea import files

TASK = "b_flavour"


def is_flavour_recipe(spec: str) -> bool:
    """Whether this is the word `b_flavour`, or a file with a `task` key."""
    if spec.strip().casefold() == TASK:
        return True
    content = files.read_yaml(spec) if spec.lower().endswith((".yml", ".yaml")) else None
    return isinstance(content, dict) and "task" in (str(key).strip().casefold() for key in content)
