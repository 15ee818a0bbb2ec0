"""Which of the modules that a user's code imports are the user's own, and not installed ones."""

import dis
import importlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source
from pathlib import Path
from types import CodeType

from vcb_coffea.pipeline.cache.keys import digest
from vcb_coffea.pipeline.user_code.importer import Source
from vcb_coffea.pipeline.user_code.reads import is_installed

LIBRARY = __name__.partition(".")[0]
# The library and the user's code hand each other objects of these, so there is one copy of each,
# even where it is a checkout.
_SHARED = {LIBRARY, "awkward", "boost_histogram", "coffea", "hist", "numpy", "uproot", "vector"}


def _spec_on_the_path(name: str) -> ModuleSpec | None:
    return next(filter(None, (finder.find_spec(name, None) for finder in sys.meta_path)), None)


def _place_of(spec: ModuleSpec) -> Path:
    return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))


def _is_users(place: Path) -> bool:
    if is_installed(place) or any(place.parent.glob("*.dist-info")):
        return False
    if place.is_dir():  # compiled code can be neither run from a copy nor sent
        return not any(place.rglob("*.so")) and not any(place.parent.glob("lib*.so"))
    return place.suffix == ".py"


def own_place(name: str, script: str) -> Path | None:
    """The file or folder of a top-level module that is the user's.

    As for any Python script, one beside the `script` comes before one on the path.
    """
    if name in sys.stdlib_module_names or name in _SHARED or not name.isidentifier():
        return None
    beside = PathFinder.find_spec(name, [str(Path(script).parent)])
    if beside and beside.origin and beside.origin != script and beside.origin.endswith(".py"):
        return _place_of(beside)
    # A folder without __init__.py hides no other module.
    found = _spec_on_the_path(name)
    if found is not None and not _is_users(_place_of(found)):
        return None
    if beside and not beside.origin and not (found and found.origin):
        return _place_of(beside)
    return _place_of(found) if found else None


def sources_at(name: str, place: Path) -> Iterator[tuple[str, Source]]:
    """A module, or a package with every module in it."""
    if not place.is_dir():
        yield name, Source(str(place), decode_source(place.read_bytes()))
        return
    first = place / "__init__.py"
    text = decode_source(first.read_bytes()) if first.exists() else ""
    yield name, Source(str(first), text, is_package=True)
    for inner in sorted(place.iterdir()):
        is_code = inner.suffix == ".py" or (inner.is_dir() and any(inner.rglob("*.py")))
        if is_code and inner != first and inner.name.removesuffix(".py").isidentifier():
            yield from sources_at(f"{name}.{inner.stem}", inner)


def code_in(source: Source) -> Iterator[CodeType]:
    """Its top level, and each function and class."""
    waiting = []
    with suppress(SyntaxError):  # importing it says so
        waiting.append(source.compiled())
    while waiting:
        yield (code := waiting.pop())
        waiting += [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def imported_by(source: Source) -> set[str]:
    """At its top or inside its functions."""
    steps = (step for code in code_in(source) for step in dis.get_instructions(code))
    return {step.argval for step in steps if step.opname == "IMPORT_NAME" and step.argval}


def library_used_by(source: Source) -> set[str]:
    """The library's modules that it imports, or whose public names it may use."""
    names = {name for code in code_in(source) for name in code.co_names}
    modules = {name for name in imported_by(source) if name.startswith(f"{LIBRARY}.")}
    package = importlib.import_module(LIBRARY)
    public = {getattr(package, name).__module__ for name in names.intersection(dir(package))}
    return public | modules | {f"{module}.{name}" for module in modules for name in names}


def version_of(name: str) -> str | None:
    """Of an installed package, as far as it is not the library's own concern."""
    if name in sys.stdlib_module_names or name in _SHARED:
        return None
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(name)
    if (spec := _spec_on_the_path(name)) is None:
        return None
    place = _place_of(spec)
    sources = filter(Path.is_file, sorted([place, *place.rglob("*.py")]))
    return digest(list(map(Path.read_bytes, sources)))
