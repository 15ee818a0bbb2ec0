"""Tagged events in the form that processors take."""

from typing import Any, NamedTuple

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


class _Margins(NamedTuple):
    """What events within the cuts were selected from."""

    selected: ak.Array
    whole: TaggedChunk


def within_cuts(chunk: TaggedChunk, dataset: str | None) -> ak.Array:
    """Only what passes the cuts. The rest goes along in their `attrs`, as shifts need it."""
    selected = as_dataset(chunk.without_margins(), dataset)
    return ak.Array(selected, attrs={**selected.attrs, "margins": _Margins(selected, chunk)})


def with_margins(events: ak.Array) -> ak.Array:
    """What `within_cuts` took them from, unless they were cut or changed since.

    Nothing could say how that would apply to the events beyond the cuts.
    """
    margins = events.attrs.get("margins")
    if margins is None or not _are_same(events, margins.selected):
        return events
    return as_dataset(margins.whole, events.attrs["dataset"])


def _are_same(events: ak.Array, others: ak.Array) -> bool:
    return len(events) == len(others) and ak.array_equal(
        events, others, equal_nan=True, same_content_types=False
    )
