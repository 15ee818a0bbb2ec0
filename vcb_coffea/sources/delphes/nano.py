"""Leaves from coffea NanoEvents (DelphesSchema, virtual mode)."""

import re
from collections.abc import Collection
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import InputError
from vcb_coffea.lists import Indices, Lists, offsets_of
from vcb_coffea.sources.delphes.branches import SOFT_DROP


def _as_lists(array: ak.Array) -> Lists:
    if array.ndim == 1:  # the schema flattens collections that always have one member
        array = array[:, np.newaxis]
    counts = ak.to_numpy(ak.num(array)).astype(np.int64)
    return Lists(offsets_of(counts)[:-1], counts, np.array(ak.to_numpy(ak.flatten(array))))


class NanoLeaves:
    def __init__(self, events: ak.Array, url: str = "events", first_entry: int = 0) -> None:
        self.url = url
        self.first_entry = first_entry
        # The schema renames an array leaf such as Tau[5] to Tau_5.
        self._fields = {
            name + "." + re.sub(r"_(\d+)$", r"[\1]", leaf): (name, leaf)
            for name in events.fields
            for leaf in events[name].fields
        }
        self.names: Collection[str] = self._fields
        self._events = events

    def __len__(self) -> int:
        return len(self._events)

    def read(self, name: str, events: Indices | None = None) -> Lists:
        return _as_lists(self._leaf(name))

    def references(self, collection: str, event: Indices, index: Indices) -> Lists:
        starts, counts, ids = _as_lists(self._leaf(f"{collection}.Constituents").refs[event, index])
        return Lists(starts, counts, ids.astype(np.int64))

    def soft_drop(self, collection: str, event: Indices, index: Indices) -> NDArray[np.float64]:
        first = self._leaf(f"{collection}.{SOFT_DROP}")[event, index][:, 0]
        return np.stack([ak.to_numpy(first[axis]) for axis in "xyzt"], axis=1, dtype=np.float64)

    def _leaf(self, name: str) -> Any:
        if name not in self.names:
            raise InputError(f"{self.url}: lacks the branch {name}")
        collection, leaf = self._fields[name]
        return self._events[collection][leaf]
