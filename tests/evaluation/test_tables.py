import numpy as np
import pytest
from scipy import stats

from vcb_coffea.evaluation.large_r import large_r_tables
from vcb_coffea.evaluation.plots import figures
from vcb_coffea.evaluation.results import Evaluation
from vcb_coffea.evaluation.scored import Scored, smeared
from vcb_coffea.evaluation.small_r import small_r_tables
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.tagging.inputs import FEATURES
from vcb_coffea.training.labels import FLAVOURS, PRONGS
from vcb_coffea.training.random_jets import random_jets

N = 15_000


def evaluation_of(kind, tables):
    return Evaluation(kind, "$a model$", None, 0, {t.name: t for t in tables if t.rows}, [])


@pytest.fixture(scope="module")
def small_r():
    """b, c and light jets at Gaussian distances 3, 1.5 and 0 along one axis."""
    rng = np.random.default_rng(0)
    centres = np.array([3, 1.5, 0])
    x = rng.normal(np.repeat(centres, N))
    density = stats.norm.pdf(x[:, None], centres)
    b, c, light = (density / density.sum(axis=1, keepdims=True)).T
    pt = rng.uniform(100, 200, 3 * N)
    known, noise = np.exp(rng.normal(0, [[0.08], [0.06]], (2, 3 * N)))
    columns = {
        "label": np.repeat([FLAVOURS.index(name) for name in ("b", "c", "g")], N),
        "pt": pt,
        "eta": rng.uniform(-2.5, 2.5, 3 * N),
        "prob_b": b,
        "prob_c": c,
        "prob_l": light,
        "generator_pt": pt * known * noise,
        "pt_correction": known,
        "pt_q16": known / np.exp(0.06),
        "pt_q84": known * np.exp(0.06),
    }
    return evaluation_of("small_r", small_r_tables(Scored("flavour", columns)))


def assert_near(row, column, truth):
    assert abs(row[column] - truth) < 1.5 * (row["high"] - row["low"]) < 0.6 * truth


def test_regions_have_the_papers_efficiencies_and_the_known_mistags(small_r):
    def efficiency(region, flavour):
        return small_r.rows("regions", region=region, flavour=flavour)[0]

    for region, flavour, share in [("B1", "b", 0.6), ("B2", "b", 0.1), ("C1", "c", 0.25)]:
        assert efficiency(region, flavour)["efficiency"] == pytest.approx(share, abs=1e-3)
    assert_near(efficiency("B1", "c"), "efficiency", stats.norm.sf(1.5 + stats.norm.isf(0.6)))
    light = small_r.rows("regions", flavour="light")
    assert sum(row["efficiency"] for row in light) == pytest.approx(1)


def test_working_points_are_set_only_where_the_sample_allows(small_r):
    rows = small_r.rows("working_points")
    assert [row["working point"] for row in rows] == ["L", "M", "T"]
    assert_near(rows[1], "b efficiency", stats.norm.sf(stats.norm.isf(0.01) - 3))
    assert "XXT is not set: it needs 100000 light jets." in small_r.tables["working_points"].notes


def test_the_regression_gain_and_coverage(small_r):
    found = {row["quantity"]: row for row in small_r.rows("regression", flavour="b")}
    assert_near(found["resolution, raw"], "value", 0.1)
    assert_near(found["gain in resolution"], "value", 0.4)
    assert_near(found["share between the quantiles"], "value", 0.683)


def test_the_scan_of_k_c_ends_at_bvsl_and_bvsc():
    rng = np.random.default_rng(1)
    logits = rng.normal(2 * np.repeat(np.eye(3), 4000, axis=0))
    b, c, light = np.exp(2 * logits).T
    columns = {"label": np.repeat([0, 1, 4], 4000), "pt": np.full(12_000, 50), "eta": 0 * b}
    columns |= {"prob_b": b, "prob_c": c, "prob_l": light}
    columns |= {"b_vs_l": b / (b + light), "b_vs_c": b / (b + c)}
    found = evaluation_of("small_r", small_r_tables(Scored("flavour", columns)))
    scan = {(row["k_c"], row["background"]): row["rejection"] for row in found.rows("kc_scan")}
    for name, end in (("b_vs_l", (0, "light")), ("b_vs_c", (1, "c"))):
        (row,) = found.rows("rejection", discriminant=name, signal_efficiency=0.7)
        assert scan[end] == row["rejection"]
    # c and light jets are alike here, so neither should be favoured.
    assert found.rows("kc_best")[0]["k_c"] == pytest.approx(0.5, abs=0.25)


@pytest.fixture(scope="module")
def large_r():
    rng = np.random.default_rng(0)
    # The last two groups would pass every cut, but fail the selection or are not multijet.
    names = ["X_bb", "X_bc", "QCD_light", "QCD_b", "QCD_light"]
    score = stats.norm.cdf(rng.normal(np.repeat([2, 2, 0, 9, 9], N)))
    columns = {
        "label": np.repeat([PRONGS.index(name) for name in names], N),
        "multijet": np.repeat([False, False, True, True, False], N),
        "pt": np.repeat([500, 500, 500, 300, 500], N),
        "eta": np.zeros(5 * N),
        "msd": rng.uniform(90, 140, 5 * N),
        **dict.fromkeys(("bb_vs_qcd", "d_bc"), score),
    }
    # A quarter of the matched signal passes 0.75, as do 30 top_bc and 10 top_bq jets.
    groups = [("w_qq", True, np.linspace(0, 1, 400)), ("non", True, np.ones(500))]
    groups += [("top_bc", False, np.arange(100) < 30), ("top_bq", False, np.arange(500) < 10)]
    candidates = {
        "category": np.concatenate([np.full(len(x), CATEGORIES.index(c)) for c, _, x in groups]),
        "is_wcb": np.concatenate([np.full(len(x), signal) for _, signal, x in groups]),
        "d_bc": np.concatenate([x for _, _, x in groups]),
    }
    return evaluation_of("large_r", large_r_tables(Scored("prongs", columns), candidates))


def test_qcd_rejection_uses_the_papers_selection(large_r):
    (row,) = large_r.rows("rejection", signal="bb", signal_efficiency=0.6)
    assert_near(row, "rejection", 1 / stats.norm.sf(2 + stats.norm.isf(0.6)))


def test_the_share_of_top_bc_past_d_bc(large_r):
    rows = large_r.rows("d_bc_background")
    found = {row["category"]: (row["efficiency"], row["share"]) for row in rows}
    assert found == {"top_bc": (0.3, 0.75), "top_bq": (0.02, 0.25)}


def test_every_figure_is_drawn(small_r, large_r):
    drawn = [name for evaluation in (small_r, large_r) for name, _ in figures(evaluation)]
    assert drawn == ["roc", "efficiency", "regions", "kc_scan", "roc", "d_bc_mass"]


def test_smearing_has_the_width_asked_for_and_spares_neutral_particles():
    jets = random_jets(300, None, np.random.default_rng(0))
    d0, error = FEATURES.index("tanh_d0"), FEATURES.index("d0_error")
    after = smeared(jets, 2.0, np.random.default_rng(1)).features
    tracks = (jets.features[:, error] > 0) & (np.abs(jets.features[:, d0]) < 0.99)
    shifts = np.arctanh(after[tracks, d0]) - np.arctanh(jets.features[tracks, d0])
    assert np.std(shifts / jets.features[tracks, error]) == pytest.approx(2, rel=0.05)
    neutral = jets.features[:, error] == 0
    np.testing.assert_array_equal(after[neutral], jets.features[neutral])
