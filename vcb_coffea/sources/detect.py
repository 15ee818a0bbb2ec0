"""Recognise a ROOT file by its content, and hand it to the source that reads it."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil

from vcb_coffea.errors import BadFileError, InputError
from vcb_coffea.events.origin import NanoFile, Origin, Recipe, Span
from vcb_coffea.events.simulated import JobRecord
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.sources import delphes, nanoaod, ntuples
from vcb_coffea.sources.base import (
    Chunk,
    Source,
    TagJob,
    file_id,
    open_root,
    reading,
    simulation_records,
)

SOURCES: dict[str, Source] = {"delphes": delphes, "ntuples": ntuples, "nanoaod": nanoaod}
# How many entries of each fit well within a worker's memory.
CHUNK_ENTRIES = {"delphes": 10_000, "ntuples": 200_000, "nanoaod": 100_000}


@dataclass(frozen=True)
class RootFile:
    url: str
    kind: str
    file_id: int
    entries: int
    size: int
    simulation: tuple[JobRecord, ...] = ()
    nanoaod: tuple[NanoFile, ...] = ()

    @property
    def needs_taggers(self) -> bool:
        return self.kind == "delphes"

    def origin(self, recipe: Recipe) -> Origin:
        """That of all its events."""
        return _origin(self.kind, next(self.chunks(0, self.entries, self.entries)), recipe)

    def chunks(self, start: int, stop: int, size: int | None = None) -> Iterator[Chunk]:
        """Even chunks that cover the entries. An empty range gives one empty chunk."""
        count = max(ceil((stop - start) / (size or CHUNK_ENTRIES[self.kind])), 1)
        bounds = (start + (stop - start) * index // count for index in range(count + 1))
        return (
            Chunk(self.url, low, high, self.file_id, self.simulation, self.nanoaod)
            for low, high in pairwise(bounds)
        )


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
        for kind, source in SOURCES.items():
            if source.TREE not in trees:
                continue
            # uproot takes ten times as long to describe every branch of a Delphes tree.
            tree = delphes.read_tree(file, source.TREE) if kind == "delphes" else file[source.TREE]
            if source.recognises(tree):
                identity, records = file_id(file.file.uuid), simulation_records(file, url)
                whole = (nanoaod.describe(file, url, identity),) if kind == "nanoaod" else ()
                return RootFile(url, kind, identity, tree.num_entries, size, records, whole)
    raise InputError(
        f"{url}: its tree '{min(trees)}' is not Delphes, the paper's ntuple format or NanoAOD"
    )


def _origin(kind: str, chunk: Chunk, recipe: Recipe) -> Origin:
    name = posixpath.basename(chunk.url)
    span = Span(file=name, file_id=chunk.file_id, start=chunk.start, stop=chunk.stop)
    return Origin(
        source=kind,
        entries=(span,),
        recipe=recipe,
        simulation=chunk.simulation,
        nanoaod=chunk.nanoaod,
    )


def tag_chunk(job: TagJob, kind: str, chunk: Chunk, recipe: Recipe) -> TaggedChunk:
    """Tagged events that say where they came from."""
    return replace(SOURCES[kind].tag_chunk(chunk, job), origin=_origin(kind, chunk, recipe))
