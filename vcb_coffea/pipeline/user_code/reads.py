"""Tells which files a user's code opens, by whatever Python library, through an audit hook."""

import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, Literal

Access = Literal["read", "write", "list"]
Watcher = Callable[[Access, str], None]
WATCHER = "__vcb_watcher__"
"""A module that has a `Watcher` under this name has it called for every file that it opens."""

_LIBRARY = __name__.partition(".")[0]
_READS_FOR_THE_USER = f"{_LIBRARY}.channels.classifiers.own"
_EVENTS = frozenset({"open", "os.listdir", "os.scandir"})
_SYSTEM = ("/proc", "/sys", "/dev", "/etc")
_INSTALLED = {"site-packages", "dist-packages", "__pycache__", ".cache", ".config"}


@cache
def start_watching() -> None:
    sys.addaudithook(_hook)


def is_installed(path: Path) -> bool:
    """Whether it belongs to the system, to Python or to a package."""
    places = (*map(Path, _SYSTEM), Path(os.__file__).parent, Path(__file__).parents[2])
    return bool(_INSTALLED.intersection(path.parts)) or any(map(path.is_relative_to, places))


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not isinstance(arguments[0], str | bytes | os.PathLike):
        return
    access: Access = "list"
    if event == "open":
        access = "write" if arguments[2] & (os.O_WRONLY | os.O_CREAT) else "read"
    watcher = _watcher_of(sys._getframe().f_back, access)
    if watcher and not is_installed(path := Path(os.fsdecode(arguments[0])).absolute()):
        watcher(access, os.path.normpath(path))


def _watcher_of(frame: FrameType | None, access: Access) -> Watcher | None:
    """That of the user's code that made a call, unless it is the library's or an import's doing."""
    while frame is not None:
        if watcher := frame.f_globals.get(WATCHER):
            return watcher  # type: ignore[no-any-return]
        module = str(frame.f_globals.get("__name__"))
        if module != _READS_FOR_THE_USER and module.startswith((_LIBRARY, "importlib._bootstrap")):
            return None
        # A glob wants only a folder's matching files, and those are found from its pattern.
        if access == "list" and (module == "glob" or "glob" in frame.f_code.co_name):
            return None
        frame = frame.f_back
    return None
