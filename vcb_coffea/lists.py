"""Lists of varying length as flat NumPy arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.int64]


def offsets_of(counts: ArrayLike) -> Indices:
    """Where each list starts in a flat array, followed by the total length."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)]).astype(np.int64)


def flat_indices(starts: NDArray[Any], counts: NDArray[Any]) -> Indices:
    """The ranges from each start, of each count, joined."""
    offsets = offsets_of(counts)
    return np.asarray(np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1]))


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

    def places(self) -> tuple[Indices, Indices]:
        """For each value of `flat`, its list and its position there."""
        event = np.repeat(np.arange(len(self.counts)), self.counts)
        return event, flat_indices(np.zeros_like(self.counts), self.counts)


def lists_of(counts: NDArray[Any], values: NDArray[Any]) -> Lists:
    return Lists(offsets_of(counts)[:-1], np.asarray(counts, np.int64), values)
