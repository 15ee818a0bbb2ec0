"""Tagged events as versioned Parquet, which plain `awkward.from_parquet` reads."""

import io
import json

import awkward as ak
import pyarrow as pa
import pyarrow.parquet as pq

from vcb_coffea.errors import BadFileError, InputError
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.events.totals import Totals
from vcb_coffea.files import Location, check_format_version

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
    table = ak.to_arrow_table(chunk.events, extensionarray=False)
    table = table.replace_schema_metadata({_METADATA_KEY: json.dumps(header)})
    sink = io.BytesIO()
    pq.write_table(table, sink, compression="zstd", use_dictionary=False, write_page_checksum=True)
    return sink.getvalue()


def from_parquet(content: bytes, name: Location) -> TaggedChunk:
    """`name` says in errors which file the bytes came from."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        table = file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise BadFileError(f"{name}: damaged or truncated Parquet file") from error
    metadata = table.schema.metadata or {}
    if _METADATA_KEY not in metadata:
        raise InputError(f"{name}: a Parquet file, but not of tagged events from `vcb tag`")
    header = json.loads(metadata[_METADATA_KEY])
    check_format_version(header.get("format_version"), FORMAT_VERSION, name)
    return TaggedChunk(
        events=ak.from_arrow(table),
        totals=Totals.from_json(header),
        channels=tuple(header["channels"]),
        stored_scores=header["stored_scores"],
        origin=header["origin"],
    )
