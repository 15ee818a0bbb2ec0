"""Tagged events as versioned Parquet, which plain `awkward.from_parquet` reads."""

import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from vcb_coffea.errors import BadFileError, InputError
from vcb_coffea.events import version_1, version_2
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.origin import Contents, Origin
from vcb_coffea.events.schema import OBJECTS, require_fields
from vcb_coffea.events.simulated import inflated_weights
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.events.totals import Totals
from vcb_coffea.files import Location, check_format_version, filesystem
from vcb_coffea.lists import offsets_of

FORMAT_VERSION = 3
_METADATA_KEY = b"vcb_coffea"
_CHECKSUM_KEY = b"vcb_coffea_sha256"
# A range of entries costs no more to read than the groups that it touches.
_ROWS_IN_A_GROUP = 10_000
# coffea's NanoEvents fails on a nested column, but skips one whose form says that it is.
_NESTED = {b"form": b'{"class": "RecordArray"}'}


def _checksum(header: bytes) -> bytes:
    return hashlib.sha256(header).hexdigest().encode()


def _column_types(events: ak.Array) -> dict[str, str]:
    form = events.layout.form
    return dict(zip(form.columns(), map(str, form.column_types()), strict=True))


def to_parquet(chunk: TaggedChunk) -> bytes:
    assert chunk.origin is not None
    header = {
        "format_version": FORMAT_VERSION,
        "rows": len(chunk.events),
        "columns": _column_types(chunk.events),
        "channels": chunk.channels,
        "stored_scores": chunk.stored_scores,
        "contents": chunk.contents.model_dump(mode="json"),
        "origin": chunk.origin.model_dump(mode="json"),
        **chunk.totals.to_json(),
    }
    columns = {name: chunk.events[name] for name in sorted(chunk.events.fields)}
    # Awkward cannot convert an indexed option whose every value is missing.
    for name in ("lepton", "w_candidate"):
        if (layout := columns[name].layout).is_option:
            columns[name] = layout.to_IndexedOptionArray64().to_ByteMaskedArray(True)
    table = ak.to_arrow_table(ak.Array(columns), extensionarray=False)
    text = json.dumps(header).encode()
    fields = [f.with_metadata(_NESTED) if f.name in OBJECTS else f for f in table.schema]
    metadata = {_METADATA_KEY: text, _CHECKSUM_KEY: _checksum(text)}
    table = pa.Table.from_arrays(table.columns, schema=pa.schema(fields, metadata))
    sink = io.BytesIO()
    pq.write_table(
        table,
        sink,
        _ROWS_IN_A_GROUP,
        compression="zstd",
        use_dictionary=False,
        write_page_checksum=True,
    )
    return sink.getvalue()


@dataclass(frozen=True)
class Header:
    """What a file's footer says about its events."""

    rows: int
    totals: Totals
    contents: Contents
    channels: tuple[str, ...]
    stored_scores: str | None
    origin: Origin
    version: int = FORMAT_VERSION
    columns: dict[str, str] | None = None
    """The type of each, from version 3 on."""
    inflated_weights: int = 0
    """How many of the stored variations are mended on reading."""

    @classmethod
    def of(cls, chunk: TaggedChunk) -> "Header":
        assert chunk.origin is not None
        described = chunk.contents, chunk.channels, chunk.stored_scores, chunk.origin
        return cls(len(chunk.events), chunk.totals, *described)


def _header(file: pq.ParquetFile, name: Location) -> Header:
    # The footer holds the metadata twice: as it is, and inside Arrow's schema.
    copies = [file.metadata.metadata or {}, file.schema_arrow.metadata or {}]
    found = {(copy.get(_METADATA_KEY, b""), copy.get(_CHECKSUM_KEY)) for copy in copies}
    if found == {(b"", None)}:
        raise InputError(f"{name}: a Parquet file, but not of tagged events from `vcb tag`")
    ((text, checksum),) = found
    stored = json.loads(text)
    version, rows = stored["format_version"], file.metadata.num_rows
    if checksum != _checksum(text) and (checksum is not None or version != 1):
        raise ValueError("wrong checksum")
    check_format_version(version, FORMAT_VERSION, name)
    if stored.get("rows", rows) != rows:
        raise ValueError("wrong number of rows")
    contents = version_1.contents_of(stored) if version == 1 else Contents(**stored["contents"])
    totals, origin = Totals.from_json(stored), Origin(**stored["origin"])
    inflated = inflated_weights(origin.simulation, name) if version == 2 else 0
    return Header(
        rows=rows,
        totals=version_2.without_sums_of(totals, contents.variations[:inflated]),
        contents=contents,
        channels=tuple(stored["channels"]),
        stored_scores=stored["stored_scores"],
        origin=origin,
        version=version,
        columns=stored.get("columns"),
        inflated_weights=inflated,
    )


@contextmanager
def _parquet(stream: Any, name: Location) -> Iterator[tuple[pq.ParquetFile, Header]]:
    try:
        file = pq.ParquetFile(stream, page_checksum_verification=True)
        yield file, _header(file, name)
    except (
        pa.ArrowException,
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ) as error:
        raise BadFileError(f"{name}: damaged or truncated Parquet file") from error


@contextmanager
def _opened(location: Location) -> Iterator[tuple[pq.ParquetFile, Header]]:
    fs, path = filesystem(location)
    if not fs.exists(path):
        raise BadFileError(f"{location}: no such file")
    with fs.open(path, "rb") as stream, _parquet(stream, location) as opened:
        yield opened


def read_header(location: Location) -> Header:
    with _opened(location) as (_, header):
        return header


def header_of(content: bytes, name: Location) -> Header:
    with _parquet(pa.BufferReader(content), name) as (_, header):
        return header


def _rows(file: pq.ParquetFile, start: int, stop: int) -> pa.Table:
    sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    edges = offsets_of(sizes)
    groups = np.flatnonzero((edges[1:] > start) & (edges[:-1] < stop)).tolist()
    if not groups:
        return file.schema_arrow.empty_table()
    table = file.read_row_groups(groups, use_threads=False)
    return table.slice(start - edges[groups[0]], stop - start)


def _chunk(
    file: pq.ParquetFile, header: Header, start: int = 0, stop: int | None = None
) -> TaggedChunk:
    stop = header.rows if stop is None else stop
    events = ak.from_arrow(_rows(file, start, stop))
    if len(events) != stop - start:
        raise ValueError("wrong number of rows")
    # No checksum covers the names and types of the columns in the file's own schema.
    if header.columns not in (None, _column_types(events)):
        raise ValueError("wrong columns")
    if header.version == 1:
        events = version_1.upgraded(events, header.contents.selection)
    events = version_2.with_sound_weights(events, header.inflated_weights)
    require_fields(events, with_met="met" not in header.contents.lacks)
    described = header.contents, header.channels, header.stored_scores, header.origin
    return TaggedChunk(events, header.totals if start == 0 else Totals(), *described)


def read_entries(location: Location, start: int, stop: int) -> TaggedChunk:
    """Some rows of a file. Those that start at 0 carry all of its totals."""
    with _opened(location) as (file, header):
        return _chunk(file, header, start, stop)


def from_parquet(content: bytes, name: Location) -> TaggedChunk:
    """Events of any format version, as today's. `name` says in errors whose bytes these are."""
    with _parquet(pa.BufferReader(content), name) as opened:
        return _chunk(*opened)


def read_identities(location: Location) -> NDArray[np.uint64]:
    """The `id` of each event, without reading the rest where the format allows."""
    with _opened(location) as (file, header):
        if header.version == 1:
            return flat(_chunk(file, header).events.id)
        return np.asarray(file.read(["id"], use_threads=False)["id"])
