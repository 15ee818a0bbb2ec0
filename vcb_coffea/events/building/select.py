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
from vcb_coffea.events.building.objects import NONE, Floats, Objects, apart_from
from vcb_coffea.events.building.raw import RawEvents
from vcb_coffea.events.schema import ELECTRON, MUON
from vcb_coffea.lists import Indices


@dataclass(frozen=True, eq=False)
class Selected:
    """Arrays have a value for each event read. Jets are those of events with enough leptons."""

    n_leptons: Indices
    leptons: Objects
    trigger: Indices
    """Which of the `leptons` is the event's first muon, or else its first electron, or `NONE`."""
    jets: Objects
    large_jets: Objects

    @property
    def lepton(self) -> dict[str, Floats]:
        """The kinematics of the trigger lepton, or zeros."""
        kinematics = self.leptons.kinematics()
        return {name: np.append(values, 0)[self.trigger] for name, values in kinematics.items()}


def _leptons(leptons: Objects, cuts: MuonCuts | ElectronCuts, flavour: int) -> Objects:
    isolation = leptons.more.get("isolation", np.full(len(leptons), np.nan)).astype(np.float64)
    good = (leptons.pt > cuts.min_pt) & (abs(leptons.eta) < cuts.max_abs_eta)
    if cuts.max_isolation is not None:
        good &= isolation < cuts.max_isolation
    return leptons.with_columns(flavour=np.full(len(leptons), flavour), isolation=isolation)[good]


def select(raw: RawEvents, selection: Selection, margins: Margins) -> Selected:
    electrons = _leptons(raw.electrons, selection.electron, ELECTRON)
    leptons = _leptons(raw.muons, selection.muon, MUON).joined(electrons).by_falling_pt()
    n_leptons = np.bincount(leptons.event, minlength=len(raw))
    by_precedence = np.lexsort((leptons.index, leptons.more["flavour"] != MUON, leptons.event))
    first = by_precedence[np.unique(leptons.event, return_index=True)[1]]
    trigger = np.full(len(raw), NONE)
    trigger[leptons.event[first]] = first
    has_enough_leptons = n_leptons >= min(selection.n_leptons[0], 1)

    def passing(jets: Objects, cuts: JetCuts | WCandidateCuts, min_pt: float) -> Objects:
        jets = jets[has_enough_leptons[jets.event] & (jets.pt >= min_pt)]
        is_apart = apart_from(jets, leptons[first], cuts.min_lepton_dr)
        return jets[(abs(jets.eta) < cuts.max_abs_eta) & is_apart].by_falling_pt()

    return Selected(
        n_leptons if raw.n_leptons is None else raw.n_leptons,
        leptons,
        trigger,
        passing(raw.jets, selection.jet, margins.jet_pt),
        passing(raw.large_jets, selection.w_candidate, margins.large_r_pt),
    )
