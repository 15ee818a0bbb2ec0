"""Jets, leptons and generator particles as flat columns, and their distances."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.lists import Indices, flat_indices

Floats = NDArray[np.float64]
NONE = -1


class Directions(Protocol):
    """Objects with a value for each in every column, event after event."""

    @property
    def event(self) -> NDArray[Any]: ...
    @property
    def eta(self) -> NDArray[Any]: ...
    @property
    def phi(self) -> NDArray[Any]: ...


@dataclass(frozen=True, eq=False)
class Objects:
    """Some members of one collection, with a value for each in every column."""

    collection: str
    """Its name in the file."""
    event: Indices
    index: Indices
    """The position in the event's collection."""
    pt: Floats
    eta: Floats
    phi: Floats
    mass: Floats
    more: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.event)

    def __getitem__(self, chosen: NDArray[Any]) -> "Objects":
        """By a mask or by positions."""
        columns = (self.event, self.index, self.pt, self.eta, self.phi, self.mass)
        event, index, pt, eta, phi, mass = (column[chosen] for column in columns)
        more = {name: values[chosen] for name, values in self.more.items()}
        return Objects(self.collection, event, index, pt, eta, phi, mass, more)

    @classmethod
    def none(cls, *more: str) -> Self:
        nothing, nowhere = np.zeros(0), np.zeros(0, np.int64)
        columns = dict.fromkeys(more, np.zeros(0, np.int8))
        return cls("", nowhere, nowhere, nothing, nothing, nothing, nothing, columns)

    def with_columns(self, **columns: NDArray[Any]) -> "Objects":
        return replace(self, more={**self.more, **columns})

    def joined(self, other: "Objects") -> "Objects":
        """Those of two collections, with the columns that both have. They need sorting."""
        names = ("event", "index", "pt", "eta", "phi", "mass")
        event, index, pt, eta, phi, mass = (
            np.concatenate([getattr(self, name), getattr(other, name)]) for name in names
        )
        more = {
            n: np.concatenate([v, other.more[n]]) for n, v in self.more.items() if n in other.more
        }
        return Objects("", event, index, pt, eta, phi, mass, more)

    def by_falling_pt(self) -> "Objects":
        return self[np.lexsort((-self.pt, self.event))]

    def first_of_each_event(self) -> "Objects":
        return self[np.unique(self.event, return_index=True)[1]]

    def kinematics(self) -> dict[str, Floats]:
        return {"pt": self.pt, "eta": self.eta, "phi": self.phi, "mass": self.mass}

    def columns(self) -> dict[str, NDArray[Any]]:
        return {**self.kinematics(), **self.more}


def delta_phi(first: NDArray[Any], second: NDArray[Any]) -> Floats:
    difference = first - second
    wrapped: Floats = difference - 2 * np.pi * np.round(difference / (2 * np.pi))
    return wrapped


def delta_r(objects: Objects, eta: NDArray[Any], phi: NDArray[Any]) -> Floats:
    distance: Floats = np.hypot(objects.eta - eta, delta_phi(objects.phi, phi))
    return distance


def energy_of(pt: Floats, eta: Floats, mass: Floats) -> Floats:
    """As ROOT computes it: a negative mass stands for a negative squared mass."""
    energy: Floats = np.sqrt(np.maximum((pt * np.cosh(eta)) ** 2 + mass * np.abs(mass), 0))
    return energy


def pairs(these: Directions, those: Directions) -> tuple[Indices, Indices, Floats]:
    """Every pair of objects in one event, as positions in each of the two, and its ΔR."""
    starts = np.searchsorted(those.event, these.event)
    counts = np.searchsorted(those.event, these.event, side="right") - starts
    one, other = np.repeat(np.arange(len(counts)), counts), flat_indices(starts, counts)
    d_phi = delta_phi(these.phi[one], those.phi[other])
    return one, other, np.hypot(these.eta[one] - those.eta[other], d_phi)


def apart_from(these: Directions, those: Directions, radius: float) -> NDArray[np.bool_]:
    """Which of `these` are further than `radius` from all of `those` in their event."""
    one, _, distance = pairs(these, those)
    return np.asarray(np.bincount(one[distance <= radius], minlength=len(these.event)) == 0)


def matches(these: Directions, those: Directions, radius: float) -> tuple[Indices, Indices]:
    """The pairs that are within `radius`, the closest last."""
    one, other, distance = pairs(these, those)
    close = np.flatnonzero(distance < radius)
    close = close[np.argsort(-distance[close], kind="stable")]
    return one[close], other[close]


def nearest(these: Directions, those: Directions, radius: float) -> Indices:
    """For each of `these`, the position of the nearest of `those` within `radius`, or `NONE`."""
    found = np.full(len(these.event), NONE)
    one, other = matches(these, those, radius)
    found[one] = other
    return found
