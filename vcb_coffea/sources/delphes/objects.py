"""Jets and leptons as flat columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import InputError
from vcb_coffea.sources.delphes.leaves import Indices, Leaves
from vcb_coffea.tagging.inputs import flat_indices

SMALL_R = "JetPUPPI"
LARGE_R = "JetPUPPIAK8"

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Objects:
    """Some members of one collection, with a value for each in every column."""

    collection: str
    event: Indices
    index: Indices
    """The position in the event's collection."""
    pt: Floats
    eta: Floats
    phi: Floats
    mass: Floats

    def __len__(self) -> int:
        return len(self.event)

    def __getitem__(self, chosen: NDArray[Any]) -> "Objects":
        """By a mask or by positions."""
        columns = (self.event, self.index, self.pt, self.eta, self.phi, self.mass)
        return Objects(self.collection, *(column[chosen] for column in columns))

    def leaf(self, leaves: Leaves, name: str) -> NDArray[Any]:
        """Another leaf of these objects, such as `Flavor`."""
        return leaves.read(f"{self.collection}.{name}", self.event).at(self.event, self.index)

    def by_falling_pt(self) -> "Objects":
        return self[np.lexsort((-self.pt, self.event))]

    def first_of_each_event(self) -> "Objects":
        return self[np.unique(self.event, return_index=True)[1]]

    def kinematics(self) -> dict[str, Floats]:
        return {"pt": self.pt, "eta": self.eta, "phi": self.phi, "mass": self.mass}

    def soft_drop_mass(self, leaves: Leaves) -> NDArray[np.float32]:
        px, py, pz, energy = leaves.soft_drop(self.collection, self.event, self.index).T
        squared = energy**2 - (px**2 + py**2 + pz**2)
        mass: NDArray[np.float32] = (np.sign(squared) * np.sqrt(abs(squared))).astype(np.float32)
        return mass


def read_objects(leaves: Leaves, collection: str) -> Objects:
    """Every member of a collection. Leptons, for which Delphes stores no mass, get 0."""
    pt = leaves.read(f"{collection}.PT")
    event = np.repeat(np.arange(len(leaves)), pt.counts)
    index = flat_indices(np.zeros_like(pt.counts), pt.counts)

    def column(name: str) -> Floats:
        return leaves.read(f"{collection}.{name}").at(event, index).astype(np.float64)

    mass = column("Mass") if f"{collection}.Mass" in leaves.names else np.zeros(len(event))
    columns = (pt.at(event, index).astype(np.float64), column("Eta"), column("Phi"), mass)
    # A NaN would fail every cut, and the object would vanish unnoticed.
    if not (finite := np.isfinite(columns).all(axis=0)).all():
        entry = leaves.first_entry + event[~finite][0]
        raise InputError(f"{leaves.url}: entry {entry}: a {collection} momentum is not finite")
    return Objects(collection, event, index, *columns)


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
