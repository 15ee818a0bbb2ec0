"""What all jobs of one slice share."""

from dataclasses import dataclass
from typing import Self

from vcb_coffea.events.simulated import Description
from vcb_coffea.simulation import cards
from vcb_coffea.simulation.lhe import Survey
from vcb_coffea.simulation.manifest import Manifest
from vcb_coffea.simulation.settings import Slice


@dataclass(frozen=True)
class Order:
    slice: Slice
    energy: float
    unfiltered_cross_section: float | None
    lhe_scale: float
    lhe_weights: tuple[str, ...]
    matching: tuple[str, ...]

    @classmethod
    def of(cls, record: Manifest, survey: Survey | None, matching: list[str]) -> Self:
        return cls(
            record.slice,
            survey.energy if survey else record.slice.energy,
            record.unfiltered_cross_section,
            record.lhe_scale,
            survey.weights if survey else (),
            tuple(matching),
        )

    def description(self, span: range, seed: int) -> Description:
        """What a job's file says about itself."""
        piece = self.slice
        shower = cards.shower_variations(piece)
        return Description(
            **piece.model_dump(include=set(Description.model_fields) - {"energy"}),
            settings=piece.digest(),
            source=piece.lhe.sha256 if piece.lhe else None,
            energy=self.energy,
            large_r_min_pt=None if piece.card else cards.LARGE_R_MIN_PT,
            unfiltered_cross_section=self.unfiltered_cross_section,
            lhe_scale=self.lhe_scale,
            variations=(*shower, *(f"lhe_{name.strip()}" for name in self.lhe_weights)),
            shower_weights_are_sound=True,
            first=span.start,
            size=len(span),
            job_seed=seed,
        )
