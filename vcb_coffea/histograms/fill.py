"""Sums of events in a region's cells, for all variations at once.

Finding each event's cell once, and not once for each variation, is what makes this faster than
`Hist.fill`; benchmarks/filling.py compares the two.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import hist
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from vcb_coffea.histograms.layout import (
    METHODS,
    NOMINAL,
    SPLITS,
    Array,
    Method,
    RegionLayout,
    category_axis,
    entry_name,
    filled,
)

OUTSIDE = -1
"""The cell or block of an event that is not in a region."""
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Rows:
    """Simulated events, with a value for each in every array."""

    weight: Array
    split: Indices
    truth: Indices
    """Positions in `truths` and `groups`."""
    truths: Sequence[str]
    groups: Sequence[str]

    def __getitem__(self, chosen: Any) -> "Rows":
        return replace(
            self, weight=self.weight[chosen], split=self.split[chosen], truth=self.truth[chosen]
        )

    def sets(self, block: Indices) -> Iterator[tuple[int, int, int, Indices]]:
        """Each truth, split and block that has events, and their rows."""
        inside = np.flatnonzero(block != OUTSIDE)
        keys = np.stack([self.truth, self.split, block])[:, inside]
        order = np.lexsort(keys)
        starts = np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0))
        for start, rows in zip(starts, np.split(inside[order], starts[1:]), strict=False):
            truth, split, place = keys[:, order[start]].tolist()
            yield truth, split, place, rows


class RegionSums:
    """One region's sums over some events of one slice."""

    def __init__(self, layout: RegionLayout, variations: Mapping[Method, Sequence[str]]) -> None:
        self.layout, self.variations = layout, variations
        blocks, width = layout.blocks, layout.cells // layout.blocks
        direct, shape = ((len(SPLITS), len(variations[m]), blocks, width) for m in METHODS)
        self._direct: dict[str, Array] = defaultdict(lambda: np.zeros((2, *direct)))
        self._weighted: dict[str, Array] = defaultdict(lambda: np.zeros(shape))
        self._squares: dict[str, Array] = defaultdict(lambda: np.zeros((shape[0], blocks, width)))
        self._covariance: dict[str, Array] = defaultdict(
            lambda: np.zeros((shape[0], blocks, width, width))
        )

    def _columns(self, names: Sequence[str], method: Method = "weighted") -> list[int]:
        return [self.variations[method].index(name) for name in names]

    def add_direct(self, rows: Rows, cell: Indices, names: Sequence[str], ratios: Array) -> None:
        """Each event in its one cell. `ratios` is events × the named variations."""
        inside = np.flatnonzero(cell != OUTSIDE)
        shape = len(rows.truths), len(SPLITS), self.layout.cells
        key = np.ravel_multi_index((rows.truth[inside], rows.split[inside], cell[inside]), shape)
        keys, position = np.unique(key, return_inverse=True)
        weights = rows.weight[:, None] * ratios
        members = csr_array((np.ones(len(key)), (position, inside)), (len(keys), len(cell)))
        sums = np.stack([members @ weights, members @ weights**2])
        columns = self._columns(names, "direct")
        truth, split, cells = np.unravel_index(keys, shape)
        for label in np.unique(truth):
            target = self._direct[rows.truths[label]]
            own, flat = truth == label, target.reshape(*target.shape[:3], -1)
            flat[:, split[own, None], columns, cells[own, None]] += sums[:, own]

    def add_weighted(
        self,
        rows: Rows,
        block: Indices,
        names: Sequence[str],
        d_bc: Array,
        tags: Array,
        merge: csr_array | None = None,
    ) -> None:
        """Each event in every cell of its block, with probabilities that differ by variation.

        Args:
            rows: The events.
            block: Each one's bin of the axes that tags do not affect.
            names: The variations.
            d_bc: Events × bins of D_bc × variations. Without that axis, there is one bin.
            tags: Events × bins of tag pattern and score × variations.
            merge: The region's bins × those of `tags`, if these are finer.
        """
        columns, by_event = self._columns(names), tags.reshape(len(tags), prod(tags.shape[1:]))
        for truth, split, place, chosen in rows.sets(block):
            if d_bc.shape[1] > 1:
                left = d_bc[chosen] * rows.weight[chosen, None, None]
                sums = np.einsum("edv,ecv->cvd", left, tags[chosen], optimize=True)
            else:
                # A sparse row picks the events without copying their many chances.
                picked = csr_array((rows.weight[chosen], chosen, [0, len(chosen)]), (1, len(tags)))
                sums = picked @ by_event
            sums = sums.reshape(tags.shape[1], -1)
            sums = (sums if merge is None else merge @ sums).T.reshape(len(columns), -1)
            self._weighted[rows.truths[truth]][split, columns, place] += sums

    def add_nominal(
        self, rows: Rows, block: Indices, names: Sequence[str], chances: Array, ratios: Array
    ) -> None:
        """Variations that only reweigh events, and the second moments of the nominal yields.

        `chances` is events × the cells of a block, and `ratios` events × the named variations.
        """
        columns, weights = self._columns(names), ratios * rows.weight[:, None]
        for truth, split, place, chosen in rows.sets(block) if names else ():
            varied = weights[chosen].T @ chances[chosen]
            self._weighted[rows.truths[truth]][split, columns, place] += varied
        first_of_group = np.array([rows.groups.index(group) for group in rows.groups], np.int64)
        by_group = replace(rows, truth=first_of_group[rows.truth])
        for truth, split, place, chosen in by_group.sets(block):
            group, own = rows.groups[truth], chances[chosen]
            own *= rows.weight[chosen, None]
            self._squares[group][split, place] += rows.weight[chosen] @ own
            self._covariance[group][split, place] += own.T @ own

    def histograms(self, region: str, sample: str, dataset: str) -> dict[str, hist.Hist]:
        layout, splits = self.layout, category_axis("split", SPLITS)
        found, nominal = {}, np.zeros((len(METHODS), len(SPLITS), layout.cells))
        sums: dict[Method, dict[str, Array]] = {"direct": self._direct, "weighted": self._weighted}
        for method, by_truth in sums.items():
            if not by_truth:
                continue
            stacked = np.stack(list(by_truth.values()), axis=-5)
            values, variances = stacked if method == "direct" else (stacked, None)
            truths = category_axis("truth", list(by_truth), growth=True)
            axes = truths, splits, category_axis("variation", self.variations[method])
            found[entry_name(region, method, sample)] = layout.histogram(
                values, *axes, variances=variances
            )
            total = values[:, :, self.variations[method].index(NOMINAL)].sum(axis=0)
            nominal[METHODS.index(method)] = total.reshape(len(SPLITS), -1)
        for group, covariance in self._covariance.items():
            sizes = zip(("block", "cell", "partner"), covariance.shape[1:], strict=True)
            cells = [hist.axis.Integer(0, size, name=name, flow=False) for name, size in sizes]
            found[entry_name(region, "covariance", group)] = filled([splits, *cells], covariance)
            squares = layout.histogram(self._squares[group], splits)
            found[entry_name(region, "squares", group)] = squares
        if not layout.is_control_plot:
            leading = category_axis("slice", [dataset], True), category_axis("method", METHODS)
            found[entry_name(region, "slices")] = layout.histogram(nominal, *leading, splits)
        return found
