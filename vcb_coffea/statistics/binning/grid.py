"""Sums over thousands of candidate bins at once, and the precision that a set of them gives."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.histograms.cells import Cells, effective_events
from vcb_coffea.histograms.layout import FLAVOUR_TAG_PREFIX, Array
from vcb_coffea.statistics.model.binned import used_groups
from vcb_coffea.statistics.model.model import Model
from vcb_coffea.statistics.model.templates import linearised, make_templates

#: Candidates × bins × (lower and upper edge on the first axis, and on the second), as numbers.
Boxes = NDArray[np.int64]
_SIGNS = np.array([1, -1, -1, 1])


def _tail_sums(values: Array, axes: tuple[int, ...]) -> Array:
    """Sums from each edge upwards. Starting at the top keeps the sparse tails exact."""
    padded = np.pad(values, [(0, int(axis in axes)) for axis in range(values.ndim)])
    for axis in axes:
        padded = np.flip(np.flip(padded, axis).cumsum(axis), axis)
    return np.ascontiguousarray(padded)


class Grid:
    """A region's cells, on the plane of two axes.

    Args:
        model: The fit.
        cells: The events.
        plane: Bins of the first axis × bins of the second × cells.
        regions: The fit region of each of a candidate's bins.
    """

    def __init__(self, model: Model, cells: Cells, plane: Array, regions: Sequence[str]) -> None:
        self._model, self._cells, self._regions = model, cells, regions
        self._plane, self._members = plane.shape[:2], plane.reshape(-1, plane.shape[-1])
        signal, others = used_groups(model, cells)
        self._yields = self._table(np.array([cells.total(*signal), cells.total(*others)]))
        self._signal, self._background = (
            _tail_sums(
                cells.covariance(self._members, *groups).reshape(self._plane * 2), (0, 1, 2, 3)
            ).reshape(len(self._yields), -1)
            for groups in (signal, others)
        )
        self._terms: tuple[Array, list[str], list[str]] | None = None

    def _table(self, rows: Array) -> Array:
        """From rows × cells to corners × rows."""
        on_plane = (self._members @ rows.T).reshape(*self._plane, len(rows))
        return _tail_sums(on_plane, (0, 1)).reshape(-1, len(rows))

    def _corners(self, boxes: Boxes) -> Boxes:
        return np.asarray(
            boxes[..., [0, 1, 0, 1]] * (self._plane[1] + 1) + boxes[..., [2, 2, 3, 3]]
        )

    @staticmethod
    def _sum(at_corners: Array) -> Array:
        found = _SIGNS @ at_corners
        # An empty box must be exactly empty, whatever the rounding.
        return np.where(abs(found) > 1e-12 * abs(at_corners[..., 0, :]), found, 0.0)

    @staticmethod
    def _covariance(table: Array, first: Boxes, second: Boxes) -> Array:
        return np.asarray(table[first[..., :, None], second[..., None, :]] @ _SIGNS @ _SIGNS)

    def effective_events(self, boxes: Boxes) -> Array:
        """Each candidate's fewest, of its bins' backgrounds and of its whole signal."""
        corners = self._corners(boxes)
        yields = self._sum(self._yields[corners])
        variance = self._covariance(self._background, corners, corners)
        fewest = effective_events(yields[..., 1], variance.clip(min=0)).min(axis=1)
        # A candidate's bins together make one rectangle.
        hull = np.where([True, False, True, False], boxes.min(axis=1), boxes.max(axis=1))
        variance = self._covariance(self._signal, self._corners(hull), self._corners(hull))
        signal = effective_events(yields[..., 0].sum(axis=1), variance.clip(min=0))
        return np.asarray(np.minimum(fewest, signal))

    def is_filled(self, boxes: Boxes) -> NDArray[np.bool_]:
        yields = self._sum(self._yields[self._corners(boxes)])
        return np.asarray((yields.sum(axis=2) > 0).all(axis=1) & (yields[..., 0].sum(axis=1) > 0))

    def _linear_terms(self) -> tuple[Array, list[str], list[str]]:
        """Region × corner × (total, each free factor, each systematic)."""
        if self._terms is None:
            model, cells, size = self._model, self._cells, self._cells.layout.cells
            places = dict.fromkeys(self._regions, slice(size))
            templates = make_templates(model, places, cells, None)
            each = [
                linearised(model, [t for t in templates if t.region == region], places, size)
                for region in self._regions
            ]
            factors = list(dict.fromkeys([model.poi, *(n for one in each for n in one.slopes)]))
            shifts = list(dict.fromkeys(name for one in each for name in one.shifts))
            nothing = np.zeros(size)
            rows = [
                [
                    one.total,
                    *(one.slopes.get(name, nothing) for name in factors),
                    *(one.shifts.get(name, nothing) for name in shifts),
                ]
                for one in each
            ]
            self._terms = np.array([self._table(np.array(own)) for own in rows]), factors, shifts
        return self._terms

    def error(self, boxes: Boxes, luminosity: float, flavour_tag_scale: float = 1.0) -> Array:
        """Each candidate's uncertainty on the measured factor; infinite where it has none.

        This is the workspace's Fisher matrix without the simulation's error, and with the
        constrained parameters folded into the covariance of the bins.
        """
        (table, factors, names), corners = self._linear_terms(), self._corners(boxes)
        terms = self._sum(table[np.arange(len(table))[:, None], corners]) * luminosity
        total, slopes, shifts = np.split(terms, [1, 1 + len(factors)], axis=2)
        shifts *= [flavour_tag_scale if n.startswith(FLAVOUR_TAG_PREFIX) else 1.0 for n in names]
        own = np.where(total > 0, total + (self._model.floor * total) ** 2, 1)
        covariance = shifts @ shifts.swapaxes(1, 2) + own * np.eye(boxes.shape[1])

        fisher = slopes.swapaxes(1, 2) @ np.linalg.solve(covariance, slopes)
        ridge = 1e-12 * np.diagonal(fisher, axis1=1, axis2=2) + 1e-30
        variance = np.linalg.inv(fisher + ridge[:, None] * np.eye(ridge.shape[1]))[:, 0, 0]
        return np.where(self.is_filled(boxes) & (variance > 0), np.sqrt(abs(variance)), np.inf)
