"""Random numbers that belong to an event, whichever chunk or worker it lands in."""

from enum import IntEnum
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.events.arrays import flat


class Purpose(IntEnum):
    """Independent streams. Trained classifiers rely on FOLD, so the values never change."""

    FOLD = 1
    SPLIT = 2
    SUBSAMPLE = 3
    TAGS = 4
    VALIDATION = 5


def mix(state: NDArray[np.uint64], value: Any) -> NDArray[np.uint64]:
    """Fold a non-negative integer into a hash, with the SplitMix64 finaliser."""
    state = (state ^ np.asarray(value).astype(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def event_hash(events: ak.Array, purpose: Purpose) -> NDArray[np.uint64]:
    return mix(mix(flat(events.file_id, np.uint64), int(purpose)), flat(events.entry))


def to_uniform(state: NDArray[np.uint64]) -> NDArray[np.float64]:
    return (state >> np.uint64(11)).astype(np.float64) / 2.0**53


def uniform(events: ak.Array, purpose: Purpose) -> NDArray[np.float64]:
    """One number in [0, 1) for each event."""
    return to_uniform(event_hash(events, purpose))


def fold_of(events: ak.Array, folds: int) -> NDArray[np.int64]:
    return (uniform(events, Purpose.FOLD) * folds).astype(np.int64)


def split_of(events: ak.Array, tuning_fraction: float) -> NDArray[np.int64]:
    """Index into `SPLITS`."""
    return (uniform(events, Purpose.SPLIT) >= tuning_fraction).astype(np.int64)
