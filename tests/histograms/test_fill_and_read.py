"""Filled and read histograms against plain sums over the events."""

import numpy as np
import pytest
import synthetic_histograms as synthetic
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.histograms.cells import read_cells
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.fill import OUTSIDE, RegionSums, Rows
from vcb_coffea.histograms.layout import (
    BACKGROUND,
    METHODS,
    SIGNAL,
    AxisLayout,
    ChannelLayout,
    RegionLayout,
    category_axis,
    filled,
    truth_name,
)

REGION = RegionLayout(
    label="",
    axes=(
        AxisLayout(name="met", label="", kind="observable", edges=(0, 1, 2)),
        AxisLayout(name="d_bc", label="", kind="d_bc", edges=(0, 0.3, 0.6, 1)),
        AxisLayout(name="score", label="", kind="score", edges=(0, 0.5, 1)),
    ),
    is_weighted=True,
)
NAMES, GROUPS = ("nominal", "theory_up"), (BACKGROUND, SIGNAL, BACKGROUND)
TRUTHS = [truth_name({"is_wcb": g == SIGNAL, "tops": n}) for n, g in enumerate(GROUPS)]


def random_events(seed, size):
    """With their ratios for `theory_up`, and three overlapping sums of cells."""
    random = np.random.default_rng(seed)
    columns = random.normal(1, 1, size), random.integers(0, 2, size), random.integers(0, 3, size)
    members = (random.random((3, REGION.cells)) < 0.5).astype(float)
    return random, Rows(*columns, TRUTHS, GROUPS), random.uniform(1, 1.2, size), members


def read(sums, method, split):
    sample = category_axis("dataset", ["a"])
    axes = sample, category_axis("method", METHODS), category_axis("variation", NAMES)
    totals = {"cutflow": filled([sample], np.ones(1)), "before_tagging": filled(axes, np.ones(4))}
    layout = ChannelLayout(regions={"r": REGION}, variations=NAMES, tuning_fraction=0.25)
    channel = ChannelHistograms(sums.histograms("r", "a", "a") | totals, layout)
    return read_cells(channel, "r", method).of(split)


def assert_sums(cells, members, rows, ratios, chances, scales):
    for group in (SIGNAL, BACKGROUND):
        own = np.array(GROUPS)[rows.truth] == group
        each = members @ chances.T * rows.weight * own * np.array(scales)[rows.split]
        varied = cells.values[np.isin(cells.groups, group), 1].sum(axis=0)
        assert members @ cells.total(group) == pytest.approx(each.sum(axis=1), abs=1e-10)
        assert members @ varied == pytest.approx(each @ ratios, abs=1e-10)
        assert cells.covariance(members, group) == pytest.approx(each @ each.T, abs=1e-10)


@pytest.mark.parametrize(("split", "scales"), [("tune", (4, 0)), ("quote", (0, 1 / 0.75))])
@given(seed=st.integers(0, 1000), size=st.integers(0, 60))
def test_direct_yields_equal_sums_over_events(split, scales, seed, size):
    random, rows, ratios, members = random_events(seed, size)
    cell = random.integers(OUTSIDE, REGION.cells, size)
    sums = RegionSums(REGION, dict.fromkeys(METHODS, NAMES))
    sums.add_direct(rows, cell, NAMES, np.column_stack([np.ones(size), ratios]))
    chances = cell[:, None] == np.arange(REGION.cells)
    assert_sums(read(sums, "direct", split), members, rows, ratios, chances, scales)


@given(seed=st.integers(0, 1000), size=st.integers(0, 40))
def test_outcomes_of_one_event_count_as_correlated(seed, size):
    random, rows, ratios, members = random_events(seed, size)
    block, d_bc, tags = (
        random.integers(OUTSIDE, 2, size),
        *(random.random((size, n)) for n in (3, 2)),
    )
    within = (d_bc[:, :, None] * tags[:, None]).reshape(size, 6)
    sums = RegionSums(REGION, dict.fromkeys(METHODS, NAMES))
    sums.add_weighted(rows, block, NAMES[:1], d_bc[..., None], tags[..., None])
    sums.add_nominal(rows, block, NAMES[1:], within, ratios[:, None])
    chances = np.hstack([within * (block == number)[:, None] for number in range(2)])
    assert_sums(read(sums, "weighted", "all"), members, rows, ratios, chances, (1, 1))


@pytest.mark.parametrize("method", METHODS)
def test_only_flavour_variations_keep_each_samples_yield(method):
    yields = synthetic.boosted(200)[method].project("dataset", "variation")
    nominal = yields[:, "nominal"].values()
    assert yields[:, "ftag_b_B1_up"].values() == pytest.approx(nominal)
    assert yields[:, "theory_up"].values() == pytest.approx(nominal * [1, 1, 1.1])


def test_an_alternative_sample_stands_in_only_in_its_variation():
    processes = *synthetic.BOOSTED, *synthetic.copy_of(synthetic.BOOSTED, "wjets", "b", total=5000)
    channel = synthetic.boosted(200, processes=processes, alternatives={"gen": ("b", "wjets")})
    cells = read_cells(channel, "candidates", "direct").of("all")
    totals = dict(zip(cells.variations, cells.values.sum(axis=(0, 2)), strict=True))
    assert (totals["nominal"], totals["gen_up"]) == pytest.approx((7503, 8503))
