"""Sums over thousands of candidate bins at once, and the precision that a set of them gives."""

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.histograms.channel import CellYields
from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.regions import FLAVOUR_TAG, effective_events

#: Candidates × bins × (lower d_bc, upper d_bc, lower score, upper score), as edge numbers.
Boxes = NDArray[np.int64]


def _tail_sums(values: Array, axes: tuple[int, ...]) -> Array:
    """Sums from each edge upwards. Starting at the top keeps the sparse tails exact."""
    padded = np.pad(values, [(0, int(axis in axes)) for axis in range(values.ndim)])
    for axis in axes:
        padded = np.flip(np.flip(padded, axis).cumsum(axis), axis)
    return np.ascontiguousarray(padded)


class Grid:
    def __init__(self, cells: CellYields) -> None:
        total = cells.nominal.sum(axis=0)
        ups = [name for name in cells.variations if name.endswith("_up")]
        shifts = [cells.variations[name].sum(axis=0) - total for name in ups]
        toys = cells.map_toys.sum(axis=1)
        if len(toys) > 1:
            shifts += list((toys - toys.mean(axis=0)) / np.sqrt(len(toys) - 1))
        self._is_flavour_tag = np.zeros(len(shifts), dtype=bool)
        self._is_flavour_tag[: len(ups)] = [name.startswith(FLAVOUR_TAG) for name in ups]
        self._is_map = np.arange(len(shifts)) >= len(ups)
        self._nominal = _tail_sums(np.moveaxis(cells.nominal, 0, -1), (0, 1))
        self._shifts = _tail_sums(
            np.moveaxis(np.reshape(shifts, (-1, *total.shape)), 0, -1), (0, 1)
        )
        self._signal = _tail_sums(cells.moments[0], (0, 1, 2))
        self._background = _tail_sums(cells.moments[1:].sum(axis=0), (0, 1, 2))
        self._total = self._signal + self._background
        self._order = [2, 3, 0, 1] if cells.spread == "d_bc" else [0, 1, 2, 3]

    def effective_events(self, boxes: Boxes) -> Array:
        """Each candidate's fewest, of its bins' backgrounds and of its whole signal."""
        yields = self._sum(self._nominal, boxes)
        variance = self._covariance(self._background, boxes, boxes)
        fewest = effective_events(yields[..., 1:].sum(axis=-1), variance).min(axis=1)
        # A candidate's bins together make one rectangle.
        hull = np.where([True, False, True, False], boxes.min(axis=1), boxes.max(axis=1))
        signal_variance = self._covariance(self._signal, hull, hull)
        signal = effective_events(yields[..., 0].sum(axis=1), signal_variance)
        return np.asarray(np.minimum(fewest, signal))

    def is_filled(self, boxes: Boxes) -> NDArray[np.bool_]:
        yields = self._sum(self._nominal, boxes)
        filled = (yields.sum(axis=2) > 0).all(axis=1) & (yields[..., 0].sum(axis=1) > 0)
        return np.asarray(filled)

    def error(
        self,
        boxes: Boxes,
        luminosity: float,
        r: float,
        calibrated: bool,
        flavour_tag_scale: float = 1.0,
        simulation_scale: float = 1.0,
    ) -> Array:
        """Each candidate's total relative uncertainty on |Vcb|; infinite where it has none.

        This is the workspace's Fisher matrix, with the constrained parameters folded into the
        covariance of the bins. If `calibrated`, each slice of D_bc has a free scale factor.
        """
        yields = self._sum(self._nominal, boxes) * luminosity
        signal, top_bc, hadronic_w, _ = np.moveaxis(yields, -1, 0)
        kinds = [self._is_flavour_tag, self._is_map]
        shifts = self._sum(self._shifts, boxes)
        shifts *= np.select(kinds, [flavour_tag_scale, simulation_scale**0.5], default=1.0)
        covariance = self._covariance(self._total, boxes[:, :, None], boxes[:, None, :])
        covariance = (
            simulation_scale * covariance + shifts @ shifts.swapaxes(1, 2)
        ) * luminosity**2
        total = yields.sum(axis=2)
        covariance += np.where(total > 0, total, 1)[:, None] * np.eye(boxes.shape[1])

        slopes = (signal - r / (1 - r) * (top_bc + hadronic_w))[..., None]
        if calibrated:
            starts = np.diff(boxes[..., 0], axis=1, prepend=boxes[:, :1, 0]) != 0
            in_slice = starts.cumsum(axis=1)[..., None] == np.arange(starts.sum(axis=1).max() + 1)
            slopes = np.concatenate([slopes, (signal + top_bc)[..., None] * in_slice], axis=2)
        fisher = slopes.swapaxes(1, 2) @ np.linalg.solve(covariance, slopes)
        ridge = 1e-12 * np.diagonal(fisher, axis1=1, axis2=2) + 1e-30
        variance = np.linalg.inv(fisher + ridge[:, None] * np.eye(ridge.shape[1]))[:, 0, 0]
        return np.where(self.is_filled(boxes) & (variance > 0), np.sqrt(abs(variance)) / 2, np.inf)

    @staticmethod
    def _sum(table: Array, boxes: Boxes) -> Array:
        d_low, d_high, low, high = np.moveaxis(boxes, -1, 0)
        corner = table[d_low, low]
        found = (corner - table[d_high, low]) - (table[d_low, high] - table[d_high, high])
        return np.where(abs(found) > 1e-12 * abs(corner), found, 0.0)  # empty, but for rounding

    def _covariance(self, table: Array, first: Boxes, second: Boxes) -> Array:
        start_a, stop_a, low_a, high_a = np.moveaxis(first[..., self._order], -1, 0)
        start_b, stop_b, low_b, high_b = np.moveaxis(second[..., self._order], -1, 0)
        start = np.maximum(start_a, start_b)
        stop = np.maximum(start, np.minimum(stop_a, stop_b))

        def corner(a: Boxes, b: Boxes) -> Array:
            return np.asarray(table[start, a, b] - table[stop, a, b])

        return (corner(low_a, low_b) - corner(low_a, high_b)) - (
            corner(high_a, low_b) - corner(high_a, high_b)
        )
