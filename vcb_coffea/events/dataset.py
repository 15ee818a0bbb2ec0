"""Tagged events in the form that processors take."""

from typing import Any

import awkward as ak

from vcb_coffea.events.arrays import with_vectors
from vcb_coffea.events.origin import Contents
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.events.totals import Totals


def dataset_attrs(
    dataset: str | None, totals: Totals, channels: tuple[str, ...], contents: Contents
) -> dict[str, Any]:
    return {"dataset": dataset, "totals": totals, "channels": channels, "contents": contents}


def as_dataset(chunk: TaggedChunk, dataset: str | None) -> ak.Array:
    """Events with vector methods, whose `attrs` have the totals of all that was read."""
    attrs = dataset_attrs(dataset, chunk.totals, chunk.channels, chunk.contents)
    return ak.Array(with_vectors(chunk.events), attrs=attrs)


def as_chunk(events: ak.Array, attrs: dict[str, Any]) -> TaggedChunk:
    return TaggedChunk(events, attrs["totals"], attrs["contents"], attrs["channels"])
