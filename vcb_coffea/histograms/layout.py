"""The histograms of a channel and their axes. Yields are for 1/fb.

| Name | Axes |
| --- | --- |
| `direct` | dataset, is_wcb, category, split, variation, d_bc, score |
| `weighted` | The same, from efficiency weighting |
| `weighted_covariance` | process, split, d_bc, score, partner |
| `weighted_toys` | process, split, toy, d_bc, score |
| `before_tagging` | dataset, method, variation |
| `cutflow` | dataset, is_wcb, category, step |
| `observed` | d_bc, score: counts of the data sample, at its own luminosity |

`dataset` holds the sample names (hist reserves the word "sample").

Efficiency weighting spreads one event over several bins of one axis (`d_bc` in the boosted
channel, `score` in the resolved one). `partner` is a second copy of that axis, so that
`weighted_covariance` gives the variance of any sum of bins.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import hist
import numpy as np
from numpy.typing import NDArray

Method = Literal["direct", "weighted"]
METHODS: tuple[Method, ...] = ("direct", "weighted")
PROCESSES = ("signal", "top_bc", "hadronic_w", "no_hadronic_w")
# Thresholds and binnings are chosen on `tune`, and the precision is quoted on `quote`.
SPLITS = ("tune", "quote")
NOMINAL = "nominal"
FLAVOUR_TAG_PREFIX = "ftag_"

# The resolved channel's d_bc axis starts with two bins for events that have no D_bc. Events
# that may be in a boosted region, but whose D_bc the source does not give, are in its last bin.
NO_CANDIDATE = -2.0
OUTSIDE_WINDOW = -1.0
UNKNOWN_D_BC = 1.0


def process_index(is_wcb: Any, category: Any) -> NDArray[np.int64]:
    """Index into `PROCESSES`, from is_wcb and category names."""
    category = np.asarray(category)
    background = np.select([category == "top_bc", category == "qcd"], [1, 3], default=2)
    return np.where(is_wcb, 0, background)


def _labels(name: str, labels: Sequence[str]) -> hist.axis.StrCategory:
    return hist.axis.StrCategory(list(labels), name=name, overflow=False)


def _samples(sample: str) -> hist.axis.StrCategory:
    return hist.axis.StrCategory([sample], name="dataset", growth=True)


def _binned(name: str, edges: Sequence[float]) -> hist.axis.Variable:
    return hist.axis.Variable(edges, name=name, flow=False)


@dataclass(frozen=True)
class Layout:
    categories: tuple[str, ...]
    variations: tuple[str, ...]
    """`nominal`, then NAME_up and, where it is not nominal² / up, NAME_down."""
    d_bc_edges: tuple[float, ...]
    score_edges: tuple[float, ...]

    def _plane(self) -> tuple[hist.axis.Variable, hist.axis.Variable]:
        return _binned("d_bc", self.d_bc_edges), _binned("score", self.score_edges)

    def _truth(self, sample: str) -> tuple[Any, ...]:
        is_wcb = hist.axis.Boolean(name="is_wcb")
        return _samples(sample), is_wcb, _labels("category", self.categories)

    def yields(self, sample: str, method: Method) -> hist.Hist:
        return hist.Hist(
            *self._truth(sample),
            _labels("split", SPLITS),
            _labels("variation", self.variations),
            *self._plane(),
            storage=hist.storage.Weight() if method == "direct" else hist.storage.Double(),
        )

    def covariance(self, spread: Literal["d_bc", "score"]) -> hist.Hist:
        edges = self.d_bc_edges if spread == "d_bc" else self.score_edges
        partner = hist.axis.Variable(edges, name="partner", label=spread, flow=False)
        return hist.Hist(
            _labels("process", PROCESSES), _labels("split", SPLITS), *self._plane(), partner
        )

    def toys(self, n_toys: int) -> hist.Hist:
        toy = hist.axis.Integer(0, n_toys, name="toy", flow=False)
        return hist.Hist(
            _labels("process", PROCESSES), _labels("split", SPLITS), toy, *self._plane()
        )

    def before_tagging(self, sample: str) -> hist.Hist:
        return hist.Hist(
            _samples(sample), _labels("method", METHODS), _labels("variation", self.variations)
        )

    def cutflow(self, sample: str, steps: Sequence[str]) -> hist.Hist:
        return hist.Hist(
            *self._truth(sample), _labels("step", steps), storage=hist.storage.Weight()
        )

    def observed(self) -> hist.Hist:
        return hist.Hist(*self._plane())
