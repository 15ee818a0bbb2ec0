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


def overlap_limit(
    rule: Literal["fit_regions", "any_candidate"], d_bc_threshold: float, method: Method
) -> float:
    """The upper d_bc edge of a resolved box that shares no event with the boosted regions."""
    if rule == "any_candidate":
        return OUTSIDE_WINDOW
    # Sampled tags lose their correlation with D_bc, so the whole mass window goes.
    return d_bc_threshold if method == "direct" else 0.0


def _inside(edges: Array, ranges: Sequence[tuple[float, float]], name: str) -> Array:
    """Box × bin: 1 where the bin is in the range."""
    limits = np.asarray(ranges, dtype=np.float64).reshape(-1, 2)
    for limit in np.unique(limits[np.isfinite(limits)]):
        if np.abs(edges - limit).min() > 1e-9:
            raise ConfigError(f"{name} = {limit} is not a bin edge of these histograms")
    centres = (edges[1:] + edges[:-1]) / 2
    return ((centres > limits[:, :1]) & (centres < limits[:, 1:])).astype(np.float64)


class ChannelHistograms(Mapping[str, hist.Hist]):
    """One processor's output, summed over all chunks. `layout` lists the standard entries."""

    def __init__(self, histograms: Mapping[str, hist.Hist], tuning_fraction: float) -> None:
        self._histograms = dict(histograms)
        self.tuning_fraction = tuning_fraction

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

    def yields(self, boxes: Sequence[Box], method: Method, split: Split = "all") -> BoxYields:
        """A single split is scaled up to stand for all events. Boxes may overlap."""
        in_d, in_score = self._masks(boxes)
        share = {
            "tune": np.array([1 / self.tuning_fraction, 0.0]),
            "quote": np.array([0.0, 1 / (1 - self.tuning_fraction)]),
            "all": np.ones(len(SPLITS)),
        }[split]

        def in_boxes(values: Array) -> Array:
            planes = np.tensordot(values, share, axes=(1, 0))
            summed: Array = ((planes @ in_score.T) * in_d.T).sum(axis=-2)
            return summed

        varied = in_boxes(self._by_process[method])
        names = list(self[method].axes["variation"])
        if method == "direct":
            variance = np.tensordot(self._direct_variance, share**2, axes=(1, 0))
            cells = (in_d[:, :, None] * in_score[:, None, :]).reshape(len(boxes), -1)
            covariance = (cells * variance.reshape(len(PROCESSES), 1, -1)) @ cells.T
            toys = np.zeros((0, len(PROCESSES), len(boxes)))
        else:
            covariance = self._weighted_covariance(in_d, in_score, share)
            toys = in_boxes(self["weighted_toys"].values()).swapaxes(0, 1)
        return BoxYields(
            nominal=varied[:, names.index(NOMINAL)],
            covariance=covariance,
            variations={name: varied[:, i] for i, name in enumerate(names) if name != NOMINAL},
            map_toys=toys,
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

    def _weighted_covariance(self, in_d: Array, in_score: Array, share: Array) -> Array:
        stored = self["weighted_covariance"]
        moments = np.tensordot(stored.values(), share**2, axes=(1, 0))
        if stored.axes["partner"].label == "d_bc":
            moments, in_fixed, in_spread = moments.swapaxes(1, 2), in_score, in_d
        else:
            in_fixed, in_spread = in_d, in_score
        covariance = np.zeros((len(PROCESSES), len(in_d), len(in_d)))
        for position, inside in enumerate(in_fixed.T):
            cells = inside[:, None] * in_spread
            covariance += cells @ moments[:, position] @ cells.T
        return covariance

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
