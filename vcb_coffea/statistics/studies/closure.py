"""The test of efficiency weighting against direct tagging, on the same events.

An event with probability p of being in some cells either is or is not, so the two methods' yields
differ with a variance of Σ w² p (1 − p). The cells are taken in tiers, from the most signal-like
down. What the test cannot exclude for a process in a tier becomes a nuisance parameter on it.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, expit

from vcb_coffea.config.fit import ClosureForm, Weighting
from vcb_coffea.histograms.cells import Cells, SplitCells, effective_events
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.layout import (
    BACKGROUND,
    NOMINAL,
    RESPONSE_PREFIX,
    SIGNAL,
    SPLITS,
    Array,
    Labels,
    entry_name,
)
from vcb_coffea.results.records import ClosureCell, Tagging

Mask = NDArray[np.bool_]

#: A bias this small does not fail the test, however well it is measured. It does enter the fit.
TOLERANCE = 0.02
#: A tier that is tested no better than this tests nothing.
_WORST_PRECISION = 0.3
_TIERS = 3
# A wrong response bends the yields smoothly. A step amid the bins that measure the signal would
# pose as that signal, and more so with each event simulated, as the step moved up.
_SENSITIVITY_IN_FIRST_TIER = 0.9
#: A process with fewer effective direct events in the first tier is tested with others.
_FEWEST_EVENTS = 25
#: How a bias may grow towards the tightest cells, from ln(S/B).
TILTS: dict[ClosureForm, Callable[[Array], Array]] = {
    "log": lambda purity: purity,
    "sqrt": lambda purity: np.exp(purity / 2),
    "linear": np.exp,
}


@dataclass(frozen=True)
class Bias:
    """Direct over weighted yields, as 1 + `size` × `pattern` in each cell of a block."""

    process: str
    classes: Mask
    """Those of the weighted events that it is of."""
    term: str
    """The tier's number, or `tilt`."""
    pattern: Array
    size: float
    error: float
    allowed: float
    """The response's own error on it, which the fit has already."""
    form: ClosureForm | None = None
    """Of a tilt."""

    @property
    def pull(self) -> float:
        return self.size / math.hypot(self.error, self.allowed, TOLERANCE)

    @property
    def change(self) -> Array:
        """What the fit must allow for in each cell, at 1σ."""
        return np.asarray((np.hypot(self.size, self.error) * self.pattern).clip(-0.9, 0.9))


def _in_one_block(cells: Cells, values: Array) -> Array:
    """Summed over the blocks, where the last axis is of cells."""
    width = cells.layout.cells // cells.layout.blocks
    return np.asarray(values.reshape(*values.shape[:-1], cells.layout.blocks, width).sum(axis=-2))


@dataclass(frozen=True)
class _Process:
    """Some quoted events, which the response has not seen, in the cells of one block."""

    name: str
    classes: Mask
    direct: Array
    squares: Array
    """Σ w² of `direct`."""
    weighted: Array
    replicas: Array

    @classmethod
    def of(
        cls, name: str, direct: Cells, weighted: Cells, takes: Callable[[Labels, str], bool]
    ) -> "_Process":
        tagged, classes = (
            np.array(list(map(takes, cells.labels, cells.groups)), bool)
            for cells in (direct, weighted)
        )
        values = _in_one_block(weighted, weighted.values[classes].sum(axis=0))
        nominal = values[weighted.variations.index(NOMINAL)]
        is_replica = [one.startswith(RESPONSE_PREFIX) for one in weighted.variations]
        sums = (
            _in_one_block(direct, s[tagged].sum(axis=0)) for s in (direct.nominal, direct.squares)
        )
        return cls(name, classes, next(sums), next(sums), nominal, values[is_replica] - nominal)

    def events_in(self, tier: Array) -> float:
        return float(effective_events(tier @ self.direct, tier @ self.squares))


class _Comparison:
    """Of one group."""

    def __init__(
        self,
        direct: Cells,
        weighted: Cells,
        squares: Array,
        group: str,
        process_of: Callable[[Labels], str],
    ) -> None:
        self._cells, self._group, self._process_of = (direct, weighted), group, process_of
        self.whole = _Process.of(group, direct, weighted, lambda _, own: own == group)
        self._squares = _in_one_block(weighted, squares.ravel())
        moments = weighted.moments[group].sum(axis=0)
        # Drawn tags have noise of their own, of which twice the moments is an upper bound.
        sign = -1 if weighted.layout.is_exact else 1
        self.covariance = np.diag(self._squares) + sign * moments

    def tiers(self, order: NDArray[np.intp], precision: float, fewest: int) -> Iterator[Array]:
        """Each is tested twice as well as the last.

        The first has the `fewest` cells or more, unless fewer hold half of the yield.
        """
        yields = self.whole.weighted
        for number in range(_TIERS):
            total = yields[order].cumsum()
            variance = np.diag(self.covariance[np.ix_(order, order)].cumsum(0).cumsum(1))
            if not len(order) or total[-1] <= 0:
                return
            reached = (total > 0) & (variance <= (precision * total) ** 2)
            reached[: fewest - 1] &= number > 0
            reached |= total >= total[-1] * (0.5 if number == 0 else 1)
            stop = len(order) if number == _TIERS - 1 else reached.argmax() + 1
            yield np.isin(np.arange(len(yields)), order[:stop]).astype(float)
            if stop == fewest and number == 0:
                precision = min(precision, max(variance[stop - 1], 0) ** 0.5 / total[stop - 1])
            order, precision = order[stop:], precision / 2

    def _named(self, name: str, processes: Collection[str]) -> _Process:
        def takes(labels: Labels, group: str) -> bool:
            return group == self._group and self._process_of(labels) in processes

        return _Process.of(name, *self._cells, takes)

    def processes(self, tier: Array) -> list[_Process]:
        """Each that has the events for a test of its own in this tier, and then the others."""
        weighted = self._cells[1]
        own = (c for c, is_own in zip(weighted.labels, self.whole.classes, strict=True) if is_own)
        each = [self._named(name, [name]) for name in sorted(set(map(self._process_of, own)))]
        each.sort(key=lambda process: -process.events_in(tier))
        for apart in range(len(each) - 1, 0, -1):
            names = [process.name for process in each[apart:]]
            rest = self._named(names[0] if len(names) == 1 else f"other_{self._group}", names)
            if min(each[apart - 1].events_in(tier), rest.events_in(tier)) >= _FEWEST_EVENTS:
                return [*each[:apart], rest]
        return [self.whole]

    def _variance_shares(self, processes: Sequence[_Process], tier: Array) -> Array:
        """Process × cell. Second moments are stored for the group, so each process takes a share
        by its yield and by what its directly tagged events weigh."""
        totals = np.abs([process.direct for process in processes]) @ tier
        weights = np.array([process.squares for process in processes]) @ tier
        weights /= totals.clip(min=1e-300)
        weights = np.where(weights > 0, weights, weights.max() or 1.0)
        squares = weights[:, None] * np.abs([process.weighted for process in processes])
        return np.asarray(squares / squares.sum(axis=0).clip(min=1e-300))

    def biases(self, processes: Sequence[_Process], tier: Array, term: str) -> Iterator[Bias]:
        for process, shares in zip(processes, self._variance_shares(processes, tier), strict=True):
            if tier @ process.weighted > 0:
                yield self._bias(process, shares, term, tier)

    def tilts(self, processes: Sequence[_Process], tier: Array, purity: Array) -> Iterator[Bias]:
        """A bias may also grow towards the tightest cells, which are too thin to test alone."""
        for process, shares in zip(processes, self._variance_shares(processes, tier), strict=True):
            if (total := tier @ process.weighted) <= 0:
                continue
            for form, function in TILTS.items():
                rise = function(purity - purity[tier > 0].max())
                tilt = tier * (rise - rise @ (tier * process.weighted) / total)
                if tilt**2 @ process.weighted > 1e-12 * total:
                    yield replace(self._bias(process, shares, "tilt", tilt), form=form)

    def _bias(self, process: _Process, shares: Array, term: str, pattern: Array) -> Bias:
        norm, squares = pattern**2 @ process.weighted, pattern**2 * self._squares
        share = squares @ shares / max(squares.sum(), 1e-300)
        error = np.sqrt(max(share * pattern @ self.covariance @ pattern, 0)) / norm
        size = float(pattern @ (process.direct - process.weighted) / norm)
        allowed = float(np.linalg.norm(process.replicas @ pattern) / norm)
        return Bias(process.name, process.classes, term, pattern, size, error, allowed)


def _log_purity(tune: Cells, signal: Array) -> Array:
    """Of each cell of a block, held within the range that the tuning events can measure."""
    background = _in_one_block(tune, tune.total(BACKGROUND))
    variance = np.diag(tune.moments[BACKGROUND].sum(axis=0))
    known = (effective_events(background, variance) >= 3) & (signal > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        purity = np.where(background > 0, np.log(np.maximum(signal, 0) / background), np.inf)
    return purity.clip(purity[known].min(), purity[known].max()) if known.any() else 0 * background


def _sensitive_cells(signal: Array, purity: Array, order: NDArray[np.intp]) -> int:
    """How many of the most signal-like cells hold nearly all of Σ s² / (s + b)."""
    sensitivity = (signal.clip(0) * expit(purity))[order].cumsum()
    return int(np.searchsorted(sensitivity, _SENSITIVITY_IN_FIRST_TIER * sensitivity[-1])) + 1


def _p_value(biases: Sequence[Bias], of_groups: Sequence[Bias]) -> float:
    """The sum alone would drown one bad term, such as the tightest tier's, in several good ones."""
    deviances = np.array([bias.pull**2 for bias in (*biases, *of_groups)])
    overall, worst = chdtrc(len(biases), deviances[: len(biases)].sum()), chdtrc(1, deviances.max())
    return float(min(1, 2 * overall, 2 * len(deviances) * worst))


def _record(bias: Bias, weighted: Cells, purity: Array, scale: float) -> ClosureCell:
    yields = _in_one_block(weighted, weighted.nominal[bias.classes].sum(axis=0))
    total = scale * float(bias.pattern @ yields)
    return ClosureCell(
        process=bias.process,
        purity=float(np.exp(purity[bias.pattern > 0].min())),
        direct=total * (1 + bias.size),
        weighted=total,
        error=total * bias.error,
        pull=bias.pull,
    )


def closure_test(
    channel: ChannelHistograms,
    region: str,
    direct: SplitCells,
    weighted: SplitCells,
    settings: Weighting,
    sought: Collection[str] = (SIGNAL,),
    process_of: Callable[[Labels], str] = lambda labels: "",
    is_measured: Callable[[Labels], bool] | None = None,
) -> tuple[Tagging, list[Bias]]:
    """Which method a region's fits use, and the biases that they must then allow for.

    `sought` are the groups that those fits look for. Other searched samples have no say.
    `process_of` names the process of some events. `is_measured` picks those that make a cell
    signal-like, where they are a part of the background and no group.
    """
    too_few = "too few background events are tagged directly to test the weighting"
    if BACKGROUND not in weighted.quote.moments:
        return Tagging(method="direct", reason=too_few), []
    tune = weighted.tune
    signal = _in_one_block(tune, tune.total_of(is_measured) if is_measured else tune.total(*sought))
    purity = _log_purity(weighted.tune, signal)
    order = np.argsort(-purity, kind="stable")
    sensitive = _sensitive_cells(signal, purity, order)
    biases: list[Bias] = []
    of_groups: list[Bias] = []
    tightest = None
    tested = dict.fromkeys([BACKGROUND, SIGNAL, *sorted(sought)])
    for group in (one for one in tested if one in weighted.quote.moments):
        squares = channel.entries[entry_name(region, "squares", group)].values()
        quoted = direct.quote, weighted.quote, squares[SPLITS.index("quote")]
        both = _Comparison(*quoted, group, process_of)
        # The signal's tiers matter no more than the backgrounds' loosest, so it is tested finely.
        precision = settings.closure_precision / (1 if group == BACKGROUND else 4)
        for number, tier in enumerate(both.tiers(order, precision, sensitive), start=1):
            of_group = list(both.biases([both.whole], tier, str(number)))
            if number == 1:
                processes = both.processes(tier)
                biases += both.tilts(processes, tier, purity)
                tightest = next(iter(of_group), None) if group == BACKGROUND else tightest
            biases += both.biases(processes, tier, str(number))
            of_groups += of_group if len(processes) > 1 else []
    scale = 1 / (1 - weighted.tuning_fraction)
    cells = [_record(bias, weighted.quote, purity, scale) for bias in biases if not bias.form]
    if tightest is None or tightest.error > _WORST_PRECISION:
        return Tagging(method="direct", reason=too_few, cells=cells), []

    p_value = _p_value([b for b in biases if b.form in (None, settings.closure_form)], of_groups)
    passed = p_value >= settings.min_p_value
    tagging = Tagging(
        method="weighted" if passed else "direct",
        reason=f"efficiency weighting {'passed' if passed else 'failed'} its closure test "
        f"(p = {p_value:.2g}; in the most signal-like background that can be tested, direct over "
        f"weighted is {1 + tightest.size:.3f} ± {tightest.error:.3f})",
        p_value=p_value,
        excluded_bias=abs(tightest.size) + 2 * tightest.error,
        cells=cells,
    )
    return tagging, biases if passed else []


def as_variations(cells: Cells, biases: Sequence[Bias], form: ClosureForm, prefix: str) -> Cells:
    """The same events, with no other variation than one for each bias.

    The test measures a difference, so both sides are equally far. Log-normal terms of this size
    would raise the fitted background on average, and lower the signal.
    """
    names, columns = [NOMINAL], [cells.nominal]
    for bias in (bias for bias in biases if bias.form in (None, form)):
        name = "_".join([prefix, re.sub(r"\W", "_", bias.process, flags=re.ASCII), bias.term])
        while f"{name}_up" in names:  # a process can have events of two groups
            name += "_"
        names += [f"{name}_up", f"{name}_down"]
        change = bias.classes[:, None] * np.tile(bias.change, cells.layout.blocks)
        columns += [cells.nominal * (1 + change), cells.nominal * (1 - change)]
    return replace(cells, variations=names, values=np.stack(columns, axis=1))
