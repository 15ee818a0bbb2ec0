"""The analysis's cuts on tagged events, which hold more than that by their margins."""

from collections.abc import Sequence
from typing import Any

import awkward as ak
import numpy as np

from vcb_coffea.config.selection import JetCuts, Selection, WCandidateCuts
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.building.objects import delta_phi
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.lists import offsets_of


def _passing(jets: ak.Array, lepton: ak.Array, cuts: JetCuts | WCandidateCuts) -> ak.Array:
    counts = flat(ak.num(jets))
    event = np.repeat(np.arange(len(counts)), counts)
    pt, eta, phi = (flat(jets[name], np.float64) for name in ("pt", "eta", "phi"))
    lepton_eta, lepton_phi = (flat(lepton[name], np.float64)[event] for name in ("eta", "phi"))
    distance = np.hypot(eta - lepton_eta, delta_phi(phi, lepton_phi))
    good = (pt >= cuts.min_pt) & (np.abs(eta) < cuts.max_abs_eta) & (distance > cuts.min_lepton_dr)
    # A shift may have changed the order.
    chosen = np.flatnonzero(good)[np.lexsort((-pt[good], event[good]))]
    passing = ak.to_packed(ak.flatten(jets)[chosen])
    return ak.unflatten(passing, np.bincount(event[good], minlength=len(counts)))


def _with_fields(events: ak.Array, **fields: Any) -> ak.Array:
    for name, values in fields.items():
        events = ak.with_field(events, values, name)
    return events


def select_objects(events: ak.Array, selection: Selection) -> ak.Array:
    """Leave the jets that pass the cuts, and set `w_candidate` and `has_fatjet`. No row goes."""
    cuts = selection.w_candidate
    large_jets = _passing(events.large_jets, events.lepton, cuts)
    counts, every = flat(ak.num(large_jets)), ak.flatten(large_jets)
    leading = np.where(counts > 0, offsets_of(counts)[:-1], -1)
    msd = np.append(flat(every.msd), np.float32(-1))[leading]
    slot = np.where((msd > cuts.min_msd) & (msd < cuts.max_msd), leading, -1)
    # Some sources say only that there is a large-R jet.
    not_stored = flat(events.has_fatjet) & (flat(ak.num(events.large_jets)) == 0)
    candidates = ak.contents.IndexedOptionArray.simplified(ak.index.Index64(slot), every.layout)
    return _with_fields(
        events,
        jets=_passing(events.jets, events.lepton, selection.jet),
        large_jets=large_jets,
        has_fatjet=(counts > 0) | not_stored,
        w_candidate=ak.to_packed(ak.Array(candidates, behavior=events.behavior)),
    )


def with_candidate(events: ak.Array, selected: ak.Array) -> ak.Array:
    """Events with their margins, and with the `w_candidate` and `has_fatjet` of `selected`."""
    return _with_fields(events, has_fatjet=selected.has_fatjet, w_candidate=selected.w_candidate)


def select_events(events: ak.Array, selection: Selection, channels: Sequence[str]) -> ak.Array:
    """The events of some topologies, with their objects selected."""
    events = select_objects(events, selection)
    passes = [TOPOLOGIES[name].passes(events, selection) for name in channels]
    return events[np.logical_or.reduce(passes)]
