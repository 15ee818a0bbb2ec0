"""Where tagged events are kept: tagged/<input file>/<entries>.parquet in the output folder."""

import posixpath
import re
import zlib
from collections import defaultdict
from dataclasses import dataclass, field

from vcb_coffea import files
from vcb_coffea.events.store import Header, header_of
from vcb_coffea.pipeline.cache.folder import OutputFolder
from vcb_coffea.pipeline.cache.keys import digest
from vcb_coffea.sources.base import Chunk
from vcb_coffea.sources.detect import RootFile

_ROOT = "tagged"
_FOLDER = re.compile(r".*\.(?P<place>[0-9a-f]{8})\.(?P<id>[0-9a-f]{16})\.(?P<key>[0-9a-f]{16})")
# Release 0.1.0's names had no checksum. A name with a leading dot is of an unfinished file.
_FILE = re.compile(
    r"\.?(?P<start>\d{10})-(?P<stop>\d{10})(\.(?P<crc>[0-9a-f]{8}))?\.parquet(\.\w{8}\.part)?"
)


@dataclass(frozen=True)
class TaggedFile:
    """One Parquet file of tagged events."""

    location: str
    header: Header
    checksum: str = ""
    """Of the input: this file, or the one that it was tagged from."""


@dataclass
class TaggedFiles:
    files: dict[str, list[TaggedFile]] = field(default_factory=dict)
    """For each input file, in the order of its entries."""
    entries: dict[str, int] = field(default_factory=dict)
    """How many events each input file has, or was tagged from."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each bad file was left out."""
    new_events: int = 0
    """How many were read in this run, and not found already tagged."""


class TaggedStore:
    """A folder's name holds digests of its input's path, identity, content and recipe."""

    def __init__(self, folder: OutputFolder) -> None:
        self._folder = folder
        self._in_use: dict[str, tuple[str, str]] = {}
        self._by_id: dict[str, list[str]] = defaultdict(list)
        self._by_place: dict[str, list[str]] = defaultdict(list)
        for name in folder.names(_ROOT):
            if parts := _FOLDER.fullmatch(name):
                self._by_id[parts["id"]].append(name)
                self._by_place[parts["place"]].append(name)

    def _own_files(self, name: str) -> list[re.Match[str]]:
        """Whatever else is in the folder is the user's."""
        return list(filter(None, map(_FILE.fullmatch, self._folder.names(f"{_ROOT}/{name}"))))

    def open(
        self, file: RootFile, checksum: str, recipe_key: str
    ) -> tuple[list[TaggedFile], list[tuple[int, int]]]:
        """The parts that are there already, and the ranges of entries that are not."""
        identity, key = f"{file.file_id:016x}", digest(recipe_key, file.entries, checksum)
        stem = re.sub(r"[^\w-]", "_", posixpath.basename(file.url).removesuffix(".root"))[:60]
        fresh = f"{stem}.{digest(file.url)[:8]}.{identity}.{key}"
        name = next((name for name in self._by_id[identity] if name.endswith(key)), fresh)
        self._in_use[file.url] = name, checksum

        kept, gaps, covered = [], [], 0
        for part in self._own_files(name):
            path, start = f"{_ROOT}/{name}/{part[0]}", int(part["start"])
            content = files.read_bytes(self._folder / path)
            if start < covered or part[0][0] == "." or part["crc"] != f"{zlib.crc32(content):08x}":
                self._folder.remove(path)  # damaged, or left by a kill or a full disk
                continue
            if start > covered:
                gaps.append((covered, start))
            kept.append(TaggedFile(self._folder / path, header_of(content, path), checksum))
            covered = int(part["stop"])
        if covered < file.entries or not kept:
            gaps.append((covered, file.entries))
        return kept, gaps

    def put(self, chunk: Chunk, content: bytes) -> TaggedFile:
        folder, checksum = self._in_use[chunk.url]
        entries = f"{chunk.start:010d}-{chunk.stop:010d}"
        name = f"{_ROOT}/{folder}/{entries}.{zlib.crc32(content):08x}.parquet"
        files.write_bytes(self._folder / name, content)
        return TaggedFile(self._folder / name, header_of(content, name), checksum)

    def drop_superseded(self, tagged: list[RootFile]) -> None:
        """Remove earlier versions of these files' events, so that no event is there twice."""
        in_use = {name for name, _ in self._in_use.values()}
        for file in tagged:
            earlier = self._by_id[f"{file.file_id:016x}"] + self._by_place[digest(file.url)[:8]]
            for name in set(earlier) - in_use:
                for part in self._own_files(name):
                    self._folder.remove(f"{_ROOT}/{name}/{part[0]}")
                if not self._folder.names(f"{_ROOT}/{name}"):
                    self._folder.remove(f"{_ROOT}/{name}")
