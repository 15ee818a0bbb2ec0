"""The chunks that coffea's `Runner` gives a processor, as tagged events."""

from dataclasses import replace

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import InputError
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.dataset import as_dataset
from vcb_coffea.events.identity import hash_of
from vcb_coffea.events.store import read_entries


def _rows_of(given: ak.Array, stored: ak.Array, name: str) -> NDArray[np.int64]:
    wanted, there = (hash_of([flat(each.file_id), flat(each.entry)]) for each in (given, stored))
    order = np.argsort(there)
    rows = order[np.searchsorted(there, wanted, sorter=order) % len(there)]
    if not np.array_equal(there[rows], wanted):
        raise InputError(f"{name}: some of these events are not from the chunk that they name")
    return rows


def from_runner(given: ak.Array, selection: Selection) -> ak.Array:
    """The same rows, with any field that was set on them, and with their leptons and jets.

    NanoEvents cannot hold those nested columns, so they are read here, for the chunk's entries.
    """
    metadata = given.metadata
    name = metadata["filename"]
    if "file_id" not in given.fields:
        raise InputError(f"{name}: not tagged events; for Delphes files use TagThenProcess")
    chunk = read_entries(name, metadata["entrystart"], metadata["entrystop"])
    # The totals are of the whole chunk, whatever was cut from it.
    chunk = chunk.with_cuts(selection, name)
    events = chunk.events[_rows_of(given, chunk.events, name) if len(given) else slice(0)]
    # A column that was never read cannot have changed. Reading corrects the last two.
    for field in set(given.fields) - {"variations", "has_fatjet"} if len(given) else ():
        if field not in events.fields or given[field].layout.is_all_materialized:
            column = ak.without_parameters(ak.materialize(given[field]))
            events = ak.with_field(events, column.layout, field)
    opened = as_dataset(replace(chunk, events=ak.to_packed(events)), metadata["dataset"])
    return ak.Array(opened, attrs={**opened.attrs, "metadata": metadata})
