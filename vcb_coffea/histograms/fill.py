"""Fill a channel's histograms from plain arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import hist
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import InputError
from vcb_coffea.histograms.layout import (
    FLAVOUR_TAG_PREFIX,
    METHODS,
    NOMINAL,
    PROCESSES,
    SPLITS,
    Layout,
    process_index,
)


@dataclass(frozen=True)
class Rows:
    """One value for each row. `category` and `split` index their axes."""

    is_wcb: NDArray[Any]
    category: NDArray[Any]
    split: NDArray[Any]
    weight: NDArray[Any]
    variations: Mapping[str, NDArray[Any]]
    """The factor on the weight, for every variation but the nominal one."""


def bin_index(edges: Sequence[float], values: Any, name: str) -> NDArray[np.int64]:
    """Bins include their lower edge, and the last one its upper edge too."""
    values = np.asarray(values, dtype=np.float64)
    if not ((values >= edges[0]) & (values <= edges[-1] + 1e-6)).all():
        raise InputError(f"a {name} value is outside {edges[0]} to {edges[-1]}, or not finite")
    return np.asarray(np.searchsorted(edges[1:-1], values, side="right"))


def _sums(shape: Sequence[int], index: Sequence[Any], weight: Any) -> NDArray[np.float64]:
    *index, weight = np.broadcast_arrays(*index, weight)
    flat = np.ravel_multi_index([np.asarray(i, np.int64) for i in index], shape).ravel()
    sums = np.bincount(flat, weight.ravel(), minlength=int(np.prod(shape)))
    return np.asarray(sums, dtype=np.float64).reshape(shape)


def _varied_sums(
    layout: Layout, rows: Rows, d_bin: Any, score_bin: Any, weight: Any, power: int
) -> NDArray[np.float64]:
    """Sums by is_wcb, category, split, variation, d_bc and score. `weight` is rows × outcomes."""
    plane = len(layout.d_bc_edges) - 1, len(layout.score_edges) - 1
    shape = (2, len(layout.categories), len(SPLITS), *plane)
    index = rows.is_wcb[:, None], rows.category[:, None], rows.split[:, None], d_bin, score_bin
    factors = (1.0 if n == NOMINAL else rows.variations[n][:, None] for n in layout.variations)
    return np.stack([_sums(shape, index, (weight * f) ** power) for f in factors], axis=3)


def fill_direct(layout: Layout, sample: str, rows: Rows, d_bc: Any, score: Any) -> hist.Hist:
    d_bin = bin_index(layout.d_bc_edges, d_bc, "d_bc")[:, None]
    score_bin = bin_index(layout.score_edges, score, "score")[:, None]
    filled = layout.yields(sample, "direct")
    view = filled.view()
    view.value[0] = _varied_sums(layout, rows, d_bin, score_bin, rows.weight[:, None], 1)
    view.variance[0] = _varied_sums(layout, rows, d_bin, score_bin, rows.weight[:, None], 2)
    return filled


def fill_observed(layout: Layout, d_bc: Any, score: Any) -> hist.Hist:
    filled = layout.observed()
    index = (
        bin_index(layout.d_bc_edges, d_bc, "d_bc"),
        bin_index(layout.score_edges, score, "score"),
    )
    filled.view()[...] = _sums(filled.shape, index, 1.0)
    return filled


def fill_weighted(
    layout: Layout,
    sample: str,
    rows: Rows,
    *,
    d_bc: Any,
    score: Any,
    probability: NDArray[Any],
    toys: Iterable[NDArray[Any]],
    parent: NDArray[Any],
    spread: Literal["d_bc", "score"],
) -> dict[str, hist.Hist]:
    """Fill rows that each have several outcomes.

    `d_bc`, `score`, `probability` and each of `toys` (the probability under a fluctuation of the
    efficiency maps) broadcast to rows × outcomes. Rows with the same `parent` are one simulated
    event, and differ only along the `spread` axis.
    """
    d_bin = bin_index(layout.d_bc_edges, d_bc, "d_bc")
    score_bin = bin_index(layout.score_edges, score, "score")
    weight = rows.weight[:, None] * probability
    weighted = layout.yields(sample, "weighted")
    weighted.view()[0] = _varied_sums(layout, rows, d_bin, score_bin, weight, 1)

    process = process_index(rows.is_wcb, np.asarray(layout.categories)[rows.category])
    shape = (len(PROCESSES), len(SPLITS), *weighted.shape[-2:])
    index = process[:, None], rows.split[:, None], d_bin, score_bin
    toy_sums = [_sums(shape, index, rows.weight[:, None] * toy) for toy in toys]
    toy_yields = layout.toys(len(toy_sums))
    toy_yields.view()[...] = np.stack(toy_sums, axis=2)

    covariance = layout.covariance(spread)
    spread_bin, fixed_bin = (d_bin, score_bin) if spread == "d_bc" else (score_bin, d_bin)
    target = np.moveaxis(covariance.view(), 2, 3) if spread == "d_bc" else covariance.view()
    _, first_row, event = np.unique(parent, return_index=True, return_inverse=True)
    if len(first_row):
        by_event = _sums((len(first_row), target.shape[-1]), (event[:, None], spread_bin), weight)
        cells = process, rows.split, np.broadcast_to(fixed_bin, weight.shape)[:, 0]
        group = np.ravel_multi_index(cells, target.shape[:3])[first_row]
        for label in np.unique(group):
            members = by_event[group == label]
            target[np.unravel_index(label, target.shape[:3])] = members.T @ members
    return {"weighted": weighted, "weighted_covariance": covariance, "weighted_toys": toy_yields}


def renormalise_flavour_tags(histograms: Mapping[str, hist.Hist]) -> None:
    """Scale each flavour-tagging variation to keep each sample's yield before tagging.

    It works in place on the sum over all chunks, and a second call changes nothing.
    """
    if "before_tagging" not in histograms:
        return
    before = histograms["before_tagging"]
    sums = before.view()
    is_tagging = [name.startswith(FLAVOUR_TAG_PREFIX) for name in before.axes["variation"]]
    scale = np.divide(sums[..., :1], sums, out=np.ones_like(sums), where=(sums != 0) & is_tagging)
    sums *= scale
    for position, method in enumerate(METHODS):
        if method in histograms:
            order = [before.axes["dataset"].index(s) for s in histograms[method].axes["dataset"]]
            view = histograms[method].view()
            view *= scale[order, position][:, None, None, None, :, None, None]
