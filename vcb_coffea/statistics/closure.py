"""The test of efficiency weighting against direct tagging, and what weighting gains."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from scipy.special import chdtrc

from vcb_coffea.config.fit import Weighting
from vcb_coffea.histograms.channel import Box, ChannelHistograms
from vcb_coffea.statistics.channel import box_of, map_covariance
from vcb_coffea.statistics.records import ClosureCell, Tagging, WeightingGain
from vcb_coffea.statistics.regions import PROCESSES, Bin, effective_events

#: Directly tagged effective events that a cell needs for their mean weight to be known.
MIN_CELL_EVENTS = 10


def closure_test(
    histograms: ChannelHistograms, bins: Sequence[Bin], settings: Weighting
) -> Tagging:
    """Compare the two methods for each process, on all events, in the fit's bins."""
    cells = [cell for row in range(len(PROCESSES)) for cell in _cells(histograms, bins, row)]
    if not any(cell.process != "signal" for cell in cells):
        reason = "too few background events are tagged directly to test the weighting"
        return Tagging(method="direct", reason=reason, cells=cells)
    deviances = np.array([cell.pull**2 for cell in cells])
    # The sum alone would drown one bad cell, such as the signal region, in many good ones.
    overall, worst = chdtrc(len(cells), deviances.sum()), chdtrc(1, deviances.max())
    p_value = float(min(1, 2 * overall, 2 * len(cells) * worst))
    passed = p_value >= settings.min_p_value
    return Tagging(
        method="weighted" if passed else "direct",
        reason=f"efficiency weighting {'passed' if passed else 'failed'} its closure test "
        f"(p = {p_value:.2g}; χ² = {deviances.sum():.1f} for {len(cells)} cells, the worst at "
        f"{deviances.max() ** 0.5:.1f}σ)",
        p_value=p_value,
        cells=cells,
    )


def _cells(histograms: ChannelHistograms, bins: Sequence[Bin], row: int) -> Iterator[ClosureCell]:
    """Join bins, from the tightest on, until each cell has enough directly tagged events."""
    boxes = sorted(map(box_of, bins), key=lambda box: (-box.d_bc[0], -box.score[0]))
    boxes += _looser(histograms, boxes[-1])
    direct, weighted = (histograms.yields(boxes, method) for method in ("direct", "weighted"))

    def events(members: slice) -> float:
        variance = direct.covariance[row, members, members].sum()
        return float(effective_events(direct.nominal[row, members].sum(), variance))

    start = 0
    for stop in range(1, len(boxes) + 1):
        members = slice(start, stop)
        if start >= len(bins):
            return
        if events(members) < MIN_CELL_EVENTS:
            continue
        tagged, expected = direct.nominal[row, members].sum(), weighted.nominal[row, members].sum()
        weight = direct.covariance[row, members, members].sum() / tagged
        if histograms.cells("weighted").spread == "score" and expected > 0:
            # Sampled tags have noise of their own. The maps add none: they count these events.
            weight += weighted.covariance[row, members, members].sum() / expected
        d_bc, score = np.array([(box.d_bc, box.score) for box in boxes[members]]).swapaxes(0, 1)
        yield ClosureCell(
            process=PROCESSES[row],
            d_bc=(d_bc.min(), d_bc.max()) if np.isfinite(d_bc).all() else None,
            score=(score.min(), score.max()),
            direct=tagged,
            weighted=expected,
            error=np.sqrt(weight * max(expected, weight)),
            pull=_pull(tagged / weight, max(expected / weight, 1e-3)),
        )
        start = stop


def _pull(found: float, expected: float) -> float:
    """In Gaussian sigmas, from the likelihood ratio of a Poisson count of effective events."""
    deviance = 2 * (expected - found + found * np.log(found / expected))
    return float(np.sign(found - expected) * np.sqrt(max(deviance, 0)))


def _looser(histograms: ChannelHistograms, loosest: Box) -> list[Box]:
    """The histogram's bins below the fit's, which a process with few events may need."""
    if np.isfinite(loosest.d_bc[0]):
        # The lowest bin stays out: with it the two methods agree by construction.
        edges = histograms.d_bc_edges[histograms.d_bc_edges <= loosest.d_bc[0]][1:].tolist()
        return [Box((edges[i - 1], edges[i]), (0, 1)) for i in range(len(edges) - 1, 0, -1)]
    edges = histograms.score_edges[histograms.score_edges <= loosest.score[0]].tolist()
    return [Box(score=(edges[i - 1], edges[i])) for i in range(len(edges) - 1, 0, -1)]


def weighting_gains(
    channel: str, histograms: ChannelHistograms, signal_region: Bin, luminosity: float
) -> Iterator[WeightingGain]:
    direct, weighted = (
        histograms.yields([box_of(signal_region)], method) for method in ("direct", "weighted")
    )
    groups: dict[Literal["background", "signal"], slice] = {
        "background": slice(1, None),
        "signal": slice(0, 1),
    }
    for process, rows in groups.items():
        total, variance = weighted.nominal[rows].sum(), weighted.covariance[rows].sum()
        of_maps = map_covariance(weighted.map_toys[:, rows].sum(axis=1)).sum()
        yield WeightingGain(
            channel=channel,
            luminosity=luminosity,
            process=process,
            direct=float(
                effective_events(direct.nominal[rows].sum(), direct.covariance[rows].sum())
            ),
            weighted=float(effective_events(total, variance)),
            weighted_with_maps=float(effective_events(total, variance + of_maps)),
        )
