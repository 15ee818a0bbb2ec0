"""The few terms that stand for the simulation's covariance, against the whole of it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.statistics.model.correlations import MOST_COMPONENTS, TOLERANCE, split_covariance


def weights_and_variance(covariance, slopes):
    solved = np.linalg.solve(covariance, slopes.T)
    inverse = np.linalg.inv(slopes @ solved)
    return solved @ inverse[0], inverse[0, 0]


def modelled(covariance, slopes, total):
    independent, shifts = split_covariance(covariance, np.diag(total), slopes, total)
    assert len(shifts) <= MOST_COMPONENTS + 1
    assert (independent >= 0).all()
    return shifts.T @ shifts + np.diag(independent + total)


@given(st.integers(2, 40), st.integers(0, 50), st.integers(0, 10**6))
def test_the_quoted_error_and_the_true_spread_are_the_exact_ones(bins, sources, seed):
    random = np.random.default_rng(seed)
    total = 10 ** random.uniform(1, 7, bins)
    shifts = random.normal(size=(sources, bins)) * total * 10 ** random.uniform(-3, -1, bins)
    covariance, slopes = shifts.T @ shifts, np.array([random.uniform(0, 10, bins), total])
    exact = covariance + np.diag(total)
    weights, quoted = weights_and_variance(modelled(covariance, slopes, total), slopes)
    expected = pytest.approx(weights_and_variance(exact, slopes)[1], rel=1.01 * TOLERANCE)
    assert quoted == expected
    assert weights @ exact @ weights == expected


def test_neighbours_that_share_events_keep_their_error_and_their_goodness_of_fit():
    place = np.arange(80)
    total = np.geomspace(1e4, 20, 80)
    sigma = 0.5 * total**0.75
    covariance = 0.6 ** np.abs(place - place[:, None]) * np.outer(sigma, sigma)
    slopes = np.array([1.0 + place % 2, total])
    exact, ours = covariance + np.diag(total), modelled(covariance, slopes, total)
    variances = [weights_and_variance(m, slopes)[1] for m in (exact, ours, np.diag(np.diag(exact)))]
    assert variances[1] == pytest.approx(variances[0], rel=TOLERANCE)
    assert variances[2] != pytest.approx(variances[0], rel=0.1)
    assert np.trace(np.linalg.solve(ours, exact)) == pytest.approx(80, rel=0.1)


def test_independent_bins_need_no_extra_parameter():
    independent, shifts = split_covariance(
        np.diag([4.0, 9]), np.eye(2), np.ones((1, 2)), np.ones(2)
    )
    assert (independent.tolist(), len(shifts)) == ([4, 9], 0)
