"""Working with tagged events in memory."""

from typing import Any

import awkward as ak
import numpy as np
import vector
from numpy.typing import NDArray

from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.events.totals import Totals

_RECORD_NAMES = {
    "lepton": "Momentum4D",
    "met": "Momentum2D",
    "jets": "Momentum4D",
    "w_candidate": "Momentum4D",
}


def with_vectors(events: ak.Array) -> ak.Array:
    """Give the objects the methods of the `vector` library, such as `deltaR` and `+`."""
    for field, name in _RECORD_NAMES.items():
        events = ak.with_field(events, ak.with_name(events[field], name), field)
    return ak.with_name(events, "TaggedEvent", behavior=vector.backends.awkward.behavior)


def dataset_attrs(dataset: str | None, totals: Totals, channels: tuple[str, ...]) -> dict[str, Any]:
    return {"dataset": dataset, "totals": totals, "channels": channels}


def as_dataset(chunk: TaggedChunk, dataset: str | None) -> ak.Array:
    """Events as a processor takes them, with the totals of all that was read to make them."""
    attrs = dataset_attrs(dataset, chunk.totals, chunk.channels)
    return ak.Array(with_vectors(chunk.events), attrs=attrs)


def flat(values: ak.Array, dtype: Any = None) -> NDArray[Any]:
    """One NumPy array of every value that is not missing."""
    return np.asarray(ak.to_numpy(ak.flatten(values, axis=None)), dtype=dtype)


def in_mass_window(events: ak.Array) -> NDArray[np.bool_]:
    return ~np.asarray(ak.is_none(events.w_candidate))


def has_one_lepton_and_jets(events: ak.Array, min_jets: int) -> NDArray[np.bool_]:
    return np.asarray((events.n_leptons == 1) & (ak.num(events.jets) >= min_jets))


def category_index(events: ak.Array) -> NDArray[np.int64]:
    """Index into `CATEGORIES`. An event outside the mass window is `non` or `qcd`."""
    index = np.where(flat(events.has_hadronic_w), CATEGORIES.index("non"), CATEGORIES.index("qcd"))
    for position, name in enumerate(CATEGORIES):
        index[np.asarray(ak.fill_none(events.w_candidate.category == name, False))] = position
    return index
