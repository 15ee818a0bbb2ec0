"""The bins of one channel in one fit, with their expected yields."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from vcb_coffea.statistics.interpolation import Array

PROCESSES = ("signal", "top_bc", "hadronic_w", "no_hadronic_w")
FLAVOUR_TAG = "ftag_"
SIMULATION = "mc_stat_"


@dataclass(frozen=True)
class Bin:
    """A box of (D_bc, classifier score) in a named region of the cabinetry configuration."""

    region: str
    d_bc: tuple[float, float] | None = None
    score: tuple[float, float] | None = None


@dataclass(frozen=True)
class Regions:
    """Yields are for 1/fb, as (process, bin) in the order of `PROCESSES`."""

    channel: str
    bins: tuple[Bin, ...]
    nominal: Array
    variance: Array
    """Simulation variance of each yield, without the efficiency maps' share."""
    signal_variance: float
    """The same for the signal of all bins together."""
    covariance: Array
    """Simulation covariance between the bins' totals, with the efficiency maps' share."""
    variations: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    """The factors by which each systematic's +1 and -1 sigma multiply `nominal`."""

    @property
    def columns(self) -> dict[str, list[int]]:
        """The positions of each region's bins."""
        found: dict[str, list[int]] = {}
        for position, one in enumerate(self.bins):
            found.setdefault(one.region, []).append(position)
        return found

    @property
    def background_events(self) -> Array:
        """Effective simulated events in each bin's background."""
        return effective_events(self.nominal[1:].sum(axis=0), self.variance[1:].sum(axis=0))

    def with_flavour_tag_scaled(self, scale: float) -> Self:
        variations = {
            name: (up**scale, down**scale) if name.startswith(FLAVOUR_TAG) else (up, down)
            for name, (up, down) in self.variations.items()
        }
        return replace(self, variations=variations)


def effective_events(total: Array, variance: Array | float) -> Array:
    """(sum of w)² / sum of w². It is 0 where the sum is not positive, and infinite where exact."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(total > 0, total**2 / variance, 0.0)


def variation_factors(nominal: Array, variance: Array, varied: Array) -> Array:
    """`varied / nominal` for arrays whose first axis is the process.

    Where weights of both signs cancel that ratio is noise, and the whole bin's stands in for it.
    """

    def ratio(top: Array, bottom: Array, usable: Any, otherwise: Array | float) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(usable & (top * bottom > 0), top / bottom, otherwise)

    whole = ratio(varied.sum(axis=0), nominal.sum(axis=0), True, 1.0)
    return ratio(varied, nominal, nominal**2 > 0.99 * variance, whole)
