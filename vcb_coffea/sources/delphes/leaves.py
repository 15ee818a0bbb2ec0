"""A range of Delphes events, read one leaf at a time from a tree or from NanoEvents."""

from collections.abc import Collection
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.lists import Indices, Lists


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
