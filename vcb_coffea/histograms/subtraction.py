"""Which further counts to hide, so that no sum or difference of the open ones shows the signal.

Suppose that changing the weight of each background event by at most 1% gives every open count just
what the signal would add to it. That then holds for each sum and difference of them too, so none
has more signal than 1% of the background events that are left in it. One linear program looks for
such weights, and the counts that it cannot match are hidden.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog

from vcb_coffea.histograms.fill import OUTSIDE, Indices
from vcb_coffea.histograms.layout import Array

_TOLERANCE = 1e-6


def membership(places: Indices, counts: int) -> sparse.csr_array:
    """Counts × events, from each event's place among all counts in each histogram."""
    event, column = np.nonzero(places != OUTSIDE)
    entries = np.ones(len(event)), (places[event, column], event)
    return sparse.csr_array(entries, (counts, len(places)))


def _distinct(places: Indices, weights: Array) -> tuple[Indices, Array]:
    """Events that no count tells apart, as one."""
    rows = np.ascontiguousarray(places).view((np.void, places.itemsize * places.shape[1])).ravel()
    _, first, which = np.unique(rows, return_index=True, return_inverse=True)
    return places[first], np.bincount(which, weights).astype(float)


def _without_negative(places: Indices, members: sparse.csr_array, weights: Array) -> Array:
    """Negative weights are taken off the positive ones, in the count where that costs most."""
    positive = weights.clip(min=0)
    left = (members @ weights) / np.maximum(members @ positive, np.finfo(float).tiny)
    return np.asarray(positive * np.append(left.clip(min=0), 1)[places].min(axis=1))


def _groups(places: Indices, yields: Array) -> Indices:
    """Events that get one change of weight, which bounds the size of the program.

    They share their rarest count, and one more that is drawn. Grouping can only hide more.
    """
    events, size = np.arange(len(places)), np.append(yields, np.inf)[places]
    rarest = size.argmin(axis=1)
    drawn = np.random.default_rng(0).random(places.shape) + (places != OUTSIDE)
    drawn[events, rarest] = 0
    pair = places[events, rarest] * np.int64(len(yields) + 1) + places[events, drawn.argmax(axis=1)]
    return np.unique(pair, return_inverse=True)[1]


def unmatched(
    places: Indices, background: Array, needed: Array, noise: Array, cost: Array
) -> NDArray[np.bool_]:
    """The counts to hide.

    Args:
        places: Background events × histograms: each one's place among the counts, or `OUTSIDE`.
        background: Their weights.
        needed: For each count, the least background that may go with its signal.
        noise: For each count, how much of that it may lack. This never helps a count that is
            subtracted.
        cost: Of hiding each count, for each unit of background. It is 0 if it is hidden already.
    """
    places, background = _distinct(places, background)
    members = membership(places, len(cost))
    weights = _without_negative(places, members, background)
    yields = members @ weights
    hidden = (cost > 0) & (yields == 0) & (np.abs(needed) > noise)
    if not len(rows := np.flatnonzero((cost > 0) & (yields > 0))):
        return np.asarray(hidden)
    groups = sparse.csr_array((weights, (np.arange(len(places)), _groups(places, yields))))
    scale = np.maximum(yields, np.abs(needed))[rows]
    effects = sparse.diags_array(1 / scale) @ members[rows] @ groups
    one, changes = sparse.eye_array(len(rows)), effects.shape[1]
    # The unknowns: each group's change, and each count's noise, shortfall and surplus.
    price = cost[rows] * scale / np.median(scale)
    upper = np.concatenate([np.ones(changes), noise[rows] / scale, np.full(2 * len(rows), np.inf)])
    lower = np.concatenate([-np.ones(changes), np.zeros(3 * len(rows))])
    best = linprog(
        np.concatenate([np.zeros(changes + len(rows)), price, price]),
        A_eq=sparse.hstack([effects, one, one, -one]),
        b_eq=needed[rows] / scale,
        bounds=np.column_stack([lower, upper]),
        method="highs-ipm",
    )
    missed = best.x[-2 * len(rows) :].reshape(2, -1).sum(axis=0) if best.success else np.inf
    hidden[rows] = missed > _TOLERANCE
    return np.asarray(hidden)
