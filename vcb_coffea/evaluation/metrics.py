"""Efficiencies, rejections and areas, each with a 68% interval. Every jet counts once."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Scores = NDArray[Any]
_TAIL = float(stats.norm.sf(1))
_REPLICAS = 100
INTERVAL_COLUMNS = ("low", "high")


class Measured(NamedTuple):
    """None stands for a value or a bound beyond what the sample can tell."""

    value: float | None
    low: float | None
    high: float | None


class Fraction(NamedTuple):
    value: float
    low: float
    high: float

    def inverse(self) -> Measured:
        value, high, low = (1 / x if x > 0 else None for x in self)
        return Measured(value, low, high)

    def widened(self, *alternatives: float) -> "Fraction":
        """With the shifts to some alternative values added in quadrature."""
        down = math.hypot(self.value - self.low, max(self.value - min(alternatives), 0))
        up = math.hypot(self.high - self.value, max(max(alternatives) - self.value, 0))
        return Fraction(self.value, max(self.value - down, 0), min(self.value + up, 1))


def fraction(passed: int, total: int) -> Fraction:
    """With its Clopper-Pearson interval."""
    low = stats.beta.ppf(_TAIL, passed, total - passed + 1) if passed else 0.0
    high = stats.beta.isf(_TAIL, passed + 1, total - passed) if passed < total else 1.0
    return Fraction(passed / total, float(low), float(high))


def share(passes: NDArray[np.bool_]) -> Fraction:
    return fraction(int(np.count_nonzero(passes)), len(passes))


def threshold(scores: Scores, efficiency: float) -> float:
    """The highest score that at least this share of the jets reach."""
    kept = min(max(math.ceil(efficiency * len(scores) - 1e-9), 1), len(scores))
    return float(np.partition(scores, -kept)[-kept])


def thresholds(scores: Scores, efficiency: float) -> tuple[float, float, float]:
    """The threshold, and where it moves for one standard deviation of the efficiency."""
    error = math.sqrt(efficiency * (1 - efficiency) / len(scores))
    nominal, tight, loose = (threshold(scores, efficiency + x) for x in (0, -error, error))
    return nominal, tight, loose


def efficiency_at(fixed: Scores, efficiency: float, other: Scores) -> Fraction:
    """The share of `other` past the threshold that keeps `efficiency` of `fixed`.

    The interval has the statistical errors of both.
    """
    nominal, *moved = (share(other >= cut) for cut in thresholds(fixed, efficiency))
    return nominal.widened(*(alternative.value for alternative in moved))


def auc(signal: Scores, background: Scores) -> Fraction:
    """The area under the ROC curve, with DeLong's error."""

    def beaten(scores: Scores, rivals: Scores) -> NDArray[np.float64]:
        ordered = np.sort(rivals)
        below, up_to = np.searchsorted(ordered, scores), np.searchsorted(ordered, scores, "right")
        return (below + up_to) / (2 * len(rivals))

    wins, losses = beaten(signal, background), beaten(background, signal)
    area = float(wins.mean())
    # Full separation has no spread, yet one jet more could end it.
    error = max(
        math.sqrt(wins.var() / len(wins) + losses.var() / len(losses)),
        0.5 / min(len(wins), len(losses)) if area in (0, 1) else 0,
    )
    return Fraction(area, max(area - error, 0), min(area + error, 1))


def bootstrap(statistic: Callable[[NDArray[Any]], float], rows: NDArray[Any]) -> Measured:
    rng = np.random.default_rng(0)
    replicas = [statistic(rows[rng.integers(len(rows), size=len(rows))]) for _ in range(_REPLICAS)]
    value, error = statistic(rows), float(np.std(replicas, ddof=1))
    return Measured(value, value - error, value + error)
