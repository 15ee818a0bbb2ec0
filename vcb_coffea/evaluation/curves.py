"""Tables that both kinds of tagger share: ROC curves and binned efficiencies."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.evaluation import metrics
from vcb_coffea.evaluation.metrics import INTERVAL_COLUMNS, Scores
from vcb_coffea.results.table import Cell, Table

MIN_PASSING = 10
"""A threshold is set on a sample only if this many of its jets pass."""
_CURVE_EFFICIENCIES = np.linspace(0.02, 1, 50).round(2).tolist()
_NAMES = ("discriminant", "signal", "background")


class Contest(NamedTuple):
    """A discriminant's values for signal and background jets."""

    discriminant: str
    signal: str
    background: str
    signal_scores: Scores
    background_scores: Scores


def roc_tables(
    contests: Sequence[Contest], efficiencies: Sequence[float], selection: str
) -> list[Table]:
    """Areas, rejections at some signal efficiencies, and the whole curves."""
    areas: list[Sequence[Cell]] = []
    rejections: list[Sequence[Cell]] = []
    curves: list[Sequence[Cell]] = []
    for discriminant, signal_name, background_name, signal, background in contests:
        if not (len(signal) and len(background)):
            continue
        names = discriminant, signal_name, background_name
        areas.append((*names, len(signal), len(background), *metrics.auc(signal, background)))
        rejections += [
            (*names, at, *metrics.efficiency_at(signal, at, background).inverse())
            for at in efficiencies
        ]
        curves += [
            (*names, at, *metrics.efficiency_at(signal, at, background))
            for at in _CURVE_EFFICIENCIES
        ]
    counted = (*_NAMES, "signal jets", "background jets", "AUC", *INTERVAL_COLUMNS)
    at_efficiency = (*_NAMES, "signal efficiency")
    no_value = "With no background jet left, a rejection has only its lower bound."
    return [
        Table("auc", "Area under the ROC curve", counted, areas, [selection]),
        Table(
            "rejection",
            "Background rejection",
            (*at_efficiency, "rejection", *INTERVAL_COLUMNS),
            rejections,
            [selection, no_value],
        ),
        Table("roc", "ROC curves", (*at_efficiency, "mistag", *INTERVAL_COLUMNS), curves),
    ]


def binned_efficiency(
    values: NDArray[Any], passes: NDArray[np.bool_], edges: Sequence[float]
) -> Iterator[tuple[float, ...]]:
    """Each filled bin's edges, and its efficiency with the interval."""
    for low, high in pairwise(edges):
        inside = (values >= low) & (values < high)
        if inside.any():
            yield (low, high, *metrics.share(passes[inside]))
