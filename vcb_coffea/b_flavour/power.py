"""Calibrated mistag and tagging power.

A tag is a number from -1 to 1: its sign is the decision (positive for a B, 0 for none) and its
size is the dilution 1 - 2ω that the tagger claims.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
RESAMPLINGS = 400


class Estimate(NamedTuple):
    value: float
    error: float


def _rightness(tags: Floats, is_anti: Flags) -> Floats:
    """1 for a right decision, -1 for a wrong one, 0 for none."""
    return np.sign(tags) * np.where(is_anti, -1.0, 1.0)


@dataclass(frozen=True)
class Calibration:
    """The true dilution as a straight line in the claimed one."""

    offset: float
    slope: float

    @classmethod
    def fit(cls, tags: Floats, is_anti: Flags) -> Self:
        tagged = tags != 0
        design = np.stack([np.ones(tagged.sum()), np.abs(tags[tagged])], axis=1)
        offset, slope = np.linalg.lstsq(design, _rightness(tags, is_anti)[tagged], rcond=None)[0]
        return cls(float(offset), float(slope))

    def __call__(self, tags: Floats) -> Floats:
        """A tag whose mistag would be one half or more becomes no tag."""
        calibrated: Floats = np.sign(tags) * np.clip(self.offset + self.slope * np.abs(tags), 0, 1)
        return calibrated


@dataclass(frozen=True)
class Performance:
    efficiency: Estimate
    mistag: Estimate
    """The ω for which the power is ε(1 - 2ω)²."""
    power: Estimate
    claimed_power: Estimate
    """The mean squared dilution. It equals `power` if the calibration holds."""


def _figures(tags: Floats, is_anti: Flags) -> Floats:
    # The power that a fit weighted by these dilutions really has, so a poor calibration lowers it.
    efficiency, claimed = np.mean(tags != 0), np.mean(tags**2)
    if not claimed:
        return np.array([0.0, 0.5, 0.0, 0.0])
    power = np.maximum(np.mean(np.abs(tags) * _rightness(tags, is_anti)), 0) ** 2 / claimed
    return np.array([efficiency, (1 - np.sqrt(power / efficiency)) / 2, power, claimed])


def compare(
    tags: Floats, baseline: Floats, is_anti: Flags
) -> tuple[Performance, Performance, Estimate]:
    """Both taggers and the first's gain in power, with errors from resampling the events."""

    def both(rows: NDArray[np.int64]) -> Floats:
        first, second = (_figures(each[rows], is_anti[rows]) for each in (tags, baseline))
        return np.array([*first, *second, first[2] - second[2]])

    random, size = np.random.default_rng(0), len(tags)
    errors = np.std([both(random.integers(size, size=size)) for _ in range(RESAMPLINGS)], axis=0)
    found = [
        Estimate(*map(float, pair)) for pair in zip(both(np.arange(size)), errors, strict=True)
    ]
    return Performance(*found[:4]), Performance(*found[4:8]), found[8]
