"""Choosing, from the simulation alone, the cells in which a blind analysis hides its data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.histograms.blinding import MAX_OPEN_SIGNAL, State, States
from vcb_coffea.histograms.fill import OUTSIDE, Indices
from vcb_coffea.histograms.layout import Array, RegionLayout
from vcb_coffea.histograms.subtraction import membership, unmatched

Flags = NDArray[np.bool_]

# The 90% upper limit on a Poisson mean, where no event is seen.
_UNSEEN_EVENTS = 2.3
# A control plot without a score is what shows the bulk of the data, so it loses a bin last.
_COST_OF_PLAIN_PLOT = 30.0


@dataclass(frozen=True)
class Simulated:
    """Simulated events, in all histograms of an analysis."""

    cells: Indices
    """Events × histograms, with `OUTSIDE` where one does not hold the event."""
    weight: Array
    is_signal: Flags

    def __getitem__(self, chosen: Flags) -> "Simulated":
        return Simulated(self.cells[chosen], self.weight[chosen], self.is_signal[chosen])

    def sums(self, column: int, layout: RegionLayout) -> Array:
        """In one histogram's cells: the signal, the background, and the variance of each."""
        cell = self.cells[:, column]
        inside, kinds = cell != OUTSIDE, (self.is_signal, ~self.is_signal)
        return np.array(
            [
                np.bincount(cell[own], self.weight[own] ** power, layout.cells)
                for power in (1, 2)
                for own in (inside & kind for kind in kinds)
            ],
            float,
        )


def _rising(layout: RegionLayout) -> tuple[int, ...]:
    return tuple(index for index, axis in enumerate(layout.axes) if axis.rises)


def _tails(sums: Array, layout: RegionLayout) -> Array:
    """Single cells are too noisy to judge, so each is taken with all that are more signal-like."""
    tails = sums.reshape(len(sums), *layout.shape)
    for index in _rising(layout):
        tails = np.flip(np.flip(tails, index + 1).cumsum(index + 1), index + 1)
    return tails.reshape(sums.shape)


def _with_more_signal_like(hidden: Flags, layout: RegionLayout) -> Flags:
    hidden = hidden.reshape(layout.shape)
    for index in _rising(layout):
        hidden = np.logical_or.accumulate(hidden, index)
    return hidden.ravel()


def _by_themselves(sums: Array, unseen: float, layout: RegionLayout) -> Array:
    """The cost of hiding each cell, which is 0 where it is enriched or too thin to judge."""
    signal, background, _, variance = _tails(sums, layout)
    most, allowed = signal.clip(min=0) + unseen, MAX_OPEN_SIGNAL * (background - np.sqrt(variance))
    is_open = ~_with_more_signal_like(~(most < allowed), layout)
    cost = np.zeros(layout.cells)
    cost[is_open] = 1 + np.log(allowed[is_open] / most[is_open])
    is_plain_plot = layout.is_control_plot and not _rising(layout)
    return cost * (_COST_OF_PLAIN_PLOT if is_plain_plot else 1)


def _most_signal(events: Simulated, costs: Sequence[Array], unseen: Sequence[float]) -> Array:
    """At each event: its signal, and a share of what may be unseen in the hidden cells."""
    extra = np.zeros(len(events.weight))
    for cell, cost, missed in zip(events.cells.T, costs, unseen, strict=True):
        share = np.abs(events.weight) * ((cell != OUTSIDE) & (cost[cell] == 0))
        if cost.any() and share.any():
            extra = np.maximum(extra, missed * share / share.sum())
    return np.asarray(events.weight * events.is_signal + extra)


def _against_subtraction(
    events: Simulated, layouts: Sequence[RegionLayout], costs: list[Array], unseen: Sequence[float]
) -> list[Array]:
    """The same costs, with 0 for the cells that must be hidden as well."""
    starts, cost = np.cumsum([0, *(layout.cells for layout in layouts)]), np.concatenate(costs)
    places = np.where(events.cells == OUTSIDE, OUTSIDE, events.cells + starts[:-1].astype(np.int32))
    needed = membership(places, len(cost)) @ _most_signal(events, costs, unseen) / MAX_OPEN_SIGNAL
    sums = np.hstack([events.sums(column, layout) for column, layout in enumerate(layouts)])
    # A cell with a few signal events, in a tail that is not enriched, may lack its background.
    error = np.sqrt(sums[2]) / MAX_OPEN_SIGNAL
    is_sparse = np.abs(sums[0]) / MAX_OPEN_SIGNAL <= 3 * error
    noise = np.where(is_sparse, needed - sums[1].clip(min=0), 0).clip(min=0)
    background = places[~events.is_signal], events.weight[~events.is_signal]
    hidden = np.split(unmatched(*background, needed, noise, cost), starts[1:-1])
    return [
        np.where(_with_more_signal_like(more, layout), 0, own)
        for more, own, layout in zip(hidden, costs, layouts, strict=True)
    ]


def _states(is_open: Flags, sums: Array, layout: RegionLayout) -> States:
    """Fits add up cells along observables, and one that no event reaches must not spoil that."""
    states = np.where(is_open, State.OPEN, State.HIDDEN).astype(np.int8).reshape(layout.shape)
    squares = sums[2:].sum(axis=0).reshape(layout.shape)
    is_empty = np.broadcast_to(squares.sum(_rising(layout), keepdims=True) == 0, layout.shape)
    for index in (n for n, axis in enumerate(layout.axes) if not axis.rises):
        is_hidden = states == State.HIDDEN
        none_hidden = ~(is_hidden & ~is_empty).any(index, keepdims=True)
        states[is_empty & none_hidden & ~is_hidden.all(index, keepdims=True)] = State.EMPTY
    return states.ravel()


def choose_states(
    layouts: Sequence[RegionLayout], accounts: Sequence[Simulated], signal_weights: Sequence[float]
) -> list[States]:
    """The state of each cell of each histogram.

    Args:
        layouts: Of every region and control plot that shows data.
        accounts: The simulation that fills them. Any further one is another account of which
            events they share, and subtraction is made safe in each.
        signal_weights: For each histogram, what one simulated event of the signal weighs. It is
            infinite where there are too few to judge.
    """
    sums = [accounts[0].sums(column, layout) for column, layout in enumerate(layouts)]
    unseen = [_UNSEEN_EVENTS * weight for weight in signal_weights]
    costs = list(map(_by_themselves, sums, unseen, layouts))
    for events in accounts:
        costs = _against_subtraction(events, layouts, costs, unseen)
    return list(map(_states, (cost > 0 for cost in costs), sums, layouts))
