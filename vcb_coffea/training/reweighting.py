"""How often each jet is drawn, so that classes do not differ in pT, η or mass."""

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.training.jets import Jets
from vcb_coffea.training.recipe import Reweighting

_CAPPING_ROUNDS = 20


def n_bins(settings: Reweighting) -> int:
    return int(np.prod([len(edges) - 1 for edges in settings.bins.values()]))


def bin_of(jets: Jets, settings: Reweighting) -> NDArray[np.int64]:
    index = np.zeros(len(jets), dtype=np.int64)
    for variable, edges in settings.bins.items():
        values = np.abs(jets.eta) if variable == "abs_eta" else getattr(jets, variable)
        index = index * (len(edges) - 1) + np.searchsorted(edges[1:-1], values, side="right")
    return index


def draw_rates(counts: NDArray[np.int64], settings: Reweighting) -> NDArray[np.float64]:
    """From the jets in each (share, bin), the mean number of times a pass draws one of them.

    A pass draws as many jets as there are. A share with no jets is left out.
    """
    filled = counts > 0
    totals = counts.sum(axis=1, keepdims=True)
    shares = np.array([[share.weight] for share in settings.shares]) * (totals > 0)
    shape = np.ones(counts.shape[1]) if settings.shape == "flat" else counts.sum(axis=0)
    rates = np.divide(shape, counts, out=np.zeros(counts.shape), where=filled)
    for _ in range(_CAPPING_ROUNDS):
        drawn = (rates * counts).sum(axis=1, keepdims=True)
        rates = np.minimum(rates * totals / np.where(drawn > 0, drawn, 1), settings.max_weight)
    drawn = (rates * counts).sum(axis=1, keepdims=True)
    scaled: NDArray[np.float64] = rates / np.where(drawn > 0, drawn, 1) * shares / shares.sum()
    return scaled * int(counts.sum())


def draw(rates: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.int64]:
    """Positions, each repeated its rate's number of times on average."""
    return np.repeat(np.arange(len(rates)), (rates + rng.random(len(rates))).astype(np.int64))
