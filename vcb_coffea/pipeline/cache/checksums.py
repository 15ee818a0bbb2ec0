"""Checksums of input files, which are worked out again only when a file has been touched."""

import os

from vcb_coffea import files
from vcb_coffea.pipeline.cache.folder import OutputFolder
from vcb_coffea.pipeline.cache.keys import digest

Stamped = tuple[str, str]
"""What the file system says of a file, and its checksum. An empty first part fits any file."""
_STAGE = "checksums"
_VERSION_KEYS = ("size", "mtime", "modtime", "ETag", "etag", "LastModified", "Last-Modified")


def stamp(url: str, known: Stamped | None = None) -> Stamped:
    """A remote file is not read twice for this: its size and date stand for its content."""
    if files.is_url(url):
        fs, path = files.filesystem(url)
        details = fs.info(path)
        state = digest([str(details.get(key)) for key in _VERSION_KEYS])
        return state, state
    found = os.stat(url)
    state = f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
    if known is not None and known[0] in (state, ""):
        return known
    return state, f"{found.st_size:x}.{files.checksum(url):08x}"


class Checksums:
    def __init__(self, folder: OutputFolder) -> None:
        self._folder = folder
        stored = folder.finished(_STAGE, _STAGE) or {}
        self._stored = {url: (state, checksum) for url, (state, checksum) in stored.items()}
        self._known = dict(self._stored)

    def known(self, url: str) -> Stamped | None:
        return self._known.get(url)

    def keep(self, url: str, stamped: Stamped) -> str:
        self._known[url] = stamped
        return stamped[1]

    def save(self) -> None:
        if self._known != self._stored:
            self._folder.finish(_STAGE, _STAGE, value=dict(self._known))
