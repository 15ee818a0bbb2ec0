"""Taking the simulation's noise out of a variation, where a fit would take it for a constraint.

Each process is smoothed by itself, over all of its bins together. So a thin bin leans on its
neighbours and on the other regions, and a well simulated one keeps its own value.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.histograms.cells import Split, SplitCells, differ
from vcb_coffea.histograms.layout import NOMINAL, Array
from vcb_coffea.statistics.model.model import Model
from vcb_coffea.statistics.model.shapes import kinds_of_shape, smoothed

Mask = NDArray[np.bool_]

#: More bins than this are smoothed in several stretches, which keeps the time linear.
_MOST_BINS = 128
#: The cells that a fit does not use still tell of the effect and its noise, in so many bins.
_OTHER_BINS = 6
#: Combinations of bins with less than this share of one bin's variance are nearly free of noise.
_INDEPENDENT = 0.2
#: Without tuning events, a variation is taken to be as noisy as an independent sample.
_ASSUMED_NOISE = 2.0
_GUESSES = np.linspace(0, 1, 5)


def _relative_changes(nominal: Array, varied: Array) -> tuple[Array, Array]:
    """The odd and even parts of one or two sides' effects, and the yield that they rest on.

    A change is taken relative to the mean of both yields. That is the logarithm of their ratio
    while it is small, and stays within ±2 where either yield is empty.
    """
    base = (np.abs(nominal) + np.abs(varied)) / 2
    changes = np.divide(varied - nominal, base, np.zeros_like(base), where=base > 0)
    changes *= np.where(nominal + varied < 0, -1, 1)
    if len(changes) == 2:
        changes = np.array([changes[0] - changes[1], changes[0] + changes[1]]) / 2
    return changes, base.mean(axis=0)


def _as_factors(parts: Array) -> Array:
    changes = parts if len(parts) == 1 else np.array([parts[1] + parts[0], parts[1] - parts[0]])
    changes = changes.clip(-1.999, 1.999)
    return np.asarray((2 + changes) / (2 - changes))


def _ratio_or_typical(above: Array, below: Array) -> Array:
    is_known = (above > 0) & (below > 0)
    typical = np.median(above[is_known] / below[is_known]) if is_known.any() else 1.0
    return np.asarray(np.divide(above, below, np.full(len(below), typical), where=is_known))


@dataclass(frozen=True)
class _Noise:
    """Of a variation, from how much the tuning and the quoted events disagree about it."""

    event_weights: Array
    """By bin. It is raised where a heavy event has upset a bin."""
    own: float
    """How much more variance each bin has by itself, beside what the nominal yields share."""
    samples: Array
    """For the odd and the even part, independent samples of the noise's size."""
    quiet: int = 0
    """The combinations of bins that gave no such sample."""
    guess: int = 0
    """Which of the guesses at the events' weights fits best."""

    @classmethod
    def measured(cls, halves: Sequence[Array], guesses: Array, correlation: Array) -> Self:
        (first, first_base), (second, second_base) = (
            _relative_changes(half[0], half[1:]) for half in halves
        )
        shared = (first_base > 0) & (second_base > 0)
        if not shared.any():
            return cls(guesses[0], _INDEPENDENT, np.full((len(first), 4), _ASSUMED_NOISE**0.5))
        variances = guesses[:, shared] * (1 / first_base[shared] + 1 / second_base[shared])
        squares = ((first - second)[:, shared] ** 2).sum(axis=0) / variances
        means = squares.mean(axis=1).clip(min=1e-300)
        best = (np.log(means) + np.log(variances).mean(axis=1)).argmin()
        weights, pulls = guesses[best].copy(), (first - second)[:, shared] / variances[best] ** 0.5
        weights[shared] *= np.maximum(1, (3 + squares[best] / means[best]) / 4)
        # Weighted events reach many bins at once, which leaves fewer independent measurements.
        values, vectors = np.linalg.eigh(correlation[np.ix_(shared, shared)])
        is_noisy, along = values > _INDEPENDENT, pulls @ vectors
        samples, own = along[:, is_noisy] / np.sqrt(values[is_noisy]), _INDEPENDENT / 4
        if not is_noisy.all():
            found = np.mean(along[:, ~is_noisy] ** 2) / max(np.mean(samples**2), 1e-300)
            own = float(np.clip(found, own, 1e3))
        return cls(weights, own, samples, int((~is_noisy).sum()), int(best))


class _Sums:
    """The events of one processor's region, in some bins."""

    def __init__(self, both: SplitCells, split: Split, members: Array) -> None:
        self.every, self._members = both.of("all"), members
        self._halves = [cells.values @ members.T for cells in (both.tune, both.quote)]
        self._is_used = np.sign(both.scales(split))
        self.group_noise = cache(self._group_noise)

    def halves(self, classes: Mask, variations: Sequence[str]) -> list[Array]:
        """Of the tuning and of the quoted events: the nominal yields, and then the varied ones."""
        columns = [self.every.variations.index(name) for name in (NOMINAL, *variations)]
        return [half[classes][:, columns].sum(axis=0) for half in self._halves]

    def changes(self, halves: Sequence[Array]) -> tuple[Array, Array]:
        used = self._is_used[0] * halves[0] + self._is_used[1] * halves[1]
        return _relative_changes(used[0], used[1:])

    def _group_noise(self, group: str) -> tuple[Array, Array, Array]:
        """A group's yield in each bin, what one of its events weighs there, and how the bins'
        yields are correlated."""
        covariance = self.every.covariance(self._members, group)
        own = np.abs(self.every.nominal[np.array(self.every.groups) == group]).sum(axis=0)
        variance, total = np.diag(covariance), self._members @ own
        is_known = (variance > 0) & (total > 0)
        scale = np.divide(1, np.sqrt(variance.clip(min=0)), np.zeros(len(total)), where=is_known)
        correlation = covariance * np.outer(scale, scale) + np.diag(~is_known)
        return total, _ratio_or_typical(variance, total), correlation

    def event_weights(self, classes: Mask) -> Array:
        """Guess × bin: what one event of these classes weighs, but for a factor.

        Efficiency weighting stores that only for a whole group. Where a process has little of the
        group's yield, it may have few events or many light ones, so the guesses span both.
        """
        own = self._members @ np.abs(self.every.nominal[classes]).sum(axis=0)
        if self.every.method == "direct":
            squares = self._members @ self.every.squares[classes].sum(axis=0)
            return np.tile(_ratio_or_typical(squares, own), (len(_GUESSES), 1))
        total, weight, _ = self.group_noise(self.every.groups[classes.argmax()])
        return np.asarray(weight * _ratio_or_typical(own, total) ** _GUESSES[:, None])


def _lopsidedness(changes: Array, base: Array) -> Array:
    """A factor on each bin's variance, which is large where one of its yields dwarfs the other.

    That takes only one heavy event, which also makes the bin look well filled.
    """
    logs = np.log(_as_factors(changes))
    overall = np.log(_as_factors((changes @ base / base.sum())[:, None]))
    return np.asarray(np.cosh(logs - overall).max(axis=0).clip(max=30) ** 2)


class Smoother:
    """For the bins of one entry of a fit's Regions.

    Args:
        model: The fit.
        both: The events.
        split: Those of them that the fit uses.
        members: Bins × cells.
        region: The number of each bin's fit region.
        position: Each cell's place, from 0 to 1, on the axis that the bins follow.
        elsewhere: The events of the other processors' regions that the fit has.
    """

    def __init__(
        self,
        model: Model,
        both: SplitCells,
        split: Split,
        members: Array,
        region: NDArray[np.int64],
        position: Array,
        elsewhere: Sequence[SplitCells] = (),
    ) -> None:
        self._model, self._both, self._split = model, both, split
        self._members, self._region, self._position = members, region, position
        self._elsewhere = elsewhere

    def __call__(self, classes: Mask, variations: Sequence[str]) -> Array:
        """Side × bin: the factors on these classes' yields, under one or two variations."""
        parts = (self._smoothed(*stretch, classes, variations) for stretch in self._stretches)
        return np.hstack([_as_factors(changes[:, :-_OTHER_BINS]) for changes in parts])

    @cached_property
    def _stretches(self) -> list[tuple[_Sums, Array]]:
        """Some bins each, then a few that hold all other cells, and the coordinates of all."""
        size, stretches = len(self._members), []
        place = np.minimum(self._position * _OTHER_BINS, _OTHER_BINS - 1).astype(int)
        for own in np.array_split(np.arange(size), -(-size // _MOST_BINS)):
            others = (np.arange(_OTHER_BINS)[:, None] == place) & ~self._members[own].any(axis=0)
            members = np.vstack([self._members[own], others])
            sums = _Sums(self._both, self._split, members)
            yields = np.abs(sums.every.nominal).sum(axis=0)
            total = (members @ yields).clip(min=1e-300)
            purity = members @ sums.every.total_of(self._model.is_measured) / total
            region = np.append(self._region[own], np.full(_OTHER_BINS, -1))
            position = members @ (yields * self._position) / total
            stretches.append((sums, np.array([region, position, np.log(purity.clip(1e-6, 1))])))
        return stretches

    def _smoothed(
        self, sums: _Sums, coordinates: Array, classes: Mask, variations: Sequence[str]
    ) -> Array:
        halves = sums.halves(classes, variations)
        changes, base = sums.changes(halves)
        if not (filled := base > 0).any():
            return changes
        correlation = sums.group_noise(sums.every.groups[classes.argmax()])[2]
        noise = _Noise.measured(halves, sums.event_weights(classes), correlation)
        found, base = changes[:, filled], base[filled]
        sigma = np.sqrt(noise.event_weights[filled] * _lopsidedness(found, base) / base)
        correlation = correlation[np.ix_(filled, filled)] + noise.own * np.eye(len(sigma))
        covariance = correlation * np.outer(sigma, sigma)
        if len(sigma) > 1:
            kinds = kinds_of_shape(*coordinates[:, filled])
            found = smoothed(found, covariance, kinds, noise.samples, noise.quiet)
        # Where the same events are only moved, a region's overall change has next to no noise.
        if self._elsewhere and not self._model.systematics[variations[0].rpartition("_")[0]].shift:
            found = found + self._pull(found, covariance, noise, classes, variations)
        changes[:, filled] = found
        return changes

    def _keys(self, cells: SplitCells) -> list[Hashable]:
        return list(
            zip(map(self._model.process_of, cells.tune.labels), cells.tune.groups, strict=True)
        )

    @cached_property
    def _totals_elsewhere(self) -> list[tuple[_Sums, list[Hashable]]]:
        return [
            (_Sums(cells, self._split, np.ones((1, cells.tune.layout.cells))), self._keys(cells))
            for cells in self._elsewhere
        ]

    def _pull(
        self,
        changes: Array,
        covariance: Array,
        noise: _Noise,
        classes: Mask,
        variations: Sequence[str],
    ) -> Array:
        """How far the overall change here moves towards that in the fit's other regions."""
        weights = np.linalg.solve(covariance, np.ones(len(covariance)))
        means, variances = [changes @ weights / weights.sum()], [1 / weights.sum()]
        key = self._keys(self._both)[classes.argmax()]
        for sums, keys in self._totals_elsewhere:
            if set(variations) <= set(sums.every.variations):
                columns = [sums.every.variations.index(name) for name in variations]
                moved = differ(sums.every.values[:, columns], sums.every.nominal[:, None])
                same = moved.any(axis=1) & np.array([other == key for other in keys], bool)
                change, (base,) = sums.changes(sums.halves(same, variations))
                if base > 0:
                    means.append(change[:, 0])
                    variances.append(sums.event_weights(same)[noise.guess, 0] / base)
        if len(means) == 1:
            return np.zeros((len(changes), 1))
        before, apart = np.transpose(means), np.eye(len(means))[None]
        return np.asarray(
            (smoothed(before, np.diag(variances), apart, noise.samples, 0) - before)[:, :1]
        )
