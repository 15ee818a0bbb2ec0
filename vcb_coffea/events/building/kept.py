"""The branches that an analysis names under `keep`, as fields of its events and their objects."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import InputError
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.building.raw import RawEvents
from vcb_coffea.events.schema import (
    ELECTRON,
    EVENT_NUMBERS,
    MUON,
    TAKEN_BY_EVENTS,
    TAKEN_BY_OBJECTS,
)
from vcb_coffea.lists import Indices, Lists, lists_of


@dataclass
class Kept:
    """By field name. Those of objects are flat, with a value for each."""

    events: dict[str, Any] = field(default_factory=dict)
    leptons: dict[str, NDArray[Any]] = field(default_factory=dict)
    jets: dict[str, NDArray[Any]] = field(default_factory=dict)
    large_jets: dict[str, NDArray[Any]] = field(default_factory=dict)


def _field_name(branch: str, collection: str) -> str:
    short = branch.removeprefix(f"{collection}_")
    return branch if short in TAKEN_BY_OBJECTS or not short.isidentifier() else short


def _at(
    raw: RawEvents, branch: str, stored: Lists | NDArray[Any], objects: Objects
) -> NDArray[Any]:
    if not isinstance(stored, Lists):  # a file with one lepton to an event needs no lists
        stored = lists_of(np.ones(len(stored), np.int64), stored)
    is_there = objects.index < stored.counts[objects.event]
    raw.place.require(is_there, objects.event, f"{branch} is not as long as its collection")
    return stored.at(objects.event, objects.index)


def _of_events(raw: RawEvents, branch: str, stored: Lists | NDArray[Any], rows: Indices) -> Any:
    if branch in TAKEN_BY_EVENTS:
        raise InputError(f"{raw.place.url}: cannot keep {branch}, as events have their own")
    if not isinstance(stored, Lists):
        return stored[rows]
    chosen = Lists(stored.starts[rows], stored.counts[rows], stored.values)
    return ak.unflatten(chosen.flat(), chosen.counts)


def _joined(parts: Mapping[int, NDArray[Any]], flavour: NDArray[Any]) -> NDArray[Any]:
    """Leptons of a flavour that lacks the branch get NaN, 0 or False."""
    dtype = np.result_type(*parts.values())
    values = np.full(len(flavour), np.nan if dtype.kind == "f" else 0, dtype)
    for code, part in parts.items():
        values[flavour == code] = part
    return values


def _present(raw: RawEvents, keep: Sequence[str]) -> list[str]:
    """Data lack the generator's branches, and one list serves every sample."""
    for branch in keep if raw.is_simulated else ():
        if branch not in raw.branches.names:
            close = difflib.get_close_matches(branch, raw.branches.names, n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise InputError(
                f"{raw.place.url}: lacks the branch {branch}, which `keep` names{hint}"
            )
    return [name for name in keep if name in raw.branches.names and name not in EVENT_NUMBERS]


def read_kept(
    raw: RawEvents,
    keep: Sequence[str],
    rows: Indices,
    *,
    leptons: Objects,
    jets: Objects,
    large_jets: Objects,
) -> Kept:
    """For the events in `rows`, and for their objects."""
    kept, flavour = Kept(), leptons.more["flavour"]
    by_flavour: dict[str, dict[int, NDArray[Any]]] = {}
    for branch in _present(raw, keep):
        stored = raw.branches.read(branch)
        owner = "event" if branch.endswith("_size") else branch.partition("_")[0]
        if owner == jets.collection:
            kept.jets[_field_name(branch, owner)] = _at(raw, branch, stored, jets)
        elif owner == large_jets.collection:
            kept.large_jets[_field_name(branch, owner)] = _at(raw, branch, stored, large_jets)
        elif owner in (raw.electrons.collection, raw.muons.collection):
            parts = by_flavour.setdefault(_field_name(branch, owner), {})
            for code, source in ((ELECTRON, raw.electrons), (MUON, raw.muons)):
                if source.collection == owner:
                    parts[code] = _at(raw, branch, stored, leptons[flavour == code])
        else:
            kept.events[branch] = _of_events(raw, branch, stored, rows)
    kept.leptons = {name: _joined(parts, flavour) for name, parts in by_flavour.items()}
    return kept
