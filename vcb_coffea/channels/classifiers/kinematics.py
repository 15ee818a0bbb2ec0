"""What the assignment network sees: each way of choosing jets for the two sides of an event."""

from dataclasses import dataclass, fields
from functools import cache, reduce
from itertools import combinations, product
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.events.arrays import flat
from vcb_coffea.lists import offsets_of

Values = NDArray[Any]
_W_MASS = 80.4
# Centre and width in GeV, for jets without an energy correction.
_W_PEAK, _TOP_PEAK = (74.0, 16.0), (160.0, 28.0)


@dataclass(frozen=True)
class Kinematics:
    """Events as four-vectors (px, py, pz, E), on the last axis."""

    jets: Values
    """The leading ones, as events × jets, with zeros where there are fewer."""
    n_jets: Values
    """All of them."""
    lepton: Values
    neutrino: Values
    candidate: Values
    """Events × 1, or × 0 if it is not used."""

    def take(self, rows: Values, n_jets: int, dtype: Any) -> "Kinematics":
        jets, *others = (getattr(self, field.name)[rows].astype(dtype) for field in fields(self))
        return Kinematics(jets[:, :n_jets], *others)


def leading(events: ak.Array, values: Values, max_jets: int) -> Values:
    """From values for every jet, those of each event's first, with zeros where it has fewer."""
    counts, place = flat(ak.num(events.jets)), np.arange(max_jets)
    rows = np.where(place < counts[:, None], offsets_of(counts)[:-1, None] + place, -1)
    return np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)])[rows]


def _four_vectors(objects: ak.Array) -> Values:
    pt, eta, phi, mass = (flat(objects[name], np.float64) for name in ("pt", "eta", "phi", "mass"))
    energy = np.hypot(pt * np.cosh(eta), mass)
    return np.column_stack([pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), energy])


def _neutrino(lepton: Values, met: ak.Array) -> Values:
    """With the smaller pz that gives the W its mass, or the real part if none does."""
    pt, phi = flat(met.pt, np.float64), flat(met.phi, np.float64)
    x, y, lepton_pt2 = pt * np.cos(phi), pt * np.sin(phi), lepton[:, 0] ** 2 + lepton[:, 1] ** 2
    a = _W_MASS**2 / 2 + lepton[:, 0] * x + lepton[:, 1] * y
    root = lepton[:, 3] * np.sqrt(np.maximum(a**2 - lepton_pt2 * pt**2, 0))
    z = (a * lepton[:, 2] - np.sign(a * lepton[:, 2]) * root) / lepton_pt2
    return np.column_stack([x, y, z, np.hypot(pt, z)])


def kinematics_of(events: ak.Array, max_jets: int, with_candidate: bool) -> Kinematics:
    lepton, candidate = _four_vectors(events.lepton), np.zeros((len(events), 0, 4))
    if with_candidate:
        candidate = _four_vectors(events.w_candidate)[:, None]
    jets = leading(events, _four_vectors(events.jets), max_jets)
    neutrino = _neutrino(lepton, events.met)
    return Kinematics(jets, flat(ak.num(events.jets)), lepton, neutrino, candidate)


@cache
def choices(n_jets: int, slots: int) -> tuple[Values, Values]:
    """Each choice of jets for the hadronic side, and which jets it leaves for the leptonic b.

    They are choices × slots, and choices × (jets + 1). Jet number `n_jets` means "not found".
    """
    every = product(range(n_jets + 1), repeat=slots)
    chosen = np.array([c for c in every if all(c.count(jet) < 2 for jet in range(n_jets))])
    free = (chosen[:, :, None] != np.arange(n_jets + 1)).all(axis=1)
    free[:, n_jets] = True
    return chosen, free


def _pt(p: Values) -> Values:
    return np.asarray(np.sqrt(p[..., 0] ** 2 + p[..., 1] ** 2))


def _mass(p: Values) -> Values:
    squared = p[..., 3] ** 2 - p[..., 0] ** 2 - p[..., 1] ** 2 - p[..., 2] ** 2
    return np.asarray(np.sqrt(np.maximum(squared, 0)))


def _eta(p: Values) -> Values:
    return np.asarray(np.arcsinh(p[..., 2] / (_pt(p) + 0.1)))


def _mass_features(mass: Values, peak: tuple[float, float]) -> list[Values]:
    return [np.log1p(mass / 20), 1 / (1 + ((mass - peak[0]) / peak[1]) ** 2)]


def _direction_features(p: Values, q: Values) -> list[Values]:
    cosine = (p[..., 0] * q[..., 0] + p[..., 1] * q[..., 1]) / (_pt(p) * _pt(q) + 0.1)
    return [cosine, np.minimum(np.abs(_eta(p) - _eta(q)), 4)]


def own_features(p: Values) -> Values:
    """Of each object, or zeros if it is not there."""
    pt = _pt(p)
    columns = [np.ones_like(pt), np.log1p(pt / 20), np.abs(_eta(p)), 5 * _mass(p) / (pt + 0.1)]
    return np.asarray(np.stack(columns, axis=-1) * (pt > 0)[..., None])


def hadronic_features(events: Kinematics, slots: int) -> Values:
    """Events × choices × features."""
    n_jets = events.jets.shape[1]
    objects = np.concatenate([np.pad(events.jets, ((0, 0), (0, 1), (0, 0))), events.candidate], 1)
    members = list(choices(n_jets, slots)[0].T)
    members += [np.full_like(members[0], n_jets + 1)] * events.candidate.shape[1]

    own, first, second = own_features(objects), objects[:, :, None], objects[:, None]
    peak = _TOP_PEAK if len(members) == 2 else _W_PEAK
    pairs = [*_mass_features(_mass(first + second), peak), *_direction_features(first, second)]
    pair = np.stack(pairs, axis=-1) * (own[:, :, None, :1] * own[:, None, :, :1])
    total = reduce(np.add, (objects[:, member] for member in members))
    boson = (events.lepton + events.neutrino)[:, None]
    whole = [
        *_mass_features(_mass(total), _TOP_PEAK),
        *_direction_features(total, boson),
        np.log1p(_pt(total) / 50),
        np.log1p(_pt(total + boson) / 50),
        np.broadcast_to(events.n_jets[:, None] / 2, total.shape[:2]),
    ]
    return np.concatenate(
        [
            *(own[:, member] for member in members),
            *(pair[:, one, other] for one, other in combinations(members, 2)),
            np.stack(whole, axis=-1),
        ],
        axis=-1,
    )


def leptonic_features(events: Kinematics) -> Values:
    """Events × (jets + 1) × features, for each jet as the leptonic top's b."""
    jets, lepton = np.pad(events.jets, ((0, 0), (0, 1), (0, 0))), events.lepton[:, None]
    own, top = own_features(jets), jets + lepton + events.neutrino[:, None]
    with_lepton = _mass(jets + lepton)
    columns = [
        np.log1p(with_lepton / 20),
        np.tanh((with_lepton - 150) / 20),
        *_mass_features(_mass(top), _TOP_PEAK),
        *_direction_features(jets, lepton),
        np.log1p(_pt(top) / 50),
        np.broadcast_to(events.n_jets[:, None] / 2, with_lepton.shape),
    ]
    return np.concatenate([own, np.stack(columns, axis=-1)], axis=-1)
