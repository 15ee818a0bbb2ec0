"""The cuts made before tagging. They are loose by the margins."""

from dataclasses import dataclass

import numpy as np

from vcb_coffea.config.selection import (
    ElectronCuts,
    JetCuts,
    Margins,
    MuonCuts,
    Selection,
    WCandidateCuts,
)
from vcb_coffea.events.building.objects import Floats, Objects, delta_r
from vcb_coffea.events.building.raw import RawEvents
from vcb_coffea.lists import Indices


@dataclass(frozen=True, eq=False)
class Selected:
    """Arrays have a value for each event read. Jets are those of triggered events."""

    n_leptons: Indices
    lepton: dict[str, Floats]
    jets: Objects
    large_jets: Objects


def _leptons(leptons: Objects, cuts: MuonCuts | ElectronCuts) -> Objects:
    isolated = leptons.more["isolation"].astype(np.float64) < cuts.max_isolation
    return leptons[(leptons.pt > cuts.min_pt) & (abs(leptons.eta) < cuts.max_abs_eta) & isolated]


def select(raw: RawEvents, selection: Selection, margins: Margins) -> Selected:
    electrons = _leptons(raw.electrons, selection.electron)
    muons = _leptons(raw.muons, selection.muon)
    n_leptons = np.bincount(np.concatenate([electrons.event, muons.event]), minlength=len(raw))
    lepton = {name: np.zeros(len(raw)) for name in muons.kinematics()}
    for flavour in (electrons, muons):  # in this order, a muon takes precedence
        first = flavour.first_of_each_event()
        for name, values in first.kinematics().items():
            lepton[name][first.event] = values

    def passing(jets: Objects, cuts: JetCuts | WCandidateCuts, min_pt: float) -> Objects:
        jets = jets[(n_leptons[jets.event] > 0) & (jets.pt >= min_pt)]
        distance = delta_r(jets, lepton["eta"][jets.event], lepton["phi"][jets.event])
        jets = jets[(abs(jets.eta) < cuts.max_abs_eta) & (distance > cuts.min_lepton_dr)]
        return jets.by_falling_pt()

    return Selected(
        n_leptons if raw.n_leptons is None else raw.n_leptons,
        lepton,
        passing(raw.jets, selection.jet, margins.jet_pt),
        passing(raw.large_jets, selection.w_candidate, margins.large_r_pt),
    )
