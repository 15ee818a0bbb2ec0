import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from vcb_coffea.evaluation import metrics

SCORES = st.lists(st.integers(0, 8), min_size=1, max_size=30).map(np.array)


@given(signal=SCORES, background=SCORES)
def test_the_area_is_the_chance_that_signal_wins(signal, background):
    wins = np.sign(signal[:, None] - background).mean() / 2 + 0.5
    area = metrics.auc(signal, background)
    assert area.value == pytest.approx(wins)
    assert area.low <= area.value <= area.high


@given(scores=SCORES, efficiency=st.floats(0.01, 1))
def test_a_threshold_is_the_highest_that_keeps_the_efficiency(scores, efficiency):
    cut = metrics.threshold(scores, efficiency)
    assert np.mean(scores > cut) < efficiency <= np.mean(scores >= cut) + 1e-9


@pytest.mark.parametrize("passed", [0, 3, 20])
def test_intervals_are_clopper_pearson(passed):
    expected = stats.binomtest(passed, 20).proportion_ci(0.682689)
    assert metrics.fraction(passed, 20) == pytest.approx((passed / 20, *expected), abs=1e-5)


def test_with_no_background_left_a_rejection_is_only_bounded():
    rejection = metrics.efficiency_at(np.ones(10), 0.6, np.zeros(1000)).inverse()
    assert (rejection.value, rejection.high) == (None, None)
    assert rejection.low == pytest.approx(1000 / 1.841, rel=0.01)


@pytest.mark.parametrize(("n_signal", "n_background"), [(200, 5000), (5000, 400)])
def test_intervals_cover_whichever_sample_is_the_small_one(n_signal, n_background):
    rng = np.random.default_rng(0)
    truths = stats.norm.sf(1.5 + stats.norm.isf(0.6)), stats.norm.cdf(1.5 / np.sqrt(2))
    covered = []
    for _ in range(200):
        signal, background = rng.normal(1.5, 1, n_signal), rng.normal(0, 1, n_background)
        found = metrics.efficiency_at(signal, 0.6, background), metrics.auc(signal, background)
        covered.append([f.low <= truth <= f.high for f, truth in zip(found, truths, strict=True)])
    assert np.mean(covered, axis=0) == pytest.approx([0.71, 0.68], abs=0.09)
