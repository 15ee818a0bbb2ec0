"""Taking the simulation's noise out of a variation, where a fit would take it for a constraint.

Each process is smoothed by itself, over all of its bins together. Its overall change of rate is
always kept. What is left is a mixture of "no shape" and of shapes of several kinds and sizes, each
weighted by how well it explains the bins. So a thin bin leans on its neighbours and on the other
regions, and a well simulated one keeps its own value.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.special import softmax

from vcb_coffea.histograms.cells import Split, SplitCells
from vcb_coffea.histograms.layout import NOMINAL, Array, Labels

Mask = NDArray[np.bool_]

#: More bins than this are smoothed in several stretches, which keeps the time linear.
_MOST_BINS = 128
#: The cells that a fit does not use still tell of the effect and its noise, in so many bins.
_OTHER_BINS = 6
#: The odds against any shape before the bins are seen. Higher odds let less noise through.
_ODDS_OF_NO_SHAPE = 3.0
#: The sizes that a shape may have, as the variance of its best measured feature over the noise's.
_SIZES = np.geomspace(3, 3e9, 28)
_SIZE_PRIOR = np.log(softmax(-0.3 * np.log(_SIZES)))
#: How often each sample of the noise counts. With fewer, a large effect could pass for noise.
_TRUST = 2
#: Combinations of bins with less than this share of one bin's variance are nearly free of noise.
_INDEPENDENT = 0.2
#: Without tuning events, a variation is taken to be as noisy as an independent sample.
_ASSUMED_NOISE = 2.0


def _kernels(region: NDArray[np.int64], position: Array, log_purity: Array) -> Array:
    """Kind × bin × bin: how a real effect may be correlated between bins."""

    def smooth_along(values: Array) -> Array:
        values = (values - values.mean()) / max(np.ptp(values), 1e-9)
        bends = np.exp(-0.5 * (np.subtract.outer(values, values) / 0.3) ** 2)
        return np.asarray(4 * np.outer(values, values) + 0.25 * bends)

    by_region = np.equal.outer(region, region).astype(float)
    along_axis, along_purity = smooth_along(position), smooth_along(log_purity)
    within_region = by_region * np.exp(-2 * np.abs(np.subtract.outer(position, position)))
    rough = within_region + 0.1 * np.eye(len(region))
    trends = by_region, along_axis, along_purity, by_region + along_axis + along_purity
    mixed = [trend + share * (rough + trends[-1]) for trend in trends for share in (0, 0.03)]
    return np.array([*mixed, rough + trends[-1], np.eye(len(region))])


def smoothed(effects: Array, noise: Array, kernels: Array, residuals: Array, quiet: int) -> Array:
    """The best estimates of some effects, each of which is a row of bins.

    Args:
        effects: As measured.
        noise: Their covariance, but for a factor.
        kernels: The kinds of shape that they may have.
        residuals: For each effect, independent samples of that factor's square root.
        quiet: How many combinations of bins may have far less noise than `noise` allows them.
    """
    root = np.linalg.cholesky(noise)
    whitening = solve_triangular(root, np.eye(len(root)), lower=True)
    constant = whitening.sum(axis=1) / np.linalg.norm(whitening.sum(axis=1))
    to_shape = whitening - np.outer(constant, constant @ whitening)
    strengths, features = np.linalg.eigh(to_shape @ kernels @ to_shape.T)
    strengths = strengths.clip(min=0) / strengths[:, -1:].clip(min=1e-300)
    # Kind × size × feature: the share of each feature that would be noise.
    noise_shares = 1 / (1 + _SIZES[:, None] * strengths[:, None])
    penalties = np.log(noise_shares).sum(axis=2) / 2 + _SIZE_PRIOR - np.log(len(kernels))

    found = []
    for effect, samples in zip(effects, residuals, strict=True):
        shape, scatter = to_shape @ effect, max(_TRUST * samples @ samples, 1e-300)
        measured, power = shape @ features, (_TRUST * len(samples) + len(effect) - quiet - 1) / 2
        unexplained = np.einsum("ksf,kf->ks", noise_shares, measured**2)
        # With the noise's factor integrated out, these are Student's distributions.
        with_shape = penalties - power * np.log(scatter + unexplained)
        without = np.log(_ODDS_OF_NO_SHAPE) - power * np.log(scatter + shape @ shape)
        chances = softmax(np.append(with_shape, without))
        shares = np.einsum("ks,ksf->kf", chances[:-1].reshape(with_shape.shape), noise_shares)
        removed = chances[-1] * shape + np.einsum("kbf,kf->b", features, shares * measured)
        found.append(effect - root @ removed)
    return np.array(found)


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
        return cls(weights, own, samples, int((~is_noisy).sum()))


class _Stretch:
    """Some bins of a fit, followed by a few that hold all other cells of their region."""

    def __init__(
        self,
        both: SplitCells,
        split: Split,
        members: Array,
        region: NDArray[np.int64],
        position: Array,
        is_signal: Callable[[Labels], bool],
    ) -> None:
        self._size, every = len(members), both.of("all")
        place = np.minimum(position * _OTHER_BINS, _OTHER_BINS - 1).astype(int)
        others = (np.arange(_OTHER_BINS)[:, None] == place) & ~members.any(axis=0)
        self._members = members = np.vstack([members, others])
        self._halves = [cells.values @ members.T for cells in (both.tune, both.quote)]
        self._used = np.sign(both.scales(split))
        self._every, self._nominal = every, every.variations.index(NOMINAL)
        self._group_noise = cache(self._noise_of)

        yields = np.abs(every.nominal).sum(axis=0)
        total = (members @ yields).clip(min=1e-300)
        purity = (members @ every.total_of(is_signal) / total).clip(1e-6, 1)
        self._coordinates = (
            np.append(region, np.full(_OTHER_BINS, -1)),
            members @ (yields * position) / total,
            np.log(purity),
        )

    def _noise_of(self, group: str) -> tuple[Array, Array, Array]:
        """A group's yield in each bin, what one of its events weighs there, and how the bins'
        yields are correlated."""
        covariance = self._every.covariance(self._members, group)
        own = np.abs(self._every.nominal[np.array(self._every.groups) == group]).sum(axis=0)
        variance, total = np.diag(covariance), self._members @ own
        is_known = (variance > 0) & (total > 0)
        scale = np.divide(1, np.sqrt(variance.clip(min=0)), np.zeros(len(total)), where=is_known)
        correlation = covariance * np.outer(scale, scale) + np.diag(~is_known)
        return total, _ratio_or_typical(variance, total), correlation

    def _event_weights(self, classes: Mask, group: str) -> Array:
        """Guess × bin: what one event of these classes weighs, but for a factor.

        Efficiency weighting stores that only for a whole group. Where a process has little of the
        group's yield, it may have few events or many light ones, so the guesses span both.
        """
        own = self._members @ np.abs(self._every.nominal[classes]).sum(axis=0)
        if self._every.method == "direct":
            squares = self._members @ self._every.squares[classes].sum(axis=0)
            return _ratio_or_typical(squares, own)[None]
        total, weight, _ = self._group_noise(group)
        return np.asarray(weight * _ratio_or_typical(own, total) ** np.linspace(0, 1, 5)[:, None])

    def factors(self, classes: Mask, columns: Sequence[int]) -> Array:
        sums = [half[classes][:, [self._nominal, *columns]].sum(axis=0) for half in self._halves]
        used = self._used[0] * sums[0] + self._used[1] * sums[1]
        changes, base = _relative_changes(used[0], used[1:])
        if (filled := base > 0).sum() > 1:
            group = self._every.groups[classes.argmax()]
            correlation = self._group_noise(group)[2]
            noise = _Noise.measured(sums, self._event_weights(classes, group), correlation)
            sigma = np.sqrt(noise.event_weights[filled] / base[filled])
            correlation = correlation[np.ix_(filled, filled)] + noise.own * np.eye(len(sigma))
            kernels = _kernels(*(coordinate[filled] for coordinate in self._coordinates))
            covariance = correlation * np.outer(sigma, sigma)
            changes[:, filled] = smoothed(
                changes[:, filled], covariance, kernels, noise.samples, noise.quiet
            )
        return _as_factors(changes[:, : self._size])


class Smoother:
    """For the bins of one entry of a fit's Regions.

    Args:
        both: The events.
        split: Those of them that the fit uses.
        members: Bins × cells.
        region: The number of each bin's fit region.
        position: Each cell's place, from 0 to 1, on the axis that the bins follow.
        is_signal: Picks the events that the fit measures.
    """

    def __init__(
        self,
        both: SplitCells,
        split: Split,
        members: Array,
        region: NDArray[np.int64],
        position: Array,
        is_signal: Callable[[Labels], bool],
    ) -> None:
        stretches = np.array_split(np.arange(len(members)), -(-len(members) // _MOST_BINS))
        self._stretches = cache(
            lambda: [
                _Stretch(both, split, members[own], region[own], position, is_signal)
                for own in stretches
            ]
        )

    def __call__(self, classes: Mask, columns: Sequence[int]) -> Array:
        """Side × bin: the factors on these classes' yields, under one or two variations."""
        return np.hstack([stretch.factors(classes, columns) for stretch in self._stretches()])
