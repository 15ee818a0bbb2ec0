"""Where tagged events are kept: tagged/<input file>/<entries>.parquet in the output folder."""

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass

from vcb_coffea import files
from vcb_coffea.errors import BadFileError
from vcb_coffea.events.store import Header, header_of, read_header
from vcb_coffea.pipeline.folder import OutputFolder
from vcb_coffea.pipeline.keys import digest
from vcb_coffea.sources.base import Chunk
from vcb_coffea.sources.detect import RootFile

_ROOT = "tagged"
_FOLDER = re.compile(r".*\.(?P<place>[0-9a-f]{8})\.(?P<id>[0-9a-f]{16})\.(?P<key>[0-9a-f]{16})")
_PIECE = re.compile(r"(\d{10})-(\d{10})\.parquet")


@dataclass(frozen=True)
class Piece:
    """One Parquet file of tagged events."""

    location: str
    header: Header


class Shelf:
    """A folder's name holds digests of its input's path, identity and recipe."""

    def __init__(self, folder: OutputFolder) -> None:
        self._folder = folder
        self._in_use: dict[str, str] = {}
        self._by_id: dict[str, list[str]] = defaultdict(list)
        self._by_place: dict[str, list[str]] = defaultdict(list)
        for name in folder.names(_ROOT):
            if parts := _FOLDER.fullmatch(name):
                self._by_id[parts["id"]].append(name)
                self._by_place[parts["place"]].append(name)

    def open(self, file: RootFile, recipe_key: str) -> tuple[list[Piece], list[tuple[int, int]]]:
        """The pieces that are there already, and the ranges of entries that are not."""
        identity, key = f"{file.file_id:016x}", digest(recipe_key, file.entries, file.size)
        stem = re.sub(r"[^\w-]", "_", posixpath.basename(file.url).removesuffix(".root"))[:60]
        fresh = f"{stem}.{digest(file.url)[:8]}.{identity}.{key}"
        name = next((name for name in self._by_id[identity] if name.endswith(key)), fresh)
        self._in_use[file.url] = name

        pieces, gaps, covered = [], [], 0
        for piece_name in self._folder.names(f"{_ROOT}/{name}"):
            path, entries = f"{_ROOT}/{name}/{piece_name}", _PIECE.fullmatch(piece_name)
            header = self._header(path) if entries and int(entries[1]) >= covered else None
            if entries is None or header is None:
                self._folder.remove(path)  # left by a kill or a full disk
                continue
            if int(entries[1]) > covered:
                gaps.append((covered, int(entries[1])))
            pieces.append(Piece(self._folder / path, header))
            covered = int(entries[2])
        if covered < file.entries or not pieces:
            gaps.append((covered, file.entries))
        return pieces, gaps

    def _header(self, path: str) -> Header | None:
        try:
            return read_header(self._folder / path)
        except BadFileError:
            return None

    def put(self, chunk: Chunk, content: bytes) -> Piece:
        name = f"{_ROOT}/{self._in_use[chunk.url]}/{chunk.start:010d}-{chunk.stop:010d}.parquet"
        files.write_bytes(self._folder / name, content)
        return Piece(self._folder / name, header_of(content, name))

    def drop_superseded(self, tagged: list[RootFile]) -> None:
        """Remove earlier versions of these files' events, so that no event is there twice."""
        in_use = set(self._in_use.values())
        for file in tagged:
            earlier = self._by_id[f"{file.file_id:016x}"] + self._by_place[digest(file.url)[:8]]
            for name in set(earlier) - in_use:
                self._folder.remove(f"{_ROOT}/{name}")
