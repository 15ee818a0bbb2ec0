from itertools import product

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from synthetic_events import random_chunk

from vcb_coffea.channels.regions import bin_index
from vcb_coffea.channels.tags import EVERY_COUNT, count_code
from vcb_coffea.channels.weighting.drawn_tags import draw_regions
from vcb_coffea.channels.weighting.exact import sum_outcomes
from vcb_coffea.channels.weighting.features import candidate_features
from vcb_coffea.channels.weighting.response import Examples, train_response
from vcb_coffea.config.channels import D_BC_EDGES
from vcb_coffea.events import identity

DRAWS = 20_000


@given(seed=st.integers(0, 1000), n_jets=st.integers(0, 4), variations=st.sampled_from([1, 3]))
def test_the_sum_over_tags_equals_a_plain_loop(seed, n_jets, variations):
    rng = np.random.default_rng(seed)
    likelihoods, table = rng.random((2, 3**n_jets)) ** 4, rng.dirichlet([0.5] * 5, (n_jets, 3))
    chances, rest = rng.random((n_jets, 5, variations)), rng.random(variations)
    odds, further = np.array([0.3, 1.0, 4.0]), rng.integers(5, size=2)
    patterns = np.minimum(EVERY_COUNT.B1, 2) + 3 * (EVERY_COUNT.c > 0)

    expected, jets = np.zeros((6, 4, variations)), np.arange(n_jets)
    flavours = np.array(list(product(range(3), repeat=n_jets)), int).reshape(3**n_jets, n_jets)
    for tags in map(list, product(range(5), repeat=n_jets)):
        signal, background = likelihoods @ table[jets, flavours, tags].prod(axis=1)
        every = [*tags, *further]
        pattern = min(every.count(0), 2) + 3 * (2 in every or 3 in every)
        cell = pattern, (signal / background >= odds).sum()
        expected[cell] += rest * chances[jets, tags].prod(axis=0)

    code = count_code(further, np.zeros(2, int), 1)
    arguments = likelihoods[None], table[None], odds, chances[None], rest[None], code, patterns
    np.testing.assert_allclose(sum_outcomes(*arguments).reshape(expected.shape), expected)


@given(seed=st.integers(0, 1000), n_jets=st.integers(1, 5), min_tags=st.integers(0, 4))
def test_drawing_agrees_with_summing_over_every_set_of_tags(seed, n_jets, min_tags):
    rng = np.random.default_rng(seed)
    efficiency = rng.dirichlet([0.3, 0.3, 0.3, 0.5, 3], n_jets) * (rng.random((n_jets, 5)) > 0.2)
    efficiency[:, 4] += 1 - efficiency.sum(axis=1)
    value = rng.random((n_jets, 5))
    jets = np.arange(n_jets)

    every = np.array(list(product(range(5), repeat=n_jets)))
    chance = efficiency[jets, every].prod(axis=1) * ((every != 4).sum(axis=1) >= min_tags)
    exact = chance @ value[jets, every].prod(axis=1)

    state = identity.mix(np.full((1, DRAWS), seed, np.uint64) << np.uint64(32), np.arange(DRAWS))
    (regions,), (weight,) = draw_regions(efficiency[None], state, min_tags)
    assert ((regions != 4).sum(axis=1) >= min_tags)[weight > 0].all()
    terms = weight * value[jets, regions].prod(axis=1)
    assert terms.mean() == pytest.approx(exact, abs=5 * terms.std() / DRAWS**0.5 + 1e-12)


def true_rate(features):
    """Of a rare tag for one kind of jet, and of a common one for the other."""
    return expit(np.where(features[:, 1] > 0, 0.5, -6) + features[:, 0])


@pytest.fixture(scope="module")
def trained():
    rng = np.random.default_rng(2)
    kind = (rng.random(200_000) < 0.2).astype(int)
    features = np.column_stack([rng.normal(size=len(kind)), kind])
    passed = (rng.random(len(kind)) < true_rate(features)).astype(int)
    return train_response(Examples(features, passed, kind), 2, seed=1, most_steps=400), features


def rate_and_error(response, features):
    rate = response(features)[:, 1].mean()
    return rate, np.linalg.norm(response.varied(features)[:, 1].mean(axis=0) - rate)


@pytest.mark.parametrize("kind", [0, 1])
def test_the_response_finds_a_known_rate_within_its_own_error(trained, kind):
    """The common outcome of the first kind is thinned threefold, which must not show."""
    response, features = trained
    for side in (-1, 1):
        some = features[(features[:, 1] == kind) & (side * features[:, 0] > 0)]
        (rate, error), truth = rate_and_error(response, some), true_rate(some).mean()
        assert rate == pytest.approx(truth, abs=3 * error)
        assert 0.5 < error / np.sqrt(truth * (1 - truth) / len(some)) < 1.7


@pytest.mark.parametrize("peak", [-4.0, -2.0, 2.0])
def test_the_response_follows_a_score_through_its_most_crowded_bins(peak):
    """Most jets fall into a few bins, between which the density is far from exponential."""
    rng, bins = np.random.default_rng(3), len(D_BC_EDGES) - 1
    kind = (rng.random(40_000) < 0.3).astype(int)
    outcome = bin_index(D_BC_EDGES, expit(rng.normal(peak + 1.5 * kind, 0.8)))
    response = train_response(Examples(kind[:, None] * 1.0, outcome, kind), bins, seed=1)
    for one in (0, 1):
        seen = np.bincount(outcome[kind == one], minlength=bins) / (kind == one).sum()
        crowded = seen > 0.1
        assert response(np.array([[one]]))[0, crowded] == pytest.approx(seen[crowded], rel=0.06)


def test_an_unmatched_candidate_has_one_response_with_or_without_a_hadronic_w():
    jets = ak.flatten(random_chunk(50).events.large_jets)
    non, qcd, w_qq = (
        candidate_features(ak.with_field(jets, [name] * len(jets), "category"))
        for name in ("non", "qcd", "w_qq")
    )
    np.testing.assert_array_equal(non, qcd)
    assert (non != w_qq).any(axis=1).all()


def test_the_response_is_neither_zero_nor_sure_where_it_has_seen_nothing():
    rng = np.random.default_rng(1)
    features = rng.normal(size=(3000, 2))
    never = train_response(Examples(features, np.zeros(3000, int), np.zeros(3000, int)), 2, 1)
    rate, error = rate_and_error(never, features)
    assert 0 < rate < 2e-3
    assert error > 0.3 * rate
    far_rate, far_error = rate_and_error(never, np.array([[8.0, -8.0]]))
    assert far_error / far_rate > error / rate
