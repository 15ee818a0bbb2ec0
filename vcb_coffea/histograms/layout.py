"""What a channel's histograms are called, and their axes. Yields are for 1/fb.

| Name | Axes |
| --- | --- |
| `REGION/direct/SAMPLE` | truth, split, variation, then the region's own |
| `REGION/weighted/SAMPLE` | The same, from efficiency weighting |
| `REGION/covariance/GROUP` | split, block, cell, partner: Σ w² p p′ of efficiency weighting |
| `REGION/squares/GROUP` | split, then the region's own: Σ w² p |
| `REGION/slices/` | slice, method, split, then the region's own: the nominal yield |
| `REGION/observed/` | The region's own: counts of data, or NaN where they are blind |
| `before_tagging` | dataset, method, variation: the preselected yield |
| `slice_totals` | slice, step: the yield before any cut, and after the preselection |
| `cutflow` | dataset, is_wcb, category, step |

A cell is one bin of all of a region's axes. Efficiency weighting spreads an event over the cells
of one block, which is one bin of the axes that tags do not affect. A group is `signal`,
`background`, or a sample that is in neither.
"""

import json
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, Literal

import hist
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Array = NDArray[np.float64]
Method = Literal["direct", "weighted"]
METHODS: tuple[Method, ...] = ("direct", "weighted")
# Thresholds and binnings are chosen on `tune`, and the precision is quoted on `quote`.
SPLITS = ("tune", "quote")
SIGNAL, BACKGROUND = "signal", "background"
NOMINAL = "nominal"
FLAVOUR_TAG_PREFIX = "ftag_"
RESPONSE_PREFIX = "response_"
CLOSURE_PREFIX = "closure_"

# On an axis that tells which events another channel may hold, two bins below those of D_bc.
NO_CANDIDATE = -2.0
OUTSIDE_WINDOW = -1.0

Labels = dict[str, bool | int | str]
"""The truth of some events, and their `sample`."""


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class AxisLayout(_Frozen):
    name: str
    label: str
    kind: Literal["observable", "d_bc", "tags", "score"]
    edges: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return len(self.categories) or len(self.edges) - 1

    @property
    def rises(self) -> bool:
        """Whether the share of signal is meant to grow along it."""
        return self.kind in ("d_bc", "score")

    def to_axis(self) -> Any:
        if self.categories:
            return category_axis(self.name, self.categories)
        return hist.axis.Variable(self.edges, name=self.name, label=self.label, flow=False)


class RegionLayout(_Frozen):
    label: str
    axes: tuple[AxisLayout, ...]
    is_control_plot: bool = False
    is_weighted: bool = False
    is_exact: bool = True
    """False where the weighting draws tags, which adds noise of its own."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def cells(self) -> int:
        return prod(self.shape)

    @property
    def blocks(self) -> int:
        return prod(axis.size for axis in self.axes if axis.kind == "observable")

    def histogram(self, values: Array, *leading: Any, variances: Array | None = None) -> hist.Hist:
        """With some axes before the region's own, from an array whose last axis may be cells."""
        return filled((*leading, *(axis.to_axis() for axis in self.axes)), values, variances)


class ChannelLayout(_Frozen):
    regions: dict[str, RegionLayout] = {}
    variations: tuple[str, ...] = (NOMINAL,)
    """`nominal`, then NAME_up or NAME_down or both. A missing side is nominal² over the other."""
    tuning_fraction: float
    alternatives: dict[str, tuple[str, str]] = {}
    """By systematic: the alternative sample, and the one that it replaces."""
    searched: tuple[str, ...] = ()
    """The samples with `role: search`."""
    unavailable: dict[str, str] = {}
    """Why each default shift that is missing could not be made."""

    @property
    def apart(self) -> list[str]:
        """The samples that are no part of the nominal prediction."""
        return [*self.searched, *(sample for sample, _ in self.alternatives.values())]


def category_axis(name: str, labels: Sequence[str], growth: bool = False) -> Any:
    return hist.axis.StrCategory(list(labels), name=name, growth=growth, overflow=False)


def filled(axes: Sequence[Any], values: Array, variances: Array | None = None) -> hist.Hist:
    storage = hist.storage.Double() if variances is None else hist.storage.Weight()
    histogram = hist.Hist(*axes, storage=storage)
    if variances is None:
        histogram.view()[...] = np.reshape(values, histogram.shape)
    else:
        histogram.view().value = np.reshape(values, histogram.shape)
        histogram.view().variance = np.reshape(variances, histogram.shape)
    return histogram


def entry_name(region: str, kind: str, owner: str = "") -> str:
    return f"{region}/{kind}/{owner}"


def truth_name(labels: Mapping[str, Any]) -> str:
    """A category of the `truth` axis."""
    return json.dumps(labels, sort_keys=True)


def labels_of(truth: str, sample: str) -> Labels:
    return {**json.loads(truth), "sample": sample}
