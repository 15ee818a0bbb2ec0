"""Runs a snapshot of a user's code, here or on a worker, and lets it use nothing outside that."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from itertools import filterfalse
from pathlib import Path
from types import ModuleType

from vcb_coffea import files
from vcb_coffea.errors import ConfigError
from vcb_coffea.pipeline.user_code.helpers import own_place
from vcb_coffea.pipeline.user_code.importer import MAIN, Importer, Source
from vcb_coffea.pipeline.user_code.reads import Access, is_installed, start_watching
from vcb_coffea.pipeline.user_code.snapshot import UserCode


@cache
def _checksum(path: str, _size: int, _changed: int) -> int:
    return files.checksum(path)


class Running:
    """Its modules' `__file__` lies in a scratch folder, among copies of its data files."""

    def __init__(self, code: UserCode) -> None:
        self._code, self._written, self._installed = code, set[str](), set[str]()
        self._sources = {source.location for source in code.modules.values()}
        self._root = ""
        if code.data or any("__file__" in source.text for source in code.modules.values()):
            self._root = os.path.realpath(tempfile.mkdtemp(prefix="vcb-code-"))
            atexit.register(shutil.rmtree, self._root, ignore_errors=True)
            self._write_copies()
        start_watching()
        importer = Importer(f"vcb_user_{code.key}", self._find, self._copy_of, self._check)
        self.main: ModuleType = importer.module(MAIN)

    def _copy_of(self, location: str) -> str:
        is_copied = not files.is_url(location) and not is_installed(Path(location))
        return self._root + location if is_copied else location

    def _write_copies(self) -> None:
        local = filterfalse(files.is_url, (*self._sources, *self._code.data))
        for folder in (*map(os.path.dirname, local), *self._code.listed):
            os.makedirs(self._root + folder, exist_ok=True)
        for path, file in self._code.data.items():
            if file.content is None:
                os.symlink(path, self._root + path)
            else:
                Path(self._root + path).write_bytes(file.content)

    def _find(self, name: str) -> Source | None:
        top = name.partition(".")[0]
        if top not in self._code.modules and top not in self._installed:
            if place := own_place(top, self._code.location):
                raise self._unforeseen(f"imports {place}", "Import it at the top of the file")
            self._installed.add(top)
        return self._code.modules.get(name)

    def _check(self, access: Access, path: str) -> None:
        original = path.removeprefix(self._root)
        if access == "write":
            self._written.add(path)
        elif access == "list":
            if original not in self._code.listed and os.path.isdir(original):
                remedy = "List it at the top of the file, or use a pattern such as '*.json'"
                raise self._unforeseen(f"lists {original}", remedy)
        elif path in self._written or original in self._sources or not os.path.isfile(original):
            return
        elif (known := self._code.data.get(original)) is None:
            remedy = "Read it at the top of the file, or write its name there in full"
            raise self._unforeseen(f"reads {original}", remedy)
        elif path == original or known.content is None:
            state = os.stat(original)
            if _checksum(original, state.st_size, state.st_ctime_ns) != known.checksum:
                raise ConfigError(f"{original}: has changed since the run began; run it again")

    def _unforeseen(self, what: str, remedy: str) -> ConfigError:
        return ConfigError(
            f"{self._code.location}: {what}, which its text does not show, so a change there "
            f"would go unnoticed. {remedy}"
        )
