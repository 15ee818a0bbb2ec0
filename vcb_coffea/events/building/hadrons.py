"""The B and D hadrons that give jets their flavour."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.events.building.decays import BOTTOM, CHARM
from vcb_coffea.events.building.objects import NONE, Objects, nearest, pairs
from vcb_coffea.events.building.raw import GeneratorRecord
from vcb_coffea.events.schema import FAR
from vcb_coffea.lists import Indices

MIN_PT = 5.0
"""A softer hadron labels no jet."""
_MIN_FOLLOWED_PT = 2.0
# From a B through quarks and excited states to a D takes up to seven steps.
_MOST_GENERATIONS = 12
_PREFIXES = {BOTTOM: "b", CHARM: "c"}


def open_flavour(pid: NDArray[Any]) -> Indices:
    """5 or 4 for a hadron with open bottom or charm, and 0 for any other particle."""
    code = np.abs(pid)
    first, second, third = (code // power % 10 for power in (1000, 100, 10))
    heaviest = np.maximum(first, second)
    # A last quark of 0 marks a diquark.
    is_open = (code < 1_000_000) & (third > 0) & ~((first == 0) & (second == third))
    return np.where(is_open & np.isin(heaviest, (BOTTOM, CHARM)), heaviest, 0)


def weak_hadrons(record: GeneratorRecord) -> Objects:
    """B hadrons that decay weakly, and such D hadrons that no B gave, with their `flavour`."""
    pid, mothers = record.read("pid"), record.read("mother")
    rows = np.flatnonzero(np.abs(pid.values) > 400)
    flavour = np.zeros(len(pid.values), np.int8)
    flavour[rows] = open_flavour(pid.values[rows])
    rows = np.flatnonzero(flavour)
    event = np.searchsorted(pid.starts, rows, side="right") - 1
    start = pid.starts[event]

    def mother_of(particles: Indices) -> Indices:
        link = mothers.at(event, np.maximum(particles - start, 0))
        known = (particles != NONE) & (link >= 0) & (link < pid.counts[event])
        return np.where(known, start + link, NONE)

    ancestor = mother_of(rows)
    excited = ancestor[(ancestor != NONE) & (flavour[ancestor] == flavour[rows])]
    wanted = ~np.isin(rows, excited)
    for _ in range(_MOST_GENERATIONS):
        wanted &= ~((flavour[rows] == CHARM) & (ancestor != NONE) & (flavour[ancestor] == BOTTOM))
        ancestor = mother_of(ancestor)
    rows, event, index = rows[wanted], event[wanted], (rows - start)[wanted]
    pt, eta, phi = (
        record.read(leaf).at(event, index).astype(np.float64) for leaf in ("pt", "eta", "phi")
    )
    found = Objects("hadrons", event, index, pt, eta, phi, 0 * pt, {"flavour": flavour[rows]})
    return found[pt > _MIN_FOLLOWED_PT]


def hadron_content(jets: Objects, hadrons: Objects, radius: float) -> dict[str, NDArray[Any]]:
    """`HADRON_FIELDS` and `hadron_flavour`. Each hadron goes to its nearest jet within `radius`."""
    columns: dict[str, NDArray[Any]] = {}
    for flavour, prefix in _PREFIXES.items():
        chosen = hadrons[(hadrons.more["flavour"] == flavour) & (hadrons.pt > MIN_PT)]
        owner = nearest(chosen, jets, radius)
        inside = owner != NONE
        columns[f"n_{prefix}_hadrons"] = np.bincount(owner[inside], minlength=len(jets))
        columns[f"{prefix}_hadron_pt"] = np.bincount(owner[inside], chosen.pt[inside], len(jets))
        jet, hadron, distance = pairs(jets, chosen)
        others = owner[hadron] != jet
        columns[f"other_{prefix}_dr"] = closest = np.full(len(jets), FAR)
        np.minimum.at(closest, jet[others], distance[others])
    has = [columns[f"n_{prefix}_hadrons"] > 0 for prefix in _PREFIXES.values()]
    return columns | {"hadron_flavour": np.select(has, list(_PREFIXES))}


def stand_ins(jets: Objects, flavour: NDArray[Any]) -> Objects:
    """For a record without hadrons: one along each b or c jet, with a typical share of its pT."""
    heavy = jets.with_columns(flavour=flavour)[flavour != 0]
    pt = np.maximum(0.7 * heavy.pt, 2 * MIN_PT)
    columns = (heavy.event, heavy.index, pt, heavy.eta, heavy.phi, 0 * pt)
    return Objects("hadrons", *columns, {"flavour": heavy.more["flavour"]})


def from_decays(hadrons: Objects, quarks: Objects, radius: float) -> NDArray[np.bool_]:
    """Which hadrons are taken when each decay quark takes the nearest free one of its `flavour`."""
    quark, hadron, distance = pairs(quarks, hadrons)
    alike = (quarks.more["flavour"][quark] == hadrons.more["flavour"][hadron]) & (distance < radius)
    order = np.flatnonzero(alike)[np.argsort(distance[alike], kind="stable")]
    quark, hadron, taken = quark[order], hadron[order], np.zeros(len(hadrons), bool)
    while len(quark):
        of_quarks, of_hadrons = (np.unique(side, return_index=True)[1] for side in (quark, hadron))
        best = np.intersect1d(of_quarks, of_hadrons)
        taken[hadron[best]] = True
        free = ~taken[hadron] & ~np.isin(quark, quark[best])
        quark, hadron = quark[free], hadron[free]
    return taken
