"""Our sums against coffea's `Weights` with `Hist.fill`: python benchmarks/filling.py

Both fill one region with 24 variations of the weight, by truth and split, and must agree.
"""

import time
from collections.abc import Callable

import hist
import numpy as np
from coffea.analysis_tools import Weights

from vcb_coffea.channels.regions import Region, Score, bin_index
from vcb_coffea.config.channels import SCORE_EDGES
from vcb_coffea.histograms.fill import RegionSums, Rows
from vcb_coffea.histograms.layout import NOMINAL, SPLITS, entry_name
from vcb_coffea.pipeline.execution.map_reduce import BLOCK_ROWS

SOURCES = [f"source_{number}" for number in range(24)]
NAMES = [NOMINAL, *(f"{name}Up" for name in SOURCES)]
TRUTHS = [f"truth_{number}" for number in range(6)]

random = np.random.default_rng(1)
weight, score = random.exponential(size=BLOCK_ROWS), random.beta(0.5, 2, BLOCK_ROWS)
truth, split = (random.integers(len(labels), size=BLOCK_ROWS) for labels in (TRUTHS, SPLITS))
ratios = random.normal(1, 0.03, (BLOCK_ROWS, len(SOURCES)))
layout = Region({"score": Score(SCORE_EDGES)}).layout()


def ours() -> hist.Hist:
    sums = RegionSums(layout, {"direct": NAMES, "weighted": NAMES})
    rows = Rows(weight, split, truth, TRUTHS, TRUTHS)
    factors = np.column_stack([np.ones(BLOCK_ROWS), ratios])
    sums.add_direct(rows, bin_index(SCORE_EDGES, score), NAMES, factors)
    return sums.histograms("region", "sample", "slice")[entry_name("region", "direct", "sample")]


def with_hist() -> hist.Hist:
    """With integer axes in place of labels, which is the library's quickest way."""
    weights = Weights(BLOCK_ROWS)
    weights.add("generator", weight)
    for name, ratio in zip(SOURCES, ratios.T, strict=True):
        weights.add(name, np.ones(BLOCK_ROWS), weightUp=ratio)
    axes = (hist.axis.Integer(0, len(labels), flow=False) for labels in (TRUTHS, SPLITS, NAMES))
    filled = hist.Hist(*axes, hist.axis.Variable(SCORE_EDGES), storage=hist.storage.Weight())
    for column, name in enumerate(NAMES):
        filled.fill(truth, split, column, score, weight=weights.weight(name if column else None))
    return filled


def microseconds(fill: Callable[[], hist.Hist]) -> float:
    started = time.process_time()
    for _ in range(10):
        fill()
    return (time.process_time() - started) / 10 / BLOCK_ROWS * 1e6


if __name__ == "__main__":
    np.testing.assert_allclose(ours().values(), with_hist().values())
    np.testing.assert_allclose(ours().variances(), with_hist().variances())
    own, library = np.median([[microseconds(ours), microseconds(with_hist)] for _ in range(7)], 0)
    print(f"CPU µs an event: ours {own:.2f}, library {library:.2f}; ratio {library / own:.1f}")
