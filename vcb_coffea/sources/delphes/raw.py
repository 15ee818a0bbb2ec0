"""Delphes' collections as raw events."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.events.building.decays import BOTTOM, CHARM
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.building.raw import (
    GeneratorRecord,
    Place,
    RawEvents,
    RecordLeaf,
    StoredBranches,
)
from vcb_coffea.events.simulated import JobRecord, inflated_weights
from vcb_coffea.lists import Lists
from vcb_coffea.sources.delphes.branches import LARGE_R, SMALL_R, SOFT_DROP
from vcb_coffea.sources.delphes.leaves import Leaves

# JetClass-II's card, which files that do not say otherwise are taken to have.
_USUAL_LARGE_R_MIN_PT = 200.0
_PROTON = 2212
_ONE_FOR_EACH_EVENT = (
    "Event",
    "EventLHEF",
    "MissingET",
    "GenMissingET",
    "PuppiMissingET",
    "ScalarHT",
)
_RECORD: dict[RecordLeaf, str] = {
    "pid": "PID",
    "first_daughter": "D1",
    "last_daughter": "D2",
    "mother": "M1",
    "pt": "PT",
    "eta": "Eta",
    "phi": "Phi",
}


def place_of(leaves: Leaves) -> Place:
    return Place(leaves.url, leaves.first_entry)


def _checked(leaves: Leaves, name: str) -> Lists:
    place = place_of(leaves)
    check = place.checked_pt if name.endswith((".PT", ".MET")) else place.checked
    return check(name, leaves.read(name))


def read_objects(leaves: Leaves, collection: str, **more: str) -> Objects:
    """Every member of a collection, with the leaves that `more` names as further columns."""
    event, index = leaves.read(f"{collection}.PT").places()

    def column(name: str) -> NDArray[Any]:
        return _checked(leaves, f"{collection}.{name}").at(event, index)

    pt, eta, phi = (column(name).astype(np.float64) for name in ("PT", "Eta", "Phi"))
    # Delphes stores no mass for leptons.
    mass = column("Mass").astype(np.float64) if f"{collection}.Mass" in leaves.names else 0 * pt
    columns = {name: column(leaf) for name, leaf in more.items()}
    return Objects(collection, event, index, pt, eta, phi, mass, columns)


def read_large_jets(leaves: Leaves, collection: str = LARGE_R) -> Objects:
    """With their soft-drop mass as `msd`."""
    jets = read_objects(leaves, collection)
    px, py, pz, energy = leaves.soft_drop(collection, jets.event, jets.index).T
    squared = energy**2 - (px**2 + py**2 + pz**2)
    problem = f"{collection}.{SOFT_DROP} is not finite"
    place_of(leaves).require(np.isfinite(squared), jets.event, problem)
    return jets.with_columns(msd=(np.sign(squared) * np.sqrt(abs(squared))).astype(np.float32))


def read_small_jets(leaves: Leaves) -> Objects:
    """With `flavour`: 5, 4 or 0, by partons."""
    jets = read_objects(leaves, SMALL_R, flavour="Flavor")
    flavour = np.abs(jets.more["flavour"].astype(np.int64))
    return jets.with_columns(flavour=np.where(np.isin(flavour, (BOTTOM, CHARM)), flavour, 0))


def generator_record(leaves: Leaves) -> GeneratorRecord:
    @cache
    def read(leaf: RecordLeaf) -> Lists:
        return _checked(leaves, f"Particle.{_RECORD[leaf]}")

    # A full record has the beams, and so has one that `vcb simulate` pruned and left hadrons in.
    pid = read("pid")
    beams = np.flatnonzero((pid.values == _PROTON) & (read("pt").values == 0))
    with_beams = np.unique(np.searchsorted(pid.starts, beams, side="right"))
    return GeneratorRecord(read, "Particle.M1" in leaves.names and len(with_beams) == len(leaves))


def _single(leaves: Leaves, name: str) -> NDArray[Any]:
    lists = _checked(leaves, name)
    problem = f"{name} does not have one value"
    place_of(leaves).require(lists.counts == 1, np.arange(len(leaves)), problem)
    return lists.flat()


def _missing_pt(leaves: Leaves) -> dict[str, NDArray[Any]]:
    return {
        "pt": _single(leaves, "PuppiMissingET.MET"),
        "phi": _single(leaves, "PuppiMissingET.Phi"),
    }


def _leptons(leaves: Leaves, collection: str) -> Objects:
    charge = {"charge": "Charge"} if f"{collection}.Charge" in leaves.names else {}
    return read_objects(leaves, collection, isolation="IsolationVar", **charge)


def _stored_branches(leaves: Leaves) -> StoredBranches:
    """`Vertex_Z` is the leaf `Vertex.Z`, and `Vertex_size` the number of vertices."""
    by_name = {leaf.replace(".", "_"): leaf for leaf in leaves.names}
    # Any leaf tells how many members its collection has, and the first is a plain number.
    sizes = {f"{leaf.partition('.')[0]}_size": leaf for leaf in reversed(list(leaves.names))}

    def read(name: str) -> Lists | NDArray[Any]:
        if name in sizes:
            return leaves.read(sizes[name]).counts
        is_single = name.partition("_")[0] in _ONE_FOR_EACH_EVENT
        return _single(leaves, by_name[name]) if is_single else leaves.read(by_name[name])

    return StoredBranches(by_name | sizes, read)


def _weight_columns(leaves: Leaves, name: str) -> NDArray[np.float64]:
    """Weights × events, or no weights unless every event has as many."""
    if name in leaves.names and len(counts := np.unique(leaves.read(name).counts)) == 1:
        return _checked(leaves, name).flat().reshape(len(leaves), counts[0]).T.astype(np.float64)
    return np.zeros((0, len(leaves)))


def _variations(leaves: Leaves, jobs: Sequence[JobRecord]) -> dict[str, NDArray[Any]]:
    def ratio(varied: NDArray[Any], nominal: NDArray[Any]) -> NDArray[Any]:
        found: NDArray[Any] = np.divide(varied, nominal, np.ones(len(varied)), where=nominal != 0)
        return found

    # Delphes stores no names. Its first weight is the nominal one.
    weights, named = (
        _weight_columns(leaves, "Weight.Weight"),
        {job.sample.variations for job in jobs},
    )
    names: Sequence[str] = named.pop() if len(named) == 1 else ()
    if len(names) != len(weights) - 1:
        names = [f"weight_{index}" for index in range(1, len(weights))]
    found = {name: ratio(row, weights[0]) for name, row in zip(names, weights[1:], strict=True)}
    for name in names[: inflated_weights(jobs, leaves.url)]:
        found[name] = ratio(found[name], weights[0])
    for nominal in _weight_columns(leaves, "EventLHEF.Weight")[:1]:
        rows = enumerate(_weight_columns(leaves, "WeightLHEF.Weight"))
        found |= {f"lhe_{index}": ratio(row, nominal) for index, row in rows}
    return found


def large_r_threshold(pt: NDArray[Any]) -> float:
    """Where a card starts to store large-R jets, judged from some of them."""
    return float(pt.min(initial=_USUAL_LARGE_R_MIN_PT) // 5 * 5)


def read_events(
    leaves: Leaves, jobs: Sequence[JobRecord] = (), large_r_min_pt: float | None = None
) -> RawEvents:
    """`jobs` are those that made the file, and `large_r_min_pt` is the card's, if known."""
    has_large_jets = f"{LARGE_R}.PT" in leaves.names
    large_jets = read_large_jets(leaves) if has_large_jets else Objects.none("msd")
    has_generator_jets = "GenJet.PT" in leaves.names
    has_large_generator_jets = f"GenJetAK8.{SOFT_DROP}" in leaves.names
    return RawEvents(
        place=place_of(leaves),
        weight=_single(leaves, "Event.Weight"),
        variations=_variations(leaves, jobs),
        met=_missing_pt(leaves) if "PuppiMissingET.MET" in leaves.names else None,
        muons=_leptons(leaves, "Muon"),
        electrons=_leptons(leaves, "Electron"),
        jets=read_small_jets(leaves),
        large_jets=large_jets,
        large_r_min_pt=large_r_min_pt or large_r_threshold(large_jets.pt),
        record=generator_record(leaves) if "Particle.PID" in leaves.names else None,
        lacks=() if has_large_jets else ("large_r_jets",),
        channels=("boosted", "resolved") if has_large_jets else ("resolved",),
        numbers={"event": _single(leaves, "Event.Number")}
        if "Event.Number" in leaves.names
        else {},
        branches=_stored_branches(leaves),
        generator_jets=read_objects(leaves, "GenJet") if has_generator_jets else None,
        generator_large_jets=(
            read_large_jets(leaves, "GenJetAK8") if has_large_generator_jets else None
        ),
    )
