"""Digests of what a stage depends on. A stage reruns when its digest changes."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

_PACKAGE = Path(__file__).parents[2]
_DATA_SUFFIXES = (".json", ".jinja", ".yml")
# Read as the library is imported, so that a later edit cannot rename what the old code makes.
_TEXTS = {
    file: file.read_text(encoding="utf-8")
    for folder in {source.parent for source in _PACKAGE.rglob("__init__.py")}
    for file in folder.iterdir()
    if file.suffix in (".py", *_DATA_SUFFIXES)
}
# Not `ast.parse`: in Python 3.11 it can crash while another thread calls it too.
_IMPORT = re.compile(r"^ *(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.M)


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    raise TypeError(f"{type(value).__name__} has no digest")


def digest(*parts: Any) -> str:
    text = json.dumps(parts, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def array_digest(arrays: Iterable[NDArray[Any]]) -> str:
    """In single precision, so that the order in which weights were summed does not matter."""
    state = hashlib.sha256()
    for array in arrays:
        state.update(str(array.shape).encode())
        state.update(array.astype(np.float32 if array.dtype.kind == "f" else np.int64).tobytes())
    return state.hexdigest()[:16]


def _files_of(module: str) -> Iterator[Path]:
    """What importing a name runs: each package on the way to it, and the module itself."""
    top, *parts = module.split(".")
    for depth in range(1, len(parts) + 1) if top == _PACKAGE.name else ():
        place = _PACKAGE.joinpath(*parts[:depth])
        yield from (f for f in (place / "__init__.py", place.with_suffix(".py")) if f in _TEXTS)


def _imported_names(source: str) -> Iterator[str]:
    for module, listed in _IMPORT.findall(source):
        names = re.findall(r"[\w.*]+", re.sub(r"#.*| as \w+", "", listed))
        yield from (f"{module}.{name}" if module else name for name in names)


@cache
def imports_of(source: Path) -> frozenset[Path]:
    """The library's files that one of them imports, at its top or inside its functions."""
    return frozenset(f for name in _imported_names(_TEXTS[source]) for f in _files_of(name))


def code_of(*modules: str) -> list[Path]:
    """Every file of the library that some modules can reach, and the data files beside those."""
    found: set[Path] = set()
    waiting = {file for module in modules for file in _files_of(module)}
    while waiting:
        found |= waiting
        waiting = {file for source in waiting for file in imports_of(source)} - found
    folders = {source.parent for source in found}
    beside = (file for file in _TEXTS if file.parent in folders)
    return sorted(found | {file for file in beside if file.suffix in _DATA_SUFFIXES})


@cache
def code_digest(*modules: str) -> str:
    """Of all the code that a stage can run, so that a mended stage runs again."""
    return digest([_TEXTS[file] for file in code_of(*modules)])


@cache
def library_digest() -> str:
    return digest([_TEXTS[file] for file in sorted(_TEXTS)])
