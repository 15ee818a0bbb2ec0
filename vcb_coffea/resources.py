"""The folders that ship with the package."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parent


def bundled(folder: Literal["processors", "models", "fits", "demo", "reference"]) -> Path:
    """A shipped folder: beside the package in a checkout, inside it in a wheel."""
    in_checkout = (_PACKAGE.parent / "pyproject.toml").exists()
    return (_PACKAGE.parent if in_checkout else _PACKAGE / "_bundled") / folder
