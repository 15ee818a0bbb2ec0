"""Tagged events as versioned Parquet, which plain `awkward.from_parquet` reads."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import awkward as ak
import pyarrow as pa
import pyarrow.parquet as pq

from vcb_coffea.errors import BadFileError, InputError
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.events.totals import Totals
from vcb_coffea.files import Location, check_format_version, filesystem

FORMAT_VERSION = 1
_METADATA_KEY = b"vcb_coffea"


def to_parquet(chunk: TaggedChunk) -> bytes:
    header = {
        "format_version": FORMAT_VERSION,
        "channels": chunk.channels,
        "stored_scores": chunk.stored_scores,
        "origin": chunk.origin,
        **chunk.totals.to_json(),
    }
    columns = dict(zip(chunk.events.fields, ak.unzip(chunk.events), strict=True))
    # Awkward cannot convert an indexed option whose every value is missing.
    candidates = columns["w_candidate"].layout.to_IndexedOptionArray64()
    columns["w_candidate"] = candidates.to_ByteMaskedArray(True)
    table = ak.to_arrow_table(ak.Array(columns), extensionarray=False)
    table = table.replace_schema_metadata({_METADATA_KEY: json.dumps(header)})
    sink = io.BytesIO()
    pq.write_table(table, sink, compression="zstd", use_dictionary=False, write_page_checksum=True)
    return sink.getvalue()


@dataclass(frozen=True)
class Header:
    """What a file's footer says about its events."""

    rows: int
    totals: Totals
    channels: tuple[str, ...]
    stored_scores: str | None
    origin: dict[str, Any]

    @classmethod
    def of(cls, chunk: TaggedChunk) -> "Header":
        rows = len(chunk.events)
        return cls(rows, chunk.totals, chunk.channels, chunk.stored_scores, chunk.origin)


@contextmanager
def _parquet(stream: Any, name: Location) -> Iterator[tuple[pq.ParquetFile, Header]]:
    try:
        file = pq.ParquetFile(stream, page_checksum_verification=True)
        metadata = file.schema_arrow.metadata or {}
        if _METADATA_KEY not in metadata:
            raise InputError(f"{name}: a Parquet file, but not of tagged events from `vcb tag`")
        stored = json.loads(metadata[_METADATA_KEY])
        check_format_version(stored.get("format_version"), FORMAT_VERSION, name)
        header = Header(
            rows=file.metadata.num_rows,
            totals=Totals.from_json(stored),
            channels=tuple(stored["channels"]),
            stored_scores=stored["stored_scores"],
            origin=stored["origin"],
        )
        yield file, header
    except (pa.ArrowException, OSError) as error:
        raise BadFileError(f"{name}: damaged or truncated Parquet file") from error


def read_header(location: Location) -> Header:
    fs, path = filesystem(location)
    if not fs.exists(path):
        raise BadFileError(f"{location}: no such file")
    with fs.open(path, "rb") as stream, _parquet(stream, location) as (_, header):
        return header


def header_of(content: bytes, name: Location) -> Header:
    with _parquet(pa.BufferReader(content), name) as (_, header):
        return header


def from_parquet(content: bytes, name: Location) -> TaggedChunk:
    """`name` says in errors which file the bytes came from."""
    with _parquet(pa.BufferReader(content), name) as (file, header):
        events = ak.from_arrow(file.read(use_threads=False))
    return TaggedChunk(events, header.totals, header.channels, header.stored_scores, header.origin)
