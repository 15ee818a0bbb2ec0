"""The optimiser's sums and precision against the histograms and the workspaces."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.config.fit import Shape
from vcb_coffea.histograms.channel import Box
from vcb_coffea.statistics.binning import Slice, boxes_of, d_bc_changes, score_changes
from vcb_coffea.statistics.correlations import TOLERANCE, split_covariance
from vcb_coffea.statistics.grid import Grid
from vcb_coffea.statistics.regions import effective_events, variation_factors


@pytest.mark.parametrize("kind", ["count", "shape"])
@pytest.mark.parametrize("name", ["boosted", "resolved"])
def test_precision_equals_the_workspaces(histograms, studied, name, kind):
    results, channel = studied[0], histograms.channels[name]
    bins = [
        one
        for one in results.bins
        if (one.kind, one.luminosity) == (kind, 3000)
        and one.region.startswith("boosted" if name == "boosted" else "resolved_signal")
    ]
    boxes = [
        [
            *np.searchsorted(channel.d_bc_edges, one.d_bc or (-2, 1)),
            *np.searchsorted(channel.score_edges, one.score),
        ]
        for one in bins
    ]
    grid = Grid(channel.cells("weighted", "quote"))
    (error,) = grid.error(np.array([boxes]), 3000, 0.041**2 / 2, calibrated=name == "boosted")
    table = results.precision if kind == "count" else results.shape_precision
    assert error == pytest.approx(table[name]["3000"].total, rel=0.02)


@pytest.mark.parametrize("method", ["direct", "weighted"])
@pytest.mark.parametrize("name", ["boosted", "resolved"])
def test_effective_events_equal_the_histograms(histograms, name, method):
    channel, random = histograms.channels[name], np.random.default_rng(1)
    grid = Grid(channel.cells(method))
    for _ in range(10):
        d_bc, score = (np.sort(random.choice(24, 2, replace=False)) for _ in range(2))
        box = Box(tuple(channel.d_bc_edges[d_bc]), tuple(channel.score_edges[score]))
        found = channel.yields([box], method)
        expected = min(
            effective_events(found.nominal[rows].sum(), found.covariance[rows].sum())
            for rows in (slice(1), slice(1, None))
        )
        assert grid.effective_events(np.array([[[*d_bc, *score]]]))[0] == pytest.approx(expected)


@given(st.randoms())
def test_changes_keep_bins_apart_and_within_limits(random):
    binning, limits = (Slice(7, 10, (0, 5, 8)),), Shape(max_score_bins=4)
    for _ in range(10):
        binning = random.choice([*score_changes(binning, limits), *d_bc_changes(binning, limits)])
        covered = np.zeros((10, 8))
        for d_low, d_high, low, high in boxes_of(binning):
            assert d_low < d_high
            covered[d_low:d_high, low:high] += 1
        assert (covered[binning[-1].d_low :] == 1).all()
        assert len(binning) <= 3
        assert max(len(part.score_edges) for part in binning) <= 5


@given(st.integers(1, 8), st.integers(0, 10), st.integers(0, 10**6))
def test_split_covariance_keeps_the_variance_of_any_sum(bins, sources, seed):
    random = np.random.default_rng(seed)
    shifts = random.normal(size=(sources, bins)) * 10 ** random.uniform(-1, 2, bins)
    covariance, poisson = shifts.T @ shifts, random.uniform(0.1, 5, bins)
    independent, kept = split_covariance(covariance, poisson)
    weights = random.normal(size=bins)
    ours = ((kept @ weights) ** 2).sum() + (independent + poisson) @ weights**2
    true = weights @ (covariance + np.diag(poisson)) @ weights
    assert ours == pytest.approx(true, rel=TOLERANCE)


def test_independent_bins_need_no_extra_parameter():
    independent, shifts = split_covariance(np.diag([4.0, 9.0]), np.ones(2))
    assert (independent.tolist(), len(shifts)) == ([4, 9], 0)


def test_variation_factors_where_weights_cancel():
    nominal, varied = np.array([[10.0], [0.01], [0.0]]), np.array([[11.0], [-0.489], [0.0]])
    factors = variation_factors(nominal, np.array([[1.0], [2.0], [0.0]]), varied)
    assert factors[:, 0] == pytest.approx([1.1, 1.05, 1.05], abs=1e-3)
