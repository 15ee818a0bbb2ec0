"""The axes of D_bc, for a processor's regions."""

from collections.abc import Iterable
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.regions import Axis, Observable, checked_edges
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.histograms.layout import NO_CANDIDATE, OUTSIDE_WINDOW, AxisLayout


class Overlap(Observable):
    """The W candidate's D_bc, with which a fit drops the events that another channel has.

    Two more bins come first: from −2 for events with no W candidate, and from −1 for those outside
    the mass window. A candidate whose D_bc the source does not give is in the last bin.
    """

    def __init__(self, edges: Iterable[float] = (0, 1), pinned: float | None = None) -> None:
        super().__init__(
            _overlap, (NO_CANDIDATE, OUTSIDE_WINDOW, *checked_edges(edges, pinned)), "D_bc"
        )


def _overlap(events: ak.Array) -> NDArray[Any]:
    if "large_r_jets" in events.attrs["contents"].lacks:
        return np.full(len(events), NO_CANDIDATE)
    knows_window = any(TOPOLOGIES[name].needs_large_r_scores for name in events.attrs["channels"])
    no_score = OUTSIDE_WINDOW if knows_window else 1.0
    missing = np.where(flat(events.has_fatjet), no_score, NO_CANDIDATE)
    d_bc = flat(ak.fill_none(events.w_candidate.d_bc, np.nan), np.float64)
    bins = np.where(np.isnan(d_bc), missing, np.minimum(d_bc, 1))
    return np.where(flat(events.n_leptons) > 0, bins, NO_CANDIDATE)


class DBc(Axis):
    """The W candidate's D_bc, which efficiency weighting sums over. `pinned` is one more edge."""

    def __init__(self, edges: Iterable[float], pinned: float | None = None) -> None:
        self.layout = AxisLayout(
            name="", label="D_bc", kind="d_bc", edges=checked_edges(edges, pinned)
        )
