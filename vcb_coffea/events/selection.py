"""The analysis's cuts on tagged events, which hold more than that by their margins."""

from collections.abc import Sequence
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.selection import JetCuts, Selection, WCandidateCuts
from vcb_coffea.events.arrays import flat, with_fields
from vcb_coffea.events.building.objects import Objects, apart_from
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.lists import offsets_of


def _directions(objects: ak.Array, counts: NDArray[Any]) -> Objects:
    event = np.repeat(np.arange(len(counts)), counts)
    pt, eta, phi = (flat(objects[name], np.float64) for name in ("pt", "eta", "phi"))
    return Objects("", event, event, pt, eta, phi, 0 * pt)


def _passing(jets: ak.Array, leptons: Objects, cuts: JetCuts | WCandidateCuts) -> ak.Array:
    counts = flat(ak.num(jets))
    located = _directions(jets, counts)
    event, pt = located.event, located.pt
    good = (pt >= cuts.min_pt) & (np.abs(located.eta) < cuts.max_abs_eta)
    good &= apart_from(located, leptons, cuts.min_lepton_dr)
    # A shift may have changed the order.
    chosen = np.flatnonzero(good)[np.lexsort((-pt[good], event[good]))]
    passing = ak.to_packed(ak.flatten(jets)[chosen])
    return ak.unflatten(passing, np.bincount(event[good], minlength=len(counts)))


def select_objects(events: ak.Array, selection: Selection) -> ak.Array:
    """Leave the jets that pass the cuts, and set `w_candidate` and `has_fatjet`. No row goes."""
    cuts = selection.w_candidate
    leptons = trigger = _directions(events.lepton, 1 - flat(ak.is_none(events.lepton)))
    if selection.n_leptons[1] > 1:
        leptons = _directions(events.leptons, flat(ak.num(events.leptons)))
    large_jets = _passing(events.large_jets, trigger, cuts)
    counts, every = flat(ak.num(large_jets)), ak.flatten(large_jets)
    leading = np.where(counts > 0, offsets_of(counts)[:-1], -1)
    msd = np.append(flat(every.msd), np.float32(-1))[leading]
    slot = np.where((msd > cuts.min_msd) & (msd < cuts.max_msd), leading, -1)
    # Some sources say only that there is a large-R jet.
    not_stored = flat(events.has_fatjet) & (flat(ak.num(events.large_jets)) == 0)
    candidates = ak.contents.IndexedOptionArray.simplified(ak.index.Index64(slot), every.layout)
    return with_fields(
        events,
        jets=_passing(events.jets, leptons, selection.jet),
        large_jets=large_jets,
        has_fatjet=(counts > 0) | not_stored,
        w_candidate=ak.to_packed(ak.Array(candidates, behavior=events.behavior)),
    )


def with_candidate(events: ak.Array, selected: ak.Array) -> ak.Array:
    """Events with their margins, and with the `w_candidate` and `has_fatjet` of `selected`."""
    return with_fields(events, has_fatjet=selected.has_fatjet, w_candidate=selected.w_candidate)


def select_events(events: ak.Array, selection: Selection, channels: Sequence[str]) -> ak.Array:
    """The events of some topologies, with their objects selected."""
    events = select_objects(events, selection)
    passes = [TOPOLOGIES[name].passes(events, selection) for name in channels]
    return events[np.logical_or.reduce(passes)]
