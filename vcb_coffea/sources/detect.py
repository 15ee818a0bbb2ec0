"""Recognise a ROOT file by its content, and hand it to the source that reads it."""

import importlib
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from typing import Any

from vcb_coffea.errors import BadFileError, InputError
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.sources.base import Chunk, TagJob, file_id, open_root, reading
from vcb_coffea.sources.delphes import read_tree

# Each source's module, and how many entries of it fit well within a worker's memory.
CHUNK_ENTRIES = {"delphes": 10_000, "ntuples": 200_000, "nanoaod": 100_000}


def _source(kind: str) -> Any:
    return importlib.import_module(f"vcb_coffea.sources.{kind}")


@dataclass(frozen=True)
class RootFile:
    url: str
    kind: str
    file_id: int
    entries: int
    size: int

    @property
    def needs_taggers(self) -> bool:
        return self.kind == "delphes"

    def chunks(self, start: int, stop: int, size: int | None = None) -> Iterator[Chunk]:
        """Even chunks that cover the entries. An empty range gives one empty chunk."""
        count = max(ceil((stop - start) / (size or CHUNK_ENTRIES[self.kind])), 1)
        bounds = (start + (stop - start) * index // count for index in range(count + 1))
        return (Chunk(self.url, low, high, self.file_id) for low, high in pairwise(bounds))


def probe(url: str) -> RootFile:
    with open_root(url) as file, reading(url):
        size = file.file.fEND
        if file.file.source.num_bytes < size:
            raise BadFileError(f"{url}: truncated, at {file.file.source.num_bytes} of {size} bytes")
        trees = {
            name
            for name, kind in file.classnames(recursive=False, cycle=False).items()
            if kind in ("TTree", "ROOT::RNTuple")
        }
        if not trees:
            raise BadFileError(f"{url}: has no tree")
        for kind in CHUNK_ENTRIES:
            source = _source(kind)
            if source.TREE not in trees:
                continue
            # uproot takes ten times as long to describe every branch of a Delphes tree.
            tree = read_tree(file, source.TREE) if kind == "delphes" else file[source.TREE]
            if source.recognises(tree):
                return RootFile(url, kind, file_id(file.file.uuid), tree.num_entries, size)
    raise InputError(
        f"{url}: its tree '{min(trees)}' is not Delphes, the paper's ntuple format or NanoAOD"
    )


def tag_chunk(job: TagJob, kind: str, chunk: Chunk, recipe: dict[str, Any]) -> TaggedChunk:
    """Tagged events that say where they came from."""
    span = {
        "file": posixpath.basename(chunk.url),
        "file_id": chunk.file_id,
        "start": chunk.start,
        "stop": chunk.stop,
    }
    tagged: TaggedChunk = _source(kind).tag_chunk(chunk, job)
    return replace(tagged, origin={"source": kind, "entries": [span], "recipe": recipe})
