"""The test of efficiency weighting against direct tagging, on the same events.

An event with probability p of being in some cells either is or is not, so the two methods' yields
differ with a variance of Σ w² p (1 − p). The cells are taken in tiers, from the most signal-like
down. What the test cannot exclude in a tier becomes a nuisance parameter on it.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, expit

from vcb_coffea.config.fit import Weighting
from vcb_coffea.histograms.cells import Cells, SplitCells, effective_events
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.layout import BACKGROUND, SIGNAL, SPLITS, Array, entry_name
from vcb_coffea.results.records import ClosureCell, Tagging
from vcb_coffea.statistics.model.binned import response_shifts

#: A bias this small does not fail the test, however well it is measured. It does enter the fit.
TOLERANCE = 0.02
#: A tier that is tested no better than this tests nothing.
_WORST_PRECISION = 0.3
_TIERS = 3
# A wrong response bends the yields smoothly. A step amid the bins that measure the signal would
# pose as that signal, and more so with each event simulated, as the step moved up.
_SENSITIVITY_IN_FIRST_TIER = 0.9


@dataclass(frozen=True)
class Bias:
    """Direct over weighted yields, as 1 + `size` × `pattern` in each cell of a block."""

    group: str
    pattern: Array
    size: float
    error: float
    allowed: float
    """The response's own error on it, which the fit has already."""

    @property
    def pull(self) -> float:
        return self.size / math.hypot(self.error, self.allowed, TOLERANCE)

    @property
    def factors(self) -> Array:
        return np.asarray(np.exp((np.hypot(self.size, self.error) * self.pattern).clip(-1, 1)))


class _Comparison:
    """Of one group's quoted events, which the response has not seen, summed over the blocks."""

    def __init__(self, direct: Cells, weighted: Cells, squares: Array, group: str) -> None:
        blocks, self.group = weighted.layout.blocks, group
        self.direct, self.weighted = _in_one_block(direct, group), _in_one_block(weighted, group)
        replicas = response_shifts(weighted, [group])
        self.replicas = replicas.reshape(len(replicas), blocks, len(self.weighted)).sum(axis=1)
        moments = weighted.moments[group].sum(axis=0)
        # Drawn tags have noise of their own, of which twice the moments is an upper bound.
        own = np.diag(squares.reshape(blocks, -1).sum(axis=0))
        self.covariance = own - moments if weighted.layout.is_exact else own + moments

    def bias(self, pattern: Array) -> Bias:
        norm = pattern**2 @ self.weighted
        error = np.sqrt(max(pattern @ self.covariance @ pattern, 0)) / norm
        size = float(pattern @ (self.direct - self.weighted) / norm)
        allowed = float(np.linalg.norm(self.replicas @ pattern) / norm)
        return Bias(self.group, pattern, size, error, allowed)

    def tiers(self, order: NDArray[np.intp], precision: float, fewest: int) -> Iterator[Array]:
        """Each is tested twice as well as the last.

        The first has the `fewest` cells or more, unless fewer hold half of the yield.
        """
        for number in range(_TIERS):
            total = self.weighted[order].cumsum()
            variance = np.diag(self.covariance[np.ix_(order, order)].cumsum(0).cumsum(1))
            if not len(order) or total[-1] <= 0:
                return
            reached = (total > 0) & (variance <= (precision * total) ** 2)
            reached[: fewest - 1] &= number > 0
            reached |= total >= total[-1] * (0.5 if number == 0 else 1)
            stop = len(order) if number == _TIERS - 1 else reached.argmax() + 1
            yield np.isin(np.arange(len(self.weighted)), order[:stop]).astype(float)
            if stop == fewest and number == 0:
                precision = min(precision, max(variance[stop - 1], 0) ** 0.5 / total[stop - 1])
            order, precision = order[stop:], precision / 2


def _in_one_block(cells: Cells, *groups: str) -> Array:
    return np.asarray(cells.total(*groups).reshape(cells.layout.blocks, -1).sum(axis=0))


def _log_purity(tune: Cells, signal: Array) -> Array:
    """Of each cell of a block, held within the range that the tuning events can measure."""
    background = _in_one_block(tune, BACKGROUND)
    variance = np.diag(tune.moments[BACKGROUND].sum(axis=0))
    known = (effective_events(background, variance) >= 3) & (signal > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        purity = np.where(background > 0, np.log(np.maximum(signal, 0) / background), np.inf)
    return purity.clip(purity[known].min(), purity[known].max()) if known.any() else 0 * background


def _sensitive_cells(signal: Array, purity: Array, order: NDArray[np.intp]) -> int:
    """How many of the most signal-like cells hold nearly all of Σ s² / (s + b)."""
    sensitivity = (signal.clip(0) * expit(purity))[order].cumsum()
    return int(np.searchsorted(sensitivity, _SENSITIVITY_IN_FIRST_TIER * sensitivity[-1])) + 1


def closure_test(
    channel: ChannelHistograms,
    region: str,
    direct: SplitCells,
    weighted: SplitCells,
    settings: Weighting,
    sought: Collection[str] = (SIGNAL,),
) -> tuple[Tagging, list[Bias]]:
    """Which method a region's fits use, and the biases that they must then allow for.

    `sought` are the groups that those fits look for. Other searched samples have no say.
    """
    too_few = "too few background events are tagged directly to test the weighting"
    if BACKGROUND not in weighted.quote.moments:
        return Tagging(method="direct", reason=too_few), []
    signal = _in_one_block(weighted.tune, *sought)
    purity = _log_purity(weighted.tune, signal)
    order, biases, cells = np.argsort(-purity, kind="stable"), [], []
    sensitive = _sensitive_cells(signal, purity, order)
    tested = dict.fromkeys([BACKGROUND, SIGNAL, *sorted(sought)])
    for group in (one for one in tested if one in weighted.quote.moments):
        squares = channel.entries[entry_name(region, "squares", group)].values()
        both = _Comparison(direct.quote, weighted.quote, squares[SPLITS.index("quote")], group)
        # The signal's tiers matter no more than the backgrounds' loosest, so it is tested finely.
        precision = settings.closure_precision / (1 if group == BACKGROUND else 4)
        for number, tier in enumerate(both.tiers(order, precision, sensitive)):
            bias, scale = both.bias(tier), 1 / (1 - weighted.tuning_fraction)
            biases.append(bias)
            cells.append(
                ClosureCell(
                    process=group,
                    purity=float(np.exp(purity[tier > 0].min())),
                    direct=scale * float(tier @ both.direct),
                    weighted=scale * float(tier @ both.weighted),
                    error=scale * bias.error * float(tier @ both.weighted),
                    pull=bias.pull,
                )
            )
            # A bias may also grow towards the tightest cells, which are too thin to test alone.
            tilt = tier * (purity - purity @ (tier * both.weighted) / (tier @ both.weighted))
            if number == 0 and tilt**2 @ both.weighted > 1e-6 * tier @ both.weighted:
                biases.append(both.bias(tilt))
    if not biases or biases[0].group != BACKGROUND or biases[0].error > _WORST_PRECISION:
        return Tagging(method="direct", reason=too_few, cells=cells), []

    deviances = np.array([bias.pull**2 for bias in biases])
    # The sum alone would drown one bad tier, such as the tightest, in several good ones.
    overall, worst = chdtrc(len(biases), deviances.sum()), chdtrc(1, deviances.max())
    p_value = float(min(1, 2 * overall, 2 * len(biases) * worst))
    passed, tightest = p_value >= settings.min_p_value, biases[0]
    excluded = abs(tightest.size) + 2 * tightest.error
    tagging = Tagging(
        method="weighted" if passed else "direct",
        reason=f"efficiency weighting {'passed' if passed else 'failed'} its closure test "
        f"(p = {p_value:.2g}; in the most signal-like background that can be tested, direct over "
        f"weighted is {1 + tightest.size:.3f} ± {tightest.error:.3f})",
        p_value=p_value,
        excluded_bias=excluded,
        cells=cells,
    )
    return tagging, biases if passed else []


def with_biases(cells: SplitCells, biases: list[Bias], prefix: str) -> SplitCells:
    """With a variation for each, named PREFIX_GROUP_NUMBER."""

    def extended(one: Cells) -> Cells:
        names: list[str] = []
        columns = [one.values]
        for position, bias in enumerate(biases):
            number = 1 + sum(other.group == bias.group for other in biases[:position])
            names.append(f"{prefix}_{bias.group.replace(' ', '_')}_{number}_up")
            factors = np.tile(bias.factors, one.layout.blocks)
            is_own = (np.array(one.groups) == bias.group)[:, None]
            columns.append((one.nominal * np.where(is_own, factors, 1))[:, None])
        return replace(one, variations=[*one.variations, *names], values=np.concatenate(columns, 1))

    return replace(cells, tune=extended(cells.tune), quote=extended(cells.quote))
