"""Read yields, with their errors, from a channel's histograms."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import hist
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.layout import (
    NOMINAL,
    OUTSIDE_WINDOW,
    PROCESSES,
    SPLITS,
    Method,
    process_index,
)

Split = Literal["tune", "quote", "all"]
Array = NDArray[np.float64]


@dataclass(frozen=True)
class Box:
    """A rectangle whose sides are bin edges, or infinite."""

    d_bc: tuple[float, float] = (-np.inf, np.inf)
    score: tuple[float, float] = (-np.inf, np.inf)


@dataclass(frozen=True)
class BoxYields:
    """Yields at 1/fb, indexed by process (as in `PROCESSES`) and box."""

    nominal: Array
    covariance: Array
    """Process × box × box, from the finite number of events, with the maps held fixed."""
    variations: dict[str, Array]
    map_toys: Array
    """Toy × process × box, under fluctuations of the maps. Direct tagging has no toys."""


@dataclass(frozen=True)
class CellYields:
    """Yields at 1/fb in every bin, as process × d_bc × score."""

    nominal: Array
    variations: dict[str, Array]
    map_toys: Array
    """With the toy as the first axis."""
    spread: Literal["d_bc", "score"]
    """The axis along which one event may be in several bins."""
    moments: Array
    """Covariance of the bins, as process × the other axis × spread × spread."""


def overlap_limit(
    rule: Literal["boosted_regions", "w_candidate"], d_bc_threshold: float, method: Method
) -> float:
    """The upper d_bc edge of a resolved box that shares no event with the boosted regions."""
    if rule == "w_candidate":
        return OUTSIDE_WINDOW
    # Sampled tags lose their correlation with D_bc, so the whole mass window goes.
    return d_bc_threshold if method == "direct" else 0.0


def edge_index(edges: Array, value: float, name: str) -> int:
    index = int(np.abs(edges - value).argmin())
    if abs(edges[index] - value) > 1e-9:
        raise ConfigError(f"{name} = {value} is not a bin edge of these histograms")
    return index


def _inside(edges: Array, ranges: Sequence[tuple[float, float]], name: str) -> Array:
    """Box × bin: 1 where the bin is in the range."""
    limits = np.asarray(ranges, dtype=np.float64).reshape(-1, 2)
    for limit in np.unique(limits[np.isfinite(limits)]):
        edge_index(edges, limit, name)
    centres = (edges[1:] + edges[:-1]) / 2
    return ((centres > limits[:, :1]) & (centres < limits[:, 1:])).astype(np.float64)


class ChannelHistograms(Mapping[str, hist.Hist]):
    """One processor's output, summed over all chunks. `layout` lists the standard entries."""

    def __init__(self, histograms: Mapping[str, hist.Hist], tuning_fraction: float) -> None:
        self._histograms = dict(histograms)
        self.tuning_fraction = tuning_fraction
        self._cells: dict[tuple[Method, Split], CellYields] = {}

    def __getitem__(self, name: str) -> hist.Hist:
        return self._histograms[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._histograms)

    def __len__(self) -> int:
        return len(self._histograms)

    @property
    def d_bc_edges(self) -> Array:
        return np.asarray(self["direct"].axes["d_bc"].edges)

    @property
    def score_edges(self) -> Array:
        return np.asarray(self["direct"].axes["score"].edges)

    def cells(self, method: Method, split: Split = "all") -> CellYields:
        """A single split is scaled up to stand for all events."""
        if (method, split) not in self._cells:
            self._cells[method, split] = self._make_cells(method, split)
        return self._cells[method, split]

    def yields(self, boxes: Sequence[Box], method: Method, split: Split = "all") -> BoxYields:
        """The sums of `cells` in each box. Boxes may overlap."""
        cells = self.cells(method, split)
        in_d, in_score = self._masks(boxes)

        def in_boxes(planes: Array) -> Array:
            summed: Array = ((planes @ in_score.T) * in_d.T).sum(axis=-2)
            return summed

        in_other, in_spread = (in_score, in_d) if cells.spread == "d_bc" else (in_d, in_score)
        covariance = np.zeros((len(PROCESSES), len(boxes), len(boxes)))
        for position, inside in enumerate(in_other.T):
            members = inside[:, None] * in_spread
            covariance += members @ cells.moments[:, position] @ members.T
        return BoxYields(
            nominal=in_boxes(cells.nominal),
            covariance=covariance,
            variations={name: in_boxes(planes) for name, planes in cells.variations.items()},
            map_toys=in_boxes(cells.map_toys),
        )

    def observed(self, boxes: Sequence[Box]) -> Array | None:
        """Counts of the data sample, if there is one."""
        if "observed" not in self:
            return None
        in_d, in_score = self._masks(boxes)
        counts: Array = ((in_d @ self["observed"].values()) * in_score).sum(axis=1)
        return counts

    def _masks(self, boxes: Sequence[Box]) -> tuple[Array, Array]:
        return (
            _inside(self.d_bc_edges, [box.d_bc for box in boxes], "d_bc"),
            _inside(self.score_edges, [box.score for box in boxes], "score"),
        )

    def _make_cells(self, method: Method, split: Split) -> CellYields:
        share = np.ones(len(SPLITS))
        if split != "all":
            fraction = self.tuning_fraction if split == "tune" else 1 - self.tuning_fraction
            share = (np.array(SPLITS) == split) / fraction

        def over_splits(values: Array, power: int = 1) -> Array:
            return np.tensordot(values, share**power, axes=(1, 0))

        names = self[method].axes["variation"]
        planes = dict(zip(names, over_splits(self._by_process[method]).swapaxes(0, 1), strict=True))
        nominal = planes.pop(NOMINAL)
        if method == "direct":
            moments = over_splits(self._direct_variance, 2)[..., None] * np.eye(nominal.shape[2])
            return CellYields(nominal, planes, np.zeros((0, *nominal.shape)), "score", moments)
        toys = over_splits(self["weighted_toys"].values()).swapaxes(0, 1)
        stored = self["weighted_covariance"]
        moments = over_splits(stored.values(), 2)
        if stored.axes["partner"].label == "d_bc":
            return CellYields(nominal, planes, toys, "d_bc", moments.swapaxes(1, 2))
        return CellYields(nominal, planes, toys, "score", moments)

    def _merge_truth(self, values: Any) -> Array:
        """Replace the sample, is_wcb and category axes by the process."""
        categories = list(self["direct"].axes["category"])
        process = process_index(np.array([[False], [True]]), categories)
        summed = values.sum(axis=0)
        return np.stack([summed[process == index].sum(axis=0) for index in range(len(PROCESSES))])

    @cached_property
    def _by_process(self) -> dict[str, Array]:
        methods = (method for method in ("direct", "weighted") if method in self)
        return {method: self._merge_truth(self[method].values()) for method in methods}

    @cached_property
    def _direct_variance(self) -> Array:
        nominal = self["direct"].axes["variation"].index(NOMINAL)
        return self._merge_truth(self["direct"].variances()[:, :, :, :, nominal])
