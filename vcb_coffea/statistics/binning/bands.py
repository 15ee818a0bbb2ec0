"""Bins as bands of D_bc that are each cut in score, and the changes to try."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from vcb_coffea.config.fit import Shape


class Band(NamedTuple):
    """Edges are given by their numbers on the histograms' axes."""

    d_low: int
    d_high: int
    score_edges: tuple[int, ...]


#: From the tightest slice to the loosest.
Binning = tuple[Band, ...]


def boxes_of(binning: Binning) -> list[tuple[int, int, int, int]]:
    return [
        (part.d_low, part.d_high, low, high)
        for part in binning
        for low, high in pairwise(part.score_edges)
    ]


def score_changes(binning: Binning, limits: Shape) -> Iterator[Binning]:
    """Each way to add one edge of score to a slice."""
    for position, part in enumerate(binning):
        if len(part.score_edges) > limits.max_score_bins:
            continue
        for edge in range(part.score_edges[-1]):
            if edge not in part.score_edges:
                finer = part._replace(score_edges=tuple(sorted((*part.score_edges, edge))))
                yield (*binning[:position], finer, *binning[position + 1 :])


def d_bc_changes(binning: Binning, limits: Shape) -> Iterator[Binning]:
    """Each way to move a slice's lower edge, to split a slice or to add a looser one."""
    has_room = len(binning) < limits.max_d_bc_slices
    for position, part in enumerate(binning):
        before, after = binning[:position], binning[position + 1 :]
        for edge in range(after[0].d_low + 1 if after else 0, part.d_high):
            upper = part._replace(d_low=edge)
            if edge != part.d_low:
                yield (*before, upper, *(n._replace(d_high=edge) for n in after[:1]), *after[1:])
            if has_room and edge > part.d_low:
                yield (*before, upper, part._replace(d_high=edge), *after)
    if has_room:
        last = binning[-1]
        top = last.score_edges[-1]
        for edge in range(last.d_low):
            for cut in range(1, top, 2):
                yield (*binning, Band(edge, last.d_low, (0, cut, top)))
