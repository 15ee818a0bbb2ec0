"""Digests of what a stage depends on. A stage reruns when its digest changes."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

_PACKAGE = Path(__file__).parents[1]


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, np.ndarray):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} has no digest")


def digest(*parts: Any) -> str:
    text = json.dumps(parts, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def code_digest(*patterns: str) -> str:
    """Of the library's own source files, so that a mended stage runs again."""
    sources = sorted(path for pattern in patterns for path in _PACKAGE.glob(pattern))
    return digest([path.read_text(encoding="utf-8") for path in sources])
