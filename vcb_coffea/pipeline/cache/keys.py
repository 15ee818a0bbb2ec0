"""Digests of what a stage depends on. A stage reruns when its digest changes."""

import ast
import hashlib
import json
import site
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

_PACKAGE = Path(__file__).parents[2]
_DATA_SUFFIXES = (".json", ".jinja", ".yml")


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


def _files_of(module: str) -> Iterator[Path]:
    """What importing a name runs: each package on the way to it, and the module itself."""
    top, *parts = module.split(".")
    for depth in range(1, len(parts) + 1) if top == _PACKAGE.name else ():
        place = _PACKAGE.joinpath(*parts[:depth])
        yield from (f for f in (place / "__init__.py", place.with_suffix(".py")) if f.is_file())


def _imported_names(source: str | bytes) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@cache
def imports_of(source: Path) -> frozenset[Path]:
    """The library's files that one of them imports, at its top or inside its functions."""
    return frozenset(f for name in _imported_names(source.read_bytes()) for f in _files_of(name))


def _own_files(module: str) -> list[Path]:
    """Those of a module or package that is neither installed nor this library."""
    installed = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    spec = PathFinder.find_spec(top := module.partition(".")[0])
    if spec is None or top == _PACKAGE.name:
        return []
    places = map(Path, spec.submodule_search_locations or [str(spec.origin)])
    own = (place for place in places if not any(map(place.is_relative_to, installed)))
    return [f for place in own for f in (place, *place.rglob("*.py")) if f.suffix == ".py"]


def own_imports(source: str) -> list[bytes]:
    """The text of the user's own modules that some code imports, and of those that they import."""
    found: dict[Path, bytes] = {}
    waiting: list[str | bytes] = [source]
    while waiting:
        with suppress(SyntaxError):  # running it will say so
            for file in (f for name in _imported_names(waiting.pop()) for f in _own_files(name)):
                if file not in found:
                    waiting.append(found.setdefault(file, file.read_bytes()))
    return sorted(found.values())


def code_of(*modules: str) -> list[Path]:
    """Every file of the library that some modules can reach, and the data files beside those."""
    found: set[Path] = set()
    waiting = {file for module in modules for file in _files_of(module)}
    while waiting:
        found |= waiting
        waiting = {file for source in waiting for file in imports_of(source)} - found
    beside = (file for folder in {source.parent for source in found} for file in folder.iterdir())
    return sorted(found | {file for file in beside if file.suffix in _DATA_SUFFIXES})


@cache
def code_digest(*modules: str) -> str:
    """Of all the code that a stage can run, so that a mended stage runs again."""
    return digest([file.read_text(encoding="utf-8") for file in code_of(*modules)])


def library_digest() -> str:
    return code_digest("vcb_coffea.pipeline.run")
