"""What tagged events hold, and where they came from."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from vcb_coffea.config.base import flattened
from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.errors import InputError
from vcb_coffea.events.simulated import JobRecord

Lack = Literal[
    "hadrons",
    "generator_jets",
    "truth",
    "jet_flavours",
    "met",
    "large_r_jets",
    "decay_quarks",
    "large_jets",
]
"""What a source could not give; docs/sources.md explains each. `large_jets` means those of events
whose W candidate is outside the mass window, which format version 1 did not store."""

# Cuts that can be tightened but have no margin, and the sign of a change that tightens them.
_TIGHTER = {
    "jet.max_abs_eta": -1,
    "jet.min_lepton_dr": 1,
    "w_candidate.max_abs_eta": -1,
    "w_candidate.min_lepton_dr": 1,
    "resolved_min_jets": 1,
}
_MARGINS = {
    "jet.min_pt": ("jet_pt", 1),
    "w_candidate.min_pt": ("large_r_pt", 1),
    "w_candidate.min_msd": ("min_msd", 1),
    "w_candidate.max_msd": ("max_msd", -1),
}


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Contents(_Frozen):
    selection: Selection
    """The cuts of `w_candidate`, `has_fatjet` and the cutflow."""
    margins: Margins
    """As far as both the tagging and the source's own thresholds reach."""
    variations: tuple[str, ...] = ()
    """The names of each event's `variations`."""
    lacks: tuple[Lack, ...] = ()
    is_simulated: bool = True
    varied_rates: dict[str, float] = Field(default={}, exclude=True)
    """Of a normalised sample, and never stored: each variation's factor on its cross section."""

    def require_cuts(self, selection: Selection, where: str) -> None:
        """Refuse cuts that need events or objects which were not kept."""
        (fewest, most), made = selection.n_leptons, self.selection.n_leptons
        if fewest < made[0] or most > made[1]:
            raise InputError(
                f"{where}: the analysis needs selection.n_leptons = [{fewest}, {most}], but these "
                f"events were made with {list(made)}. Tag them again with this analysis."
            )
        then = flattened(self.selection.model_dump())
        for key, wanted in flattened(selection.model_dump(exclude={"n_leptons"})).items():
            if key.startswith("w_candidate.") and "large_jets" in self.lacks:
                reach, sign = then[key], 0
            elif key in _MARGINS:
                reach, sign = getattr(self.margins, _MARGINS[key][0]), _MARGINS[key][1]
            else:
                reach, sign = then[key], _TIGHTER.get(key, 0)
            if wanted != reach and not (sign and sign * (wanted - reach) > 0):
                wanted, reach = ("null" if cut is None else f"{cut:g}" for cut in (wanted, reach))
                limit = f"reach only to {reach}" if sign else f"were made with {reach}"
                raise InputError(
                    f"{where}: the analysis needs selection.{key} = {wanted}, but these events "
                    f"{limit}. Change the cut, or tag them again with wider margins from files "
                    "that have what it needs."
                )


def common_contents(parts: Sequence[Contents]) -> Contents:
    """What all of some events have. They must share their selection."""
    reach: dict[str, Any] = {
        name: (max if sign > 0 else min)(getattr(part.margins, name) for part in parts)
        for name, sign in _MARGINS.values()
    }
    return Contents(
        selection=parts[0].selection,
        margins=Margins(**reach),
        variations=tuple(n for n in parts[0].variations if all(n in p.variations for p in parts)),
        lacks=tuple(sorted({lack for part in parts for lack in part.lacks})),
        is_simulated=all(part.is_simulated for part in parts),
    )


class Span(_Frozen):
    """Entries `start` up to `stop` of one file."""

    file: str
    file_id: int
    start: int
    stop: int


class Generated(_Frozen):
    """The events before any skim, as a `Runs` tree has them."""

    events: int | None
    sum_weights: float
    varied_weights: dict[str, float] = {}


class NanoFile(_Frozen):
    """What holds for a whole NanoAOD file, whichever of its entries were read."""

    name: str
    file_id: int
    entries: int
    generated: Generated | None = None
    identification: tuple[str, ...] = ()
    """Which of the branches for `tight` it has."""


class ModelStamp(_Frozen):
    name: str
    origin: str
    sha256: str
    reading: str
    """A digest of how the card turns the network's outputs into scores."""

    @property
    def identity(self) -> tuple[str, str]:
        """All that changes a score. The name does not."""
        return self.sha256, self.reading


class Recipe(_Frozen):
    """How events were tagged."""

    selection: Selection
    margins: Margins | None = None
    models: dict[str, ModelStamp] = {}
    nanoaod: dict[str, Any] = {}
    keep: tuple[str, ...] = ()
    code: str = ""


class Origin(_Frozen):
    source: str
    """The format: delphes, ntuples or nanoaod."""
    entries: tuple[Span, ...]
    recipe: Recipe
    simulation: tuple[JobRecord, ...] = ()
    """The jobs of `vcb simulate` that made those files, whichever of their entries were read."""
    nanoaod: tuple[NanoFile, ...] = ()
