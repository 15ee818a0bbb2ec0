"""A user's file, read once with all that it uses. What runs is this copy, which the key is of."""

import importlib
import os
import uuid
import zlib
from dataclasses import dataclass
from pathlib import Path

from vcb_coffea import files
from vcb_coffea.pipeline.cache.keys import code_digest, digest
from vcb_coffea.pipeline.user_code import helpers
from vcb_coffea.pipeline.user_code.importer import MAIN, Importer, Source
from vcb_coffea.pipeline.user_code.named_files import files_named_in
from vcb_coffea.pipeline.user_code.reads import Access, start_watching

LARGEST_SENT_FILE = 100 * 2**20


@dataclass(frozen=True)
class DataFile:
    checksum: int
    content: bytes | None
    """None if it is too large to send, so that workers must be able to open it themselves."""

    @classmethod
    def read(cls, path: str) -> "DataFile":
        if os.path.getsize(path) > LARGEST_SENT_FILE:
            return cls(files.checksum(path), None)
        content = files.read_bytes(path)
        return cls(zlib.crc32(content), content)


@dataclass(frozen=True)
class UserCode:
    modules: dict[str, Source]
    """By name. The file itself is `MAIN`."""
    data: dict[str, DataFile]
    listed: frozenset[str]
    """Folders of which all files are among the data."""
    key: str

    @property
    def location(self) -> str:
        return self.modules[MAIN].location


class _Trial:
    """Runs the top level of a file where it is, and notes what that imports and opens."""

    def __init__(self, main: Source) -> None:
        self.modules = {MAIN: main}
        self.not_own: set[str] = set()
        self.opened: dict[Access, set[str]] = {"read": set(), "write": set(), "list": set()}

    def run(self) -> None:
        prefix = f"vcb_trial_{uuid.uuid4().hex}"
        importer = Importer(prefix, self.find, str, lambda how, path: self.opened[how].add(path))
        try:
            importer.module(MAIN)
        finally:
            importer.close()
        followed: set[str] = set()
        while waiting := self.modules.keys() - followed:
            followed |= waiting
            for name in sorted({n for m in waiting for n in helpers.imported_by(self.modules[m])}):
                self.find(name)

    def find(self, name: str) -> Source | None:
        top = name.partition(".")[0]
        if top not in self.modules:
            if place := helpers.own_place(top, self.modules[MAIN].location):
                self.modules.update(helpers.sources_at(top, place))
            else:
                self.not_own.add(top)
        return self.modules.get(name)

    def data_files(self) -> set[str]:
        listed = filter(os.path.isdir, self.opened["list"])
        found = {str(path) for folder in listed for path in Path(folder).iterdir()}
        found |= self.opened["read"] | files_named_in(self.modules.values())
        found -= self.opened["write"] | {source.location for source in self.modules.values()}
        return set(filter(os.path.isfile, found))


def read_code(location: str) -> UserCode:
    """Any error of the file's top level is raised as it is."""
    start_watching()
    importlib.invalidate_caches()
    trial = _Trial(Source(location, files.read_text(location).replace("\r\n", "\n")))
    trial.run()
    data = {path: DataFile.read(path) for path in sorted(trial.data_files())}
    library = set().union(*map(helpers.library_used_by, trial.modules.values()))
    folder = os.path.dirname(location)
    key = digest(
        {name: source.text for name, source in trial.modules.items()},
        {os.path.relpath(path, folder): file.checksum for path, file in data.items()},
        {name: helpers.version_of(name) for name in trial.not_own - trial.modules.keys()},
        code_digest(*sorted(library)),
    )
    return UserCode(trial.modules, data, frozenset(trial.opened["list"]), key)
