"""What a cut on a classifier's score keeps, of the quoted events at 140/fb."""

from collections.abc import Callable

import numpy as np

from vcb_coffea.histograms.layout import BACKGROUND, Labels
from vcb_coffea.statistics.inputs import FitInputs


def _above(inputs: FitInputs, channel: str, region: str, chosen: Callable[[Labels], bool]):
    """The yield above each edge of the score."""
    cells = inputs.cells(channel, region).of("quote")
    total = cells.nominal[list(map(chosen, cells.labels))].sum(axis=0)
    return 140 * total.reshape(-1, cells.layout.shape[-1]).sum(axis=0)[::-1].cumsum()[::-1]


def resolved_purity(inputs: FitInputs, least: float) -> tuple[float, float, float]:
    """With three tags, at the tightest cut that keeps `least` signal events: the signal, the
    background, and the background's effective simulated events."""
    signal = _above(inputs, "resolved", "three_tags", lambda one: one["is_wcb"])
    background = _above(inputs, "resolved", "three_tags", lambda one: not one["is_wcb"])
    cut, cells = np.flatnonzero(signal >= least)[-1], inputs.cells("resolved", "three_tags").quote
    members = np.arange(cells.layout.cells) % len(signal) >= cut
    return signal[cut], background[cut], cells.effective_events(members[None] * 1.0, BACKGROUND)[0]


def top_bc_rejection(inputs: FitInputs, efficiency: float) -> float:
    """At an efficiency for matched signal, interpolated between the score's edges."""
    matched, top_bc = (
        _above(inputs, "boosted", "candidates", lambda e, k=k: (e["is_wcb"], e["category"]) == k)
        for k in ((True, "w_qq"), (False, "top_bc"))
    )
    filled = (matched > 0) & (top_bc > 0)
    curve = (np.log(x[filled] / x[0])[::-1] for x in (matched, top_bc))
    return float(np.exp(-np.interp(np.log(efficiency), *curve)))
