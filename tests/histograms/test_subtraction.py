"""No sum or difference of open counts holds more signal than an open bin may."""

import numpy as np
import pytest
from scipy.optimize import linprog

from vcb_coffea.histograms import mask_choice
from vcb_coffea.histograms.blinding import MAX_OPEN_SIGNAL, State
from vcb_coffea.histograms.fill import OUTSIDE
from vcb_coffea.histograms.layout import AxisLayout, RegionLayout
from vcb_coffea.histograms.mask_choice import Simulated, choose_states

SHAPE = {"score": 8, "tags": 4, "met": 3}
KINDS = np.indices(SHAPE.values()).reshape(len(SHAPE), -1)
"""Every kind of event that there is."""
SEEDS = range(25)


def layout_of(sizes, **flags):
    kinds = {name: "score" if name == "score" else "observable" for name in sizes}
    axes = [
        AxisLayout(name=name, label="", kind=kinds[name], edges=tuple(range(size + 1)))
        for name, size in sizes.items()
    ]
    return RegionLayout(label="", axes=tuple(axes), **flags)


def random_histogram(random):
    """Of one or two variables, in random bins, and maybe under a cut on another."""
    names = random.choice(list(SHAPE), random.integers(1, 3), replace=False)
    value, bins, sizes = dict(zip(SHAPE, KINDS, strict=True)), [], {}
    for name in sorted(names.tolist(), key=lambda name: name == "score"):
        edges = np.flatnonzero(random.random(SHAPE[name] - 1) < 0.7) + 1
        bins.append(np.searchsorted(edges, value[name], "right"))
        sizes[name] = len(edges) + 1
    cell = np.ravel_multi_index(bins, tuple(sizes.values()))
    if random.random() < 0.4:
        other = random.choice([name for name in SHAPE if name not in sizes])
        cell = np.where(value[other] == random.integers(SHAPE[other]), OUTSIDE, cell)
    return layout_of(sizes, is_control_plot=len(sizes) == 1), cell


def random_analysis(seed):
    """Its layouts, each kind's cells and yields, and events of which a tenth weigh negative."""
    random, (score, tags, _) = np.random.default_rng(seed), KINDS
    background = random.uniform(0.5, 1.5, len(score)) * np.exp(-0.5 * score - 0.8 * tags)
    signal = background * random.uniform(0.5, 1.5, len(score)) * np.exp(0.8 * score + tags)
    signal *= random.uniform(0.0005, 0.003) * background.sum() / signal.sum()
    layouts, cells = zip(*(random_histogram(random) for _ in range(5)), strict=True)
    cells, signs = np.transpose(cells), np.where(np.arange(200) < 20, -1, 1) / 160
    events = Simulated(
        np.repeat(np.vstack([cells, cells]), len(signs), axis=0),
        np.outer([signal, background], signs).ravel(),
        np.repeat([True, False], len(score) * len(signs)),
    )
    return layouts, cells, signal, background, events


def worst_share(published, signal, background):
    """Over all combinations of the published sums: the signal over the background left in it."""
    sums, kinds = published.shape
    one = np.eye(kinds)
    best = linprog(
        np.concatenate([-published @ signal, np.zeros(kinds)]) / signal.sum(),
        A_ub=np.block([[published.T, -one], [-published.T, -one], [np.zeros(sums), background]]),
        b_ub=np.append(np.zeros(2 * kinds), 1),
        bounds=(None, None),
    )
    assert best.success
    return -best.fun * signal.sum()


def published_sums(layouts, cells, events):
    states = choose_states(layouts, [events], [1e-9] * len(layouts))
    return [
        np.flatnonzero(state == State.OPEN)[:, None] == cell
        for state, cell in zip(states, cells.T, strict=True)
    ]


def outcome(seed):
    layouts, cells, signal, background, events = random_analysis(seed)
    sums = published_sums(layouts, cells, events)
    shown = [(own @ background).sum() for own in sums] / (background @ (cells != OUTSIDE))
    return worst_share(np.vstack(sums) * 1.0, signal, background), shown


def test_no_combination_is_enriched_and_most_data_are_shown():
    worst, shown = zip(*map(outcome, SEEDS), strict=True)
    assert max(worst) <= MAX_OPEN_SIGNAL * 1.001
    assert np.mean(shown) > 0.7


def test_the_check_catches_masks_that_judge_each_histogram_by_itself(monkeypatch):
    monkeypatch.setattr(mask_choice, "unmatched", lambda *given: np.zeros(len(given[-1]), bool))
    leaks = [outcome(seed)[0] > 1.5 * MAX_OPEN_SIGNAL for seed in SEEDS]
    assert np.mean(leaks) > 0.5


def test_two_open_counts_whose_difference_is_enriched_are_not_both_shown():
    cells = np.repeat([[0, 0], [0, OUTSIDE], [0, OUTSIDE]], 100, axis=0)
    events = Simulated(cells, np.repeat([1000, 1, 0.5], 100), np.repeat([0, 0, 1], 100) == 1)
    layouts = [layout_of({"all": 1})] * 2
    states = np.concatenate(choose_states(layouts, [events], [0.5] * 2))
    assert sorted(states) == [State.OPEN, State.HIDDEN]


@pytest.mark.parametrize(
    ("weights", "signal_weight"),
    [
        ([1.0] * 100, 1.0),  # one more event of the signal would be 1% of it
        ([1000.0], 0.001),  # one event of the background
        ([100.0] * 51 + [-100.0] * 49, 0.001),  # what is left after cancellation is noise
    ],
)
def test_a_cell_that_is_too_thinly_simulated_is_hidden(weights, signal_weight):
    weight = np.array([1000.0] * 1000 + weights)
    cells = (np.arange(len(weight)) >= 1000).astype(int)[:, None]
    events = Simulated(cells, weight, np.zeros(len(weight), bool))
    (states,) = choose_states([layout_of({"met": 2})], [events], [signal_weight])
    assert list(states) == [State.OPEN, State.HIDDEN]
