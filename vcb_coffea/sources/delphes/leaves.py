"""A range of Delphes events, read one leaf at a time from a tree or from NanoEvents."""

from collections.abc import Collection
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.tagging.inputs import flat_indices

Indices = NDArray[np.int64]


class Lists(NamedTuple):
    """List i is `values[starts[i] : starts[i] + counts[i]]`. The lists may have gaps between."""

    starts: Indices
    counts: Indices
    values: NDArray[Any]

    def at(self, event: Indices, index: Indices) -> NDArray[Any]:
        """The value at each pair of a list and a position in it."""
        return self.values.take(self.starts[event] + index)

    def flat(self) -> NDArray[Any]:
        return self.values[flat_indices(self.starts, self.counts)]


class Leaves(Protocol):
    url: str
    first_entry: int
    names: Collection[str]
    """Every `Collection.Leaf` that there is."""

    def __len__(self) -> int:
        """The number of events. Indices of events count from `first_entry`."""

    def read(self, name: str, events: Indices | None = None) -> Lists:
        """A list for each event. Given `events`, the others' lists may be left empty."""

    def references(self, collection: str, event: Indices, index: Indices) -> Lists:
        """A list of its constituents' identifiers for each of some jets."""

    def soft_drop(self, collection: str, event: Indices, index: Indices) -> NDArray[np.float64]:
        """(N, 4): px, py, pz and energy of some jets after soft drop."""
