import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.errors import ConfigError
from vcb_coffea.training import reweighting
from vcb_coffea.training.recipe import (
    Reweighting,
    bundled_recipes,
    is_analysis,
    load_recipe,
    parse_recipe,
)


@pytest.mark.parametrize("name", bundled_recipes())
def test_bundled_recipes_give_the_scores_that_the_analysis_needs(name):
    card = load_recipe(name).card()
    card.require(*(["d_bc"] if card.kind == "large_r" else ["prob_b", "prob_c", "prob_l"]))


def test_a_recipe_saved_on_windows_equals_a_clean_one(tmp_path):
    path = tmp_path / "my recipe.yml"
    lines = ["Based_On: DeepSet ", "Optimisation: {Epochs: 1e1, learning_rate: 2e-3}"]
    lines.append("ARCHITECTURE: {Kind: DEEPSET, phi_dims: [8]}")
    path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    changes = {"optimisation": {"epochs": 10, "learning_rate": 0.002}}
    clean = parse_recipe({"based_on": "deepset", "architecture": {"phi_dims": [8]}, **changes})
    assert load_recipe(path) == clean
    assert clean.architecture.track_significance
    assert clean.optimisation.optimiser == load_recipe("deepset").optimisation.optimiser
    assert not is_analysis(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"based_on": "nothing"}, "based_on is one of"),
        ({"optimisation": {"epoch": 3}}, "did you mean 'epochs'"),
        ({"optimisation": {"epochs": 0}}, "optimisation.epochs"),
        ({"architecture": {"kind": "resnet"}}, "resnet"),
        ({"architecture": {"num_heads": 5}}, "must divide"),
        ({"discriminants": {"d": "bc / top"}}, "'top' is not a group"),
        ({"regression_weight": 1}, "small-R"),
        ({"reweighting": {"bins": {"pt": [3, 2]}}}, "must rise"),
        ({"reweighting": {"shares": [{"classes": ["b*"]}]}}, "in no reweighting share"),
        ({"classes": {"a": ["X_bb"], "b": ["X_zz"]}}, "no truth label matches 'X_zz'"),
        ({"classes": {"a": ["X_bb"], "b": ["X_b*"]}}, "'X_bb' is in more than one class"),
    ],
)
def test_faults_in_a_recipe_are_named(changes, message):
    if "classes" in changes:
        changes |= {"groups": {}, "discriminants": {}}
    with pytest.raises(ConfigError, match=message):
        parse_recipe({"based_on": "compact_sophon"} | changes)


def test_an_unknown_recipe_lists_the_bundled_ones():
    with pytest.raises(ConfigError, match="sophon_ak4"):
        load_recipe("sofon")


@given(seed=st.integers(0, 2**32), shape=st.sampled_from(["flat", "pooled"]))
def test_reweighting_gives_every_share_one_distribution(seed, shape):
    counts = np.random.default_rng(seed).integers(1, 1000, (3, 4))
    shares = [{"classes": ["x"], "weight": weight} for weight in (1, 2, 5)]
    settings = Reweighting(bins={}, shape=shape, max_weight=1e6, shares=shares)
    drawn = reweighting.draw_rates(counts, settings) * counts
    common = np.full(4, counts.sum() / 4) if shape == "flat" else counts.sum(axis=0)
    np.testing.assert_allclose(drawn, np.outer([1 / 8, 2 / 8, 5 / 8], common))


def test_reweighting_caps_rare_jets_and_skips_empty_shares():
    counts = np.array([[1000, 1, 0], [0, 0, 0]])
    settings = Reweighting(bins={}, max_weight=5, shares=[{"classes": ["x"]}] * 2)
    rates = reweighting.draw_rates(counts, settings)
    assert rates[0, 1] == pytest.approx(5, rel=1e-3)
    assert (rates * counts).sum(axis=1) == pytest.approx([1001, 0])


def test_jets_are_drawn_at_their_rates():
    drawn = reweighting.draw(np.tile([0.0, 0.3, 2.5], 10_000), np.random.default_rng(0))
    assert np.bincount(drawn % 3) / 10_000 == pytest.approx([0, 0.3, 2.5], abs=0.02)
