"""The cuts made before tagging."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.selection import ElectronCuts, JetCuts, MuonCuts, Selection, WCandidateCuts
from vcb_coffea.sources.delphes.leaves import Indices, Leaves
from vcb_coffea.sources.delphes.objects import (
    LARGE_R,
    SMALL_R,
    Floats,
    Objects,
    delta_r,
    read_objects,
)

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Selected:
    """Arrays have a value for each event read. Jets are those of triggered events."""

    n_leptons: Indices
    lepton: dict[str, Floats]
    jets: Objects
    n_jets: Indices
    w_candidates: Objects
    """Of any mass, at most one an event."""
    has_w_candidate: Mask
    msd: NDArray[np.float32]
    in_window: Mask
    one_lepton_four_jets: Mask

    @property
    def trigger(self) -> Mask:
        return self.n_leptons > 0


def _leptons(leaves: Leaves, collection: str, cuts: MuonCuts | ElectronCuts) -> Objects:
    leptons = read_objects(leaves, collection)
    isolated = leptons.leaf(leaves, "IsolationVar").astype(np.float64) < cuts.max_isolation
    return leptons[(leptons.pt > cuts.min_pt) & (abs(leptons.eta) < cuts.max_abs_eta) & isolated]


def select(leaves: Leaves, selection: Selection) -> Selected:
    size = len(leaves)
    electrons = _leptons(leaves, "Electron", selection.electron)
    muons = _leptons(leaves, "Muon", selection.muon)
    n_leptons = np.bincount(np.concatenate([electrons.event, muons.event]), minlength=size)
    lepton = {name: np.zeros(size) for name in muons.kinematics()}
    for flavour in (electrons, muons):  # in this order, a muon takes precedence
        first = flavour.first_of_each_event()
        for name, values in first.kinematics().items():
            lepton[name][first.event] = values

    def selected_jets(collection: str, cuts: JetCuts | WCandidateCuts) -> Objects:
        jets = read_objects(leaves, collection)
        jets = jets[(n_leptons[jets.event] > 0) & (jets.pt >= cuts.min_pt)]
        distance = delta_r(jets, lepton["eta"][jets.event], lepton["phi"][jets.event])
        jets = jets[(abs(jets.eta) < cuts.max_abs_eta) & (distance > cuts.min_lepton_dr)]
        return jets.by_falling_pt()

    jets = selected_jets(SMALL_R, selection.jet)
    n_jets = np.bincount(jets.event, minlength=size)

    cuts = selection.w_candidate
    candidates = selected_jets(LARGE_R, cuts).first_of_each_event()
    has_candidate = np.bincount(candidates.event, minlength=size) > 0
    msd = np.zeros(size, dtype=np.float32)
    msd[candidates.event] = candidates.soft_drop_mass(leaves)
    return Selected(
        n_leptons=n_leptons,
        lepton=lepton,
        jets=jets,
        n_jets=n_jets,
        w_candidates=candidates,
        has_w_candidate=has_candidate,
        msd=msd,
        in_window=has_candidate & (msd > cuts.min_msd) & (msd < cuts.max_msd),
        one_lepton_four_jets=(n_leptons == 1) & (n_jets >= selection.resolved_min_jets),
    )
