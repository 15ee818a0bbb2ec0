"""The cuts made before tagging. Changing one means tagging again."""

from typing import Self

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from vcb_coffea.config.base import Section


class MuonCuts(Section):
    min_pt: NonNegativeFloat = 24.0
    """Muons have pT above this, in GeV."""
    max_abs_eta: PositiveFloat = 2.4
    """Muons have abs(η) below this."""
    max_isolation: PositiveFloat = 0.15
    """Muons have a relative isolation below this."""


class ElectronCuts(Section):
    min_pt: NonNegativeFloat = 32.0
    """Electrons have pT above this, in GeV."""
    max_abs_eta: PositiveFloat = 2.5
    """Electrons have abs(η) below this."""
    max_isolation: PositiveFloat = 0.10
    """Electrons have a relative isolation below this."""


class JetCuts(Section):
    min_pt: NonNegativeFloat = 25.0
    """Small-R jets have at least this pT, in GeV."""
    max_abs_eta: PositiveFloat = 2.5
    """Small-R jets have abs(η) below this."""
    min_lepton_dr: NonNegativeFloat = 0.4
    """Small-R jets are further than this ΔR from the trigger lepton."""


class WCandidateCuts(Section):
    min_pt: NonNegativeFloat = 200.0
    """Large-R jets have at least this pT, in GeV. The leading one is the W candidate."""
    max_abs_eta: PositiveFloat = 2.5
    """Large-R jets have abs(η) below this."""
    min_lepton_dr: NonNegativeFloat = 0.8
    """Large-R jets are further than this ΔR from the trigger lepton."""
    min_msd: NonNegativeFloat = 60.0
    """Lower edge of the soft-drop mass window, in GeV."""
    max_msd: PositiveFloat = 110.0
    """Upper edge of the soft-drop mass window, in GeV."""
    truth_match_dr: PositiveFloat = 0.8
    """A generator quark within this ΔR is matched to the W candidate."""

    @model_validator(mode="after")
    def _window_is_open(self) -> Self:
        if self.min_msd >= self.max_msd:
            raise ValueError("min_msd must be below max_msd")
        return self


class Selection(Section):
    muon: MuonCuts = MuonCuts()
    electron: ElectronCuts = ElectronCuts()
    jet: JetCuts = JetCuts()
    w_candidate: WCandidateCuts = WCandidateCuts()
    resolved_min_jets: PositiveInt = 4
    """The resolved channel takes events with one lepton and at least this many small-R jets."""
