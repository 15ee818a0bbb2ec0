import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.errors import ConfigError, FormatError, InputError
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.histograms.channel import Box, ChannelHistograms
from vcb_coffea.histograms.fill import Rows, fill_direct, fill_weighted, renormalise_flavour_tags
from vcb_coffea.histograms.layout import Layout, process_index
from vcb_coffea.histograms.store import AnalysisHistograms

EDGES = (0.0, 0.25, 0.5, 0.75, 1.0)
LAYOUT = Layout(CATEGORIES, ("nominal", "ftag_b_B1_up"), EDGES, (0.0, 0.25, 0.5, 1.0))
BOXES = [Box((0.25, 1), (0.5, 1)), Box((0.5, 1), (0, 1)), Box((0, 0.75), (0.25, 0.5))]


def random_rows(rng, n, repeats=1):
    columns = rng.random(n) < 0.3, rng.integers(0, 6, n), rng.integers(0, 2, n), rng.normal(1, 1, n)
    varied = {"ftag_b_B1_up": rng.uniform(1, 1.2, n * repeats)}
    return Rows(*(np.repeat(column, repeats) for column in columns), varied)


def inside(box, d_bc, score):
    in_d = (d_bc >= box.d_bc[0]) & (d_bc < box.d_bc[1])
    return in_d & (score >= box.score[0]) & (score < box.score[1])


def of_process(rows):
    return process_index(rows.is_wcb, np.array(CATEGORIES)[rows.category]) == np.arange(4)[:, None]


@given(seed=st.integers(0, 1000), n=st.integers(0, 60))
def test_direct_yields_equal_sums_over_events(seed, n):
    rng = np.random.default_rng(seed)
    rows, d_bc, score = random_rows(rng, n), rng.random(n), rng.random(n)
    channel = ChannelHistograms({"direct": fill_direct(LAYOUT, "a", rows, d_bc, score)}, 0.25)
    found = channel.yields(BOXES, "direct", "quote")
    in_box = np.array([inside(box, d_bc, score) for box in BOXES])
    weight = (of_process(rows) * rows.weight * (rows.split == 1) / 0.75)[:, None] * in_box
    np.testing.assert_allclose(found.nominal, weight.sum(-1), atol=1e-12)
    np.testing.assert_allclose(found.covariance, weight @ weight.swapaxes(1, 2), atol=1e-12)
    up = weight @ rows.variations["ftag_b_B1_up"]
    np.testing.assert_allclose(found.variations["ftag_b_B1_up"], up, atol=1e-12)


@pytest.mark.parametrize("spread", ["d_bc", "score"])
@given(seed=st.integers(0, 1000), n=st.integers(0, 40))
def test_outcomes_of_one_event_count_as_correlated(spread, seed, n):
    rng = np.random.default_rng(seed)
    repeats, outcomes = (1, 4) if spread == "d_bc" else (4, 1)
    rows = random_rows(rng, n, repeats)
    fixed = np.repeat(rng.random(n), repeats)[:, None]
    moving, probability = rng.random((2, n * repeats, outcomes))
    d_bc, score = (moving, fixed) if spread == "d_bc" else (fixed, moving)
    filled = fill_weighted(
        LAYOUT,
        "a",
        rows,
        d_bc=d_bc,
        score=score,
        probability=probability,
        toys=[probability, 2 * probability],
        parent=np.repeat(np.arange(n), repeats),
        spread=spread,
    )
    filled["direct"] = LAYOUT.yields("a", "direct")
    found = ChannelHistograms(filled, 0.25).yields(BOXES, "weighted")
    in_box = np.array([(inside(box, d_bc, score) * probability).sum(1) for box in BOXES])
    by_row = (of_process(rows) * rows.weight)[:, None] * in_box
    weight = by_row.reshape(4, len(BOXES), n, repeats).sum(-1)
    np.testing.assert_allclose(found.nominal, weight.sum(-1), atol=1e-12)
    np.testing.assert_allclose(found.covariance, weight @ weight.swapaxes(1, 2), atol=1e-12)
    np.testing.assert_allclose(found.map_toys, [found.nominal, 2 * found.nominal], atol=1e-12)


def two_samples():
    rng = np.random.default_rng(1)
    direct = before = 0
    for sample in "ab":
        rows = random_rows(rng, 50)
        direct += fill_direct(LAYOUT, sample, rows, rng.random(50), rng.random(50))
        sums = LAYOUT.before_tagging(sample)
        sums.view()[0, :] = rows.weight.sum(), rows.weight @ rows.variations["ftag_b_B1_up"]
        before += sums
    return {"direct": direct, "before_tagging": before}


def test_flavour_variations_keep_each_samples_yield():
    histograms = two_samples()
    for _ in range(2):
        renormalise_flavour_tags(histograms)
        yields = histograms["direct"].project("dataset", "variation").values()
        np.testing.assert_allclose(yields[:, 1], yields[:, 0])


def test_stored_histograms_come_back_whole(tmp_path):
    histograms = two_samples() | {"weighted_covariance": LAYOUT.covariance("score")}
    stored = AnalysisHistograms({"boosted": ChannelHistograms(histograms, 0.3)}, {"resolved": "no"})
    stored.save(tmp_path / "h.zip")
    loaded = AnalysisHistograms.load(tmp_path / "h.zip")
    assert loaded.absent == {"resolved": "no"}
    channel = loaded.channels["boosted"]
    assert channel.tuning_fraction == 0.3
    assert channel["weighted_covariance"].axes["partner"].label == "score"
    assert channel["direct"].axes.name == histograms["direct"].axes.name
    np.testing.assert_array_equal(channel["direct"].view(), histograms["direct"].view())


def test_a_newer_format_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "h.zip", "w") as archive:
        archive.writestr("header.json", '{"format_version": 99}')
    with pytest.raises(FormatError, match="version 99"):
        AnalysisHistograms.load(tmp_path / "h.zip")


def test_a_cut_between_edges_is_refused():
    with pytest.raises(ConfigError, match="not a bin edge"):
        ChannelHistograms(two_samples(), 0.3).yields([Box(score=(0.3, 1))], "direct")


def test_a_score_of_one_is_kept_and_nan_is_refused():
    rows = random_rows(np.random.default_rng(0), 1)
    assert (
        fill_direct(LAYOUT, "a", rows, [1.0], [1.0]).values()[..., 0, -1, -1].sum() == rows.weight
    )
    with pytest.raises(InputError, match="score"):
        fill_direct(LAYOUT, "a", rows, [1.0], [np.nan])
