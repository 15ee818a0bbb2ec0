"""The user's own systematic uncertainties."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, PositiveFloat, model_validator

from vcb_coffea.config.base import Section
from vcb_coffea.config.samples import Name, one_or_many

Variable = Literal["lepton_pt", "met", "n_jets", "leading_jet_pt", "ht", "w_candidate_pt"]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Factors = Annotated[tuple[PositiveFloat, ...], BeforeValidator(_listed)]


class Systematic(Section):
    """A factor on event weights: one number for a normalisation, or one for each bin."""

    samples: Annotated[tuple[Name, ...], BeforeValidator(one_or_many)] = ()
    """The samples that it acts on; all simulated ones by default. Name a process's signal sample
    too, if that should move with it."""
    up: Factors
    """The factor at +1σ, such as 1.05."""
    down: Factors | None = None
    """The factor at −1σ. By default the effect on each yield is log-normal."""
    variable: Variable | None = None
    """What the factor depends on. A missing object counts as 0."""
    boundaries: tuple[float, ...] = ()
    """Where each bin of `variable` ends and the next starts: one fewer than the factors."""

    @model_validator(mode="after")
    def _has_a_factor_for_each_bin(self) -> Self:
        if (self.variable is None) != (not self.boundaries):
            raise ValueError("variable and boundaries go together")
        if any(low >= high for low, high in pairwise(self.boundaries)):
            raise ValueError("boundaries must rise")
        bins = len(self.boundaries) + 1
        if len(self.up) != bins or (self.down is not None and len(self.down) != bins):
            raise ValueError(f"up and down need {bins} factor(s), one more than the boundaries")
        return self
