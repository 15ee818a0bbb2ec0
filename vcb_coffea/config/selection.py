"""The cuts on leptons and jets, and how far beyond them tagged events reach."""

from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PositiveFloat,
    model_validator,
)

from vcb_coffea.config.base import OneOrMany, Section, Typed


def _in_gev(value: float) -> float:
    if value > 7000:
        raise ValueError(f"{value:g} GeV is more than a beam's energy; is it in MeV?")
    if 0 < value < 1:
        raise ValueError(f"{value:g} GeV is below any threshold; is it in TeV?")
    return value


GeV = Annotated[NonNegativeFloat, AfterValidator(_in_gev)]


def _as_a_set(branches: tuple[str, ...]) -> tuple[str, ...]:
    """Their order must not tag the events again."""
    return tuple(sorted(set(branches)))


def _without_dots(branch: str) -> str:
    """`Vertex.Z` is another spelling of `Vertex_Z`."""
    return branch.replace(".", "_")


Branch = Annotated[
    str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_.]*$"), Typed, AfterValidator(_without_dots)
]
Kept = Annotated[
    tuple[Branch, ...],
    Field(max_length=1000),
    OneOrMany,
    BeforeValidator(lambda names: () if names is None else names),
    AfterValidator(_as_a_set),
]


def _fewest_and_most(counts: tuple[int, ...]) -> tuple[int, ...]:
    if len(counts) not in (1, 2) or counts[0] > counts[-1]:
        raise ValueError("give one number, or the fewest and the most, as in [1, 2]")
    return counts[0], counts[-1]


# Dumped as a list, so that it equals what was stored as JSON.
LeptonRange = Annotated[
    tuple[Annotated[int, Field(ge=0, le=100)], ...],
    OneOrMany,
    AfterValidator(_fewest_and_most),
    PlainSerializer(list),
]


class MuonCuts(Section):
    min_pt: GeV = 24.0
    """Muons have pT above this, in GeV."""
    max_abs_eta: PositiveFloat = 2.4
    """Muons have abs(η) below this."""
    max_isolation: PositiveFloat | None = 0.15
    """Muons have a relative isolation below this. With `null` they need none."""


class ElectronCuts(Section):
    min_pt: GeV = 32.0
    """Electrons have pT above this, in GeV."""
    max_abs_eta: PositiveFloat = 2.5
    """Electrons have abs(η) below this."""
    max_isolation: PositiveFloat | None = 0.10
    """Electrons have a relative isolation below this. With `null` they need none."""


class JetCuts(Section):
    min_pt: GeV = 25.0
    """Small-R jets have at least this pT, in GeV."""
    max_abs_eta: PositiveFloat = 2.5
    """Small-R jets have abs(η) below this."""
    min_lepton_dr: NonNegativeFloat = 0.4
    """Small-R jets are further than this ΔR from the trigger lepton, and in resolved events from
    every lepton."""


class WCandidateCuts(Section):
    min_pt: GeV = 200.0
    """Large-R jets have at least this pT, in GeV. The leading one is the W candidate."""
    max_abs_eta: PositiveFloat = 2.5
    """Large-R jets have abs(η) below this."""
    min_lepton_dr: NonNegativeFloat = 0.8
    """Large-R jets are further than this ΔR from the trigger lepton."""
    min_msd: GeV = 60.0
    """Lower edge of the soft-drop mass window, in GeV."""
    max_msd: GeV = 110.0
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
    n_leptons: LeptonRange = (1, 1)
    """The fewest and the most leptons of the resolved events, such as `[1, 2]`."""
    resolved_min_jets: NonNegativeInt = 4
    """The fewest small-R jets of the resolved events."""


class Margins(Section):
    """How far beyond the cuts tagged events are kept. Within this, a cut can move and a shift
    can carry events in, with no second tagging. A margin widens by itself to hold a looser cut."""

    jet_pt: GeV = 20.0
    """Small-R jets are kept from this pT, in GeV."""
    large_r_pt: GeV = 180.0
    """Large-R jets are kept from this pT, in GeV."""
    min_msd: GeV = 50.0
    """Large-R jets get a D_bc from this soft-drop mass, in GeV."""
    max_msd: GeV = 130.0
    """Large-R jets get a D_bc up to this soft-drop mass, in GeV."""

    @classmethod
    def at(cls, selection: Selection) -> Self:
        """Margins of no width."""
        cuts = selection.w_candidate
        return cls(
            jet_pt=selection.jet.min_pt,
            large_r_pt=cuts.min_pt,
            min_msd=cuts.min_msd,
            max_msd=cuts.max_msd,
        )

    def holding(self, selection: Selection) -> "Margins":
        """These margins, but a tenth beyond any cut that they do not hold."""
        cuts = Margins.at(selection)
        lower = {
            name: 0.9 * cut
            for name in ("jet_pt", "large_r_pt", "min_msd")
            if (cut := getattr(cuts, name)) < getattr(self, name)
        }
        upper = {"max_msd": 1.1 * cuts.max_msd} if cuts.max_msd > self.max_msd else {}
        return self.model_copy(update=lower | upper)
