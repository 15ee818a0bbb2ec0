"""Which counts of data a blind analysis shows. `mask_choice` decides that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import hist
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.histograms.layout import ChannelLayout, entry_name

MAX_OPEN_SIGNAL = 0.01
"""Data are hidden where the expected signal is above this share of the background."""

States = NDArray[np.int8]
"""A `State` for each cell of a region."""


class State(IntEnum):
    OPEN = 0
    HIDDEN = 1
    EMPTY = 2
    """No simulated event is there. A count of 0 is shown, so that sums over it stay numbers."""


@dataclass(frozen=True)
class Mask:
    """Of one channel. What it does not name is hidden."""

    states: Mapping[str, States] = field(default_factory=dict)
    """By region or control plot."""

    def shown(
        self, with_data: Mapping[str, hist.Hist], layout: ChannelLayout
    ) -> dict[str, hist.Hist]:
        """The counts of the regions and control plots, with NaN where they are hidden.

        Other histograms are left out, as nothing says where those have signal.
        """
        shown = {}
        for name, region in layout.regions.items():
            if (entry := entry_name(name, "observed")) in with_data:
                counts = with_data[entry].values().ravel()
                state = self.states.get(name, np.full(region.cells, State.HIDDEN))
                is_shown = (state == State.OPEN) | ((state == State.EMPTY) & (counts == 0))
                shown[entry] = region.histogram(np.where(is_shown, counts, np.nan))
        return shown
