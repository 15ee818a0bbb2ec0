"""Working with tagged events in memory."""

from collections.abc import Sequence
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import vector
from numpy.typing import NDArray

from vcb_coffea.events.schema import CATEGORIES, OBJECTS, Columns

FieldPaths = set[tuple[str, ...]]


class TaggedEvents(ak.Array):
    @property
    def metadata(self) -> dict[str, Any]:
        """As NanoEvents have it: the `dataset`, and under coffea's `Runner` all that it adds."""
        return {"dataset": self.attrs.get("dataset"), **self.attrs.get("metadata", {})}


ak.behavior["*", "TaggedEvent"] = TaggedEvents


def with_vectors(events: ak.Array) -> ak.Array:
    """Give the objects the methods of the `vector` library, such as `deltaR` and `+`."""
    for field, name in OBJECTS.items():
        if field in events.fields:
            events = ak.with_field(events, ak.with_name(events[field], name), field)
    return ak.with_name(events, "TaggedEvent", behavior=vector.backends.awkward.behavior)


def flat(values: ak.Array, dtype: Any = None) -> NDArray[Any]:
    """One NumPy array of every value that is not missing."""
    return np.asarray(ak.to_numpy(ak.flatten(values, axis=None)), dtype=dtype)


def with_fields(events: ak.Array, /, **fields: Any) -> ak.Array:
    for name, values in fields.items():
        events = ak.with_field(events, values, name)
    return events


def with_object_fields(events: ak.Array, collection: str, columns: Columns) -> ak.Array:
    """`columns` are flat, with a value for each object of the collection."""
    for name, values in columns.items():
        lists = ak.unflatten(values, ak.num(events[collection]))
        events = ak.with_field(events, lists, (collection, name))
    return events


def field_paths(events: ak.Array) -> FieldPaths:
    inner = {(name, field) for name in events.fields for field in events[name].fields}
    return {(name,) for name in events.fields} | inner


def with_only(events: ak.Array, fields: FieldPaths) -> ak.Array:
    # An object's fields go before the object itself.
    for path in sorted(field_paths(events) - fields, reverse=True):
        events = ak.without_field(events, path)
    return events


def concatenate(parts: Sequence[ak.Array]) -> ak.Array:
    """With the fields that all parts have. Awkward would make a union of their types."""
    common = set.intersection(*map(field_paths, parts))
    return ak.concatenate([with_only(part, common) for part in parts])


def unmatched_category(has_hadronic_w: NDArray[Any]) -> NDArray[np.int64]:
    return np.where(has_hadronic_w, CATEGORIES.index("non"), CATEGORIES.index("qcd"))


def category_positions(jets: ak.Array) -> NDArray[np.int64]:
    """Of large-R jets, in `CATEGORIES`. Awkward takes milliseconds for each string comparison."""
    names = ak.to_arrow(jets.category, extensionarray=False)
    return np.asarray(pc.index_in(names, pa.array(CATEGORIES)).to_numpy(), np.int64)


def _category_of(jet: ak.Array, events: ak.Array) -> NDArray[np.int64]:
    index = unmatched_category(flat(events.has_hadronic_w))
    index[~flat(ak.is_none(jet))] = category_positions(ak.drop_none(jet, axis=0))
    return index


def category_index(events: ak.Array) -> NDArray[np.int64]:
    """Index into `CATEGORIES`. An event outside the mass window is `non` or `qcd`."""
    return _category_of(events.w_candidate, events)


def leading_category(events: ak.Array) -> NDArray[np.int64]:
    """The same for the leading large-R jet, whatever its mass."""
    return _category_of(ak.firsts(events.large_jets), events)
