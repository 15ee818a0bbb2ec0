"""Hiding the data wherever the signal could show."""

import numpy as np

from vcb_coffea.histograms.cells import read_cells
from vcb_coffea.histograms.channel import ChannelHistograms, Entries
from vcb_coffea.histograms.layout import BACKGROUND, Method, entry_name

MAX_OPEN_SIGNAL = 0.01
"""Data are hidden where the expected signal is above this share of the background."""


def blinded(channel: ChannelHistograms) -> ChannelHistograms:
    """A copy whose counts are NaN in each signal-enriched cell."""
    entries = Entries(channel.entries)
    for region, layout in channel.layout.regions.items():
        if (counts := channel.observed(region)) is None:
            continue
        method: Method = "weighted" if layout.is_weighted else "direct"
        cells = read_cells(channel, region, method).of("all")
        background = cells.total(BACKGROUND)
        signal = cells.nominal.sum(axis=0) - background
        both = np.reshape([signal, background], (2, *layout.shape))
        # Single cells are too noisy to judge, so each is taken with all that are more signal-like.
        rising = [index for index, axis in enumerate(layout.axes) if axis.rises]
        for index in rising:
            both = np.flip(np.flip(both, index + 1).cumsum(index + 1), index + 1)
        hidden = (both[0] > MAX_OPEN_SIGNAL * both[1]) | (both[1] <= 0)
        for index in rising:
            hidden = np.logical_or.accumulate(hidden, index)
        shown = np.where(hidden.ravel(), np.nan, counts)
        entries[entry_name(region, "observed")] = layout.histogram(shown)
    return ChannelHistograms(entries, channel.layout)
