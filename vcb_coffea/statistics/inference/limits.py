"""CLs upper limits, as pyhf calculates them with its test statistic `qtilde`.

The distributions of the test statistic are pyhf's. The fits are our own, as a scan needs hundreds.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from pyhf.infer.calculators import AsymptoticTestStatDistribution
from scipy.optimize import brentq

from vcb_coffea.histograms.layout import Array
from vcb_coffea.statistics.inference.likelihood import Likelihood
from vcb_coffea.statistics.inference.minimise import (
    FitError,
    Minima,
    best_covariance,
    converged,
    fit_at,
    minimise,
)

LEVEL = 0.05


def q_tilde(likelihood: Likelihood, strength: float, held: Minima, free: Minima) -> Array:
    """An excess above the tested strength is no evidence against it."""
    rise = (held.deviance - free.deviance).clip(min=0)
    return np.where(free.points[:, likelihood.poi] < strength, rise, 0.0)


class Limits:
    """Of a likelihood whose POI is bounded at 0. Strengths are values of that POI."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self.background = converged(fit_at(likelihood, 0.0, likelihood.initial[None]))
        self.best = converged(minimise(likelihood, self.background.points))
        self._error = best_covariance(likelihood, self.background)[(likelihood.poi,) * 2] ** 0.5
        self._asimov = likelihood.expected(self.background.points)[0]
        self._separation = cache(self._root_of_asimov_q)

    def _root_of_asimov_q(self, strength: float) -> float:
        points = self.background.points
        held = converged(fit_at(self.likelihood, strength, points, self._asimov, points))
        return float(np.sqrt(max(held.deviance[0], 1e-12)))

    def _cls(self, strength: float, statistic: float) -> float:
        with_signal = AsymptoticTestStatDistribution(-self._separation(strength))
        without = AsymptoticTestStatDistribution(0.0)
        return float(with_signal.pvalue(statistic)) / max(float(without.pvalue(statistic)), 1e-300)

    def _observed_cls(self, strength: float) -> float:
        held = converged(fit_at(self.likelihood, strength, self.best.points))
        q = float(q_tilde(self.likelihood, strength, held, self.best)[0])
        root = self._separation(strength)
        return self._cls(strength, q**0.5 - root if q <= root**2 else (q - root**2) / (2 * root))

    def _crossing(self, cls: Callable[[float], float]) -> float:
        bound = self.likelihood.upper[self.likelihood.poi]
        low, high = 1e-3 * self._error, min(self._error, bound)
        while cls(high) > LEVEL:
            if high >= bound:
                raise FitError(f"the limit is above the POI's upper bound of {bound:g}")
            low, high = high, min(1.5 * high, bound)
        return float(brentq(lambda strength: cls(strength) - LEVEL, low, high, rtol=1e-4))

    def expected(self, sigmas: float = 0) -> float:
        """The limit if the background alone fluctuates up by so many standard deviations."""
        return self._crossing(lambda strength: self._cls(strength, -sigmas))

    def observed(self) -> float:
        return self._crossing(self._observed_cls)

    def significance(self) -> float:
        """Of the excess over the background, in standard deviations. A deficit gives 0."""
        return float(np.sqrt(max(self.background.deviance[0] - self.best.deviance[0], 0)))
