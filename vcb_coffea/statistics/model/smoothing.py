"""Taking the simulation's noise out of a variation, where a fit would take it for a constraint."""

import numpy as np

from vcb_coffea.histograms.cells import Cells, SplitCells
from vcb_coffea.histograms.layout import Array
from vcb_coffea.statistics.model.templates import Smoother, log_effect

#: A feature stays if it lowers −2 ln L by this much, which is two standard deviations.
_SIGNIFICANT = 4.0
_STEPS = np.geomspace(5e-4, 0.5, 10)
_COARSE_BINS = 12
#: Combinations of bins with less than this share of one bin's variance measure no noise.
_INDEPENDENT = 0.2

_Probe = tuple[list[dict[str, Array]], Array]
"""Each split's yields by variation, and the matrix that turns their log ratios into pulls."""


def smoothed(effect: Array, variance: Array, is_noisier_than_nominal: bool) -> Array:
    """The best estimate of an effect that is a constant plus a random walk from bin to bin.

    The walk's step is fitted, and is zero unless the bins differ significantly. The constant goes
    too if it is insignificant and noisier than the yields themselves.
    """
    walk = np.minimum.outer(*[np.arange(len(effect))] * 2).astype(float)
    steps = np.append(0, _STEPS)[:, None, None] ** 2 * walk
    covariance = np.diag(variance) + steps
    inverse = np.linalg.inv(covariance)
    weight = inverse.sum(axis=(1, 2))
    mean = inverse.sum(axis=1) @ effect / weight
    pulls = np.einsum("sab,sb->sa", inverse, effect - mean[:, None])
    deviance = (pulls * (effect - mean[:, None])).sum(axis=1) + np.log(weight)
    deviance += np.linalg.slogdet(covariance)[1]
    deviance[0] -= _SIGNIFICANT
    best = int(deviance.argmin())
    if best == 0 and is_noisier_than_nominal and mean[0] ** 2 * weight[0] < _SIGNIFICANT:
        return np.zeros_like(effect)
    return np.asarray(mean[best] + steps[best] @ pulls[best])


def _relative_variance(cells: Cells, members: Array, group: str) -> Array:
    total = members @ cells.total(group)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(total > 0, cells.variances(members, group) / total**2, np.inf)


class Noise:
    """A variation's noise, as a multiple of the nominal yields' variance.

    It is measured by how much the tuning and the quoted events disagree about the variation.
    """

    def __init__(self, cells: SplitCells, members: Array) -> None:
        self._halves, self._members = (cells.tune, cells.quote), members
        self._probes: dict[str, list[_Probe]] = {}

    def _probe(self, members: Array, group: str) -> _Probe:
        sums, covariance = [], np.zeros((len(members),) * 2)
        totals = [members @ cells.total(group) for cells in self._halves]
        usable = (totals[0] > 0) & (totals[1] > 0)
        for cells, total in zip(self._halves, totals, strict=True):
            values = cells.values[np.array(cells.groups) == group].sum(axis=0) @ members.T
            sums.append(dict(zip(cells.variations, values, strict=True)))
            scale = usable / np.where(usable, total, 1)
            covariance += cells.covariance(members, group) * np.outer(scale, scale)
        sigma = np.sqrt(np.diag(covariance).clip(min=0))
        scale = np.divide(1, sigma, np.zeros_like(sigma), where=sigma > 0)
        # Weighted events reach many bins at once, which leaves fewer independent measurements.
        values, vectors = np.linalg.eigh(covariance * np.outer(scale, scale))
        kept = values > _INDEPENDENT
        return sums, (vectors[:, kept] / np.sqrt(values[kept])).T * scale

    def factor(self, name: str, group: str) -> float:
        if group not in self._probes:
            probes = [self._probe(self._members, group)]
            if len(probes[0][1]) < _COARSE_BINS / 2:
                # A fit of a few bins could not measure it by itself.
                share = np.abs(self._halves[1].total(group)).cumsum()
                place = np.searchsorted(np.linspace(0, share[-1], _COARSE_BINS + 1)[1:-1], share)
                probes.append(self._probe((np.arange(_COARSE_BINS)[:, None] == place) * 1.0, group))
            self._probes[group] = probes
        pulls = np.concatenate(
            [
                whitening @ (log_effect(tune, name) - log_effect(quote, name))
                for (tune, quote), whitening in self._probes[group]
            ]
        )
        return max(float(pulls @ pulls) / max(len(pulls), 1), 1e-4)

    def smoother(self, cells: Cells, members: Array) -> Smoother:
        """For one region's bins."""
        relative = {group: _relative_variance(cells, members, group) for group in set(cells.groups)}

        def smooth(name: str, group: str, nominal: Array, effect: Array) -> Array:
            if not (nominal > 0).any() or not effect.any():
                return np.zeros_like(effect)
            factor = self.factor(name, group)
            variance = np.where(nominal > 0, factor * relative[group], 100).clip(1e-10, 100)
            return smoothed(effect, variance, factor > 1)

        return smooth
