"""An event's identity, and random numbers that follow from it wherever the event lands."""

from collections.abc import Iterable
from enum import IntEnum
from functools import reduce
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.events.arrays import flat
from vcb_coffea.events.schema import Columns


class Purpose(IntEnum):
    """Independent streams. Trained classifiers rely on FOLD, so the values never change."""

    FOLD = 1
    SPLIT = 2
    SUBSAMPLE = 3
    TAGS = 4
    VALIDATION = 5
    SMEARING = 6


def mix(state: NDArray[np.uint64], value: Any) -> NDArray[np.uint64]:
    """Fold a non-negative integer into a hash, with the SplitMix64 finaliser."""
    state = (state ^ np.asarray(value).astype(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def hash_of(columns: Iterable[NDArray[Any]]) -> NDArray[np.uint64]:
    """One for each row of some columns of integers."""
    return reduce(mix, columns, np.zeros(1, np.uint64))


def identity_of(lepton: Columns, met: Columns) -> NDArray[np.uint64]:
    """A hash that survives copying, merging and simulating an event again.

    It is of the bits of the lepton and missing pT, which no jet cut or tagger changes.
    """
    measured = (lepton["pt"], lepton["eta"], lepton["phi"], met["pt"], met["phi"])
    return hash_of(np.asarray(values, np.float32).view(np.uint32) for values in measured)


def event_hash(events: ak.Array, purpose: Purpose) -> NDArray[np.uint64]:
    return mix(flat(events.id, np.uint64), int(purpose))


def to_uniform(state: NDArray[np.uint64]) -> NDArray[np.float64]:
    return (state >> np.uint64(11)).astype(np.float64) / 2.0**53


def uniform(events: ak.Array, purpose: Purpose) -> NDArray[np.float64]:
    """One number in [0, 1) for each event."""
    return to_uniform(event_hash(events, purpose))


def fold_of(events: ak.Array, folds: int) -> NDArray[np.int64]:
    """Each event's fold, counted from 0. It follows from the event's `id` alone."""
    return (uniform(events, Purpose.FOLD) * folds).astype(np.int64)


def fold_by_entry(events: ak.Array, folds: int) -> NDArray[np.int64]:
    """The folds of classifiers of format version 1, which follow an event's file and entry."""
    state = mix(mix(flat(events.file_id, np.uint64), int(Purpose.FOLD)), flat(events.entry))
    return (to_uniform(state) * folds).astype(np.int64)


def split_of(events: ak.Array, tuning_fraction: float) -> NDArray[np.int64]:
    """Index into `SPLITS`."""
    return (uniform(events, Purpose.SPLIT) >= tuning_fraction).astype(np.int64)
