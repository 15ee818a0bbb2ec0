from itertools import product

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_events import THRESHOLDS, random_chunk, setup_for

from vcb_coffea.channels import identity
from vcb_coffea.channels.maps import EfficiencyMap
from vcb_coffea.channels.regions import assign_regions
from vcb_coffea.channels.weighting import draw_regions, sample_tags
from vcb_coffea.events.arrays import as_dataset
from vcb_coffea.pipeline.calibrate import count_outcomes

DRAWS = 20_000


@given(seed=st.integers(0, 1000), n_jets=st.integers(1, 5), min_tags=st.integers(0, 4))
def test_sampling_agrees_with_summing_over_every_assignment(seed, n_jets, min_tags):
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


def test_toys_spread_as_the_binomial_error():
    efficiency_map = EfficiencyMap(np.tile([100, 900], (200, 1)))
    ratios = np.array(list(efficiency_map.toy_ratios()))[..., 0]
    assert ratios.mean() == pytest.approx(1, abs=0.005)
    assert ratios.std() == pytest.approx(np.sqrt(0.9 / 100), rel=0.05)


def test_a_jet_of_an_unseen_kind_keeps_its_own_outcome():
    efficiency_map = EfficiencyMap(np.array([[1, 3], [0, 0]]))
    found = efficiency_map.probabilities(np.array([0, 1]), np.array([0, 1]))
    assert found.tolist() == [[0.25, 0.75], [0, 1]]


def test_surplus_b_jets_keep_their_own_tags():
    events = assign_regions(as_dataset(random_chunk(300), "ttbar"), THRESHOLDS)
    tag_map = count_outcomes((setup_for().analysis, THRESHOLDS), events)["resolved"]
    split = identity.split_of(events, 0.3)
    drawn = sample_tags(events, split, tag_map, min_tags=0, samplings=4)
    original = events[drawn.parent]
    is_b = original.jets.flavour == 5
    surplus = ak.sum(is_b, axis=1) > 2 + original.is_wcb
    moved = ak.any(is_b & (drawn.events.jets.region != original.jets.region), axis=1)
    assert ak.any(surplus)
    assert ak.any(moved)
    assert not ak.any(moved & surplus)
