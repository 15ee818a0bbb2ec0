"""Network inputs for chosen jets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.events.building.objects import Objects, delta_phi, energy_of
from vcb_coffea.lists import Indices, lists_of
from vcb_coffea.sources.delphes.branches import CANDIDATES, LARGE_R
from vcb_coffea.sources.delphes.leaves import Leaves
from vcb_coffea.sources.delphes.raw import place_of
from vcb_coffea.sources.delphes.references import resolve_references
from vcb_coffea.tagging.inputs import (
    LARGE_R_SCALE_PT,
    MAX_PARTICLES,
    Constituents,
    Particles,
    build_particles,
)

MAX_ABS_ETA = 5.0
MAX_ABS_PZ = 10_000.0
_LEAVES = ("PT", "Eta", "Phi", "Mass", "PID", "Charge", "D0", "ErrorD0", "DZ", "ErrorDZ")


def jet_particles(
    leaves: Leaves, *jet_sets: Objects, max_particles: int = MAX_PARTICLES
) -> list[Particles]:
    """The inputs for each set of jets. Sets given together share one read of the candidates."""
    events = np.unique(np.concatenate([jets.event for jets in jet_sets]))
    ids = leaves.read(f"{CANDIDATES}.fUniqueID", events)
    places = []
    for jets in jet_sets:
        references = lists_of(jets.index, jets.index)  # none, of a collection that the file lacks
        if jets.collection:
            references = leaves.references(jets.collection, jets.event, jets.index)
        jet = np.repeat(np.arange(len(jets)), references.counts)
        event = jets.event[jet]
        index = resolve_references(references.flat(), event, ids)
        _refuse(leaves, event[index < 0], f"a {jets.collection} constituent is no {CANDIDATES}")
        places.append((jet, event, index))

    tables: list[dict[str, NDArray[Any]]] = [{"jet": jet} for jet, _, _ in places]
    for name in _LEAVES:
        lists = leaves.read(f"{CANDIDATES}.{name}", events)
        for table, (_, event, index) in zip(tables, places, strict=True):
            table[name] = lists.at(event, index)
            if not (finite := np.isfinite(table[name])).all():
                # A candidate with no pT has no direction, and is dropped.
                bad = event[~finite & (table["PT"] != 0)]
                _refuse(leaves, bad, f"{CANDIDATES}.{name} is not finite")

    vertices = place_of(leaves).checked("Vertex.Z", leaves.read("Vertex.Z", events))
    _refuse(leaves, events[vertices.counts[events] == 0], "there is no vertex")
    for table, (_, event, _) in zip(tables, places, strict=True):
        from_vertex = table["DZ"] - vertices.at(event, np.zeros_like(event))
        table["DZ"] = np.where(table["DZ"] == 0, 0, from_vertex)
    return [
        _build(leaves, jets, table, max_particles)
        for jets, table in zip(jet_sets, tables, strict=True)
    ]


def _refuse(leaves: Leaves, events: Indices, fault: str) -> None:
    if len(events):
        raise place_of(leaves).fault(events[0], fault)


def _build(
    leaves: Leaves, jets: Objects, table: dict[str, NDArray[Any]], max_particles: int
) -> Particles:
    # Candidates with no pT have a huge η.
    dropped = (table["PT"] <= 0) | (np.abs(table["Eta"]) > MAX_ABS_ETA)
    pz = table["PT"] * np.sinh(np.where(dropped, 0, table["Eta"]), dtype=np.float64)
    dropped |= np.abs(pz) > MAX_ABS_PZ
    if dropped.any():
        table, pz = {name: column[~dropped] for name, column in table.items()}, pz[~dropped]
    jet, pid = table["jet"], np.abs(table["PID"])
    counts = np.bincount(jet, minlength=len(jets))
    _refuse(leaves, jets.event[counts == 0], f"a {jets.collection} has no usable constituent")

    pt, eta, phi, mass = (table[name].astype(np.float64) for name in ("PT", "Eta", "Phi", "Mass"))
    constituents = Constituents(
        counts=counts,
        px=pt * np.cos(phi),
        py=pt * np.sin(phi),
        pz=pz,
        energy=energy_of(pt, eta, mass),
        delta_eta=(eta - jets.eta[jet]) * np.where(jets.eta > 0, 1, -1)[jet],
        delta_phi=delta_phi(phi, jets.phi[jet]),
        charge=table["Charge"],
        is_photon=pid == 22,
        is_electron=pid == 11,
        is_muon=pid == 13,
        d0=table["D0"],
        d0_error=table["ErrorD0"],
        dz=table["DZ"],
        dz_error=table["ErrorDZ"],
    )
    particles = build_particles(
        constituents,
        jets.pt,
        energy_of(jets.pt, jets.eta, jets.mass),
        scale_to_pt=LARGE_R_SCALE_PT if jets.collection == LARGE_R else None,
        max_particles=max_particles,
    )
    if not (np.isfinite(particles.features).all() and np.isfinite(particles.vectors).all()):
        finite = np.isfinite(np.hstack([particles.features, particles.vectors])).all(axis=1)
        events = np.repeat(jets.event, particles.lengths)
        _refuse(leaves, events[~finite], f"a {CANDIDATES} gives an input that is not finite")
    return particles
