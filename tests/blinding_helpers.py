"""Blinding for made-up histograms, which have no events."""

import numpy as np

from vcb_coffea.histograms.blinding import Mask
from vcb_coffea.histograms.cells import read_cells
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.mask_choice import Simulated, choose_states

EVENTS_IN_A_CELL = 50


def blinded(channel):
    """Each region is judged by itself, on equal events that add up to its yields."""
    states = {}
    for region, layout in channel.layout.regions.items():
        cells = read_cells(channel, region, "weighted" if layout.is_weighted else "direct").of(
            "all"
        )
        background = cells.total("background")
        yields = np.concatenate([cells.nominal.sum(axis=0) - background, background])
        place = np.repeat(np.arange(len(yields)), EVENTS_IN_A_CELL)
        events = Simulated(
            place[:, None] % layout.cells, yields[place] / EVENTS_IN_A_CELL, place < layout.cells
        )
        (states[region],) = choose_states([layout], [events], [1e-6])
    shown = Mask(states).shown(channel.entries, channel.layout)
    return ChannelHistograms({**channel.entries, **shown}, channel.layout)
