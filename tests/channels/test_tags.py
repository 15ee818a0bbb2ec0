import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_events import random_chunk

from vcb_coffea.channels import tags
from vcb_coffea.config.channels import RegionEfficiencies
from vcb_coffea.errors import InputError
from vcb_coffea.events.arrays import flat


@given(seed=st.integers(0, 100))
def test_derived_regions_hold_the_papers_shares(seed):
    jets = random_chunk(2000, seed).events.jets
    flavour, prob_b, prob_c = flat(jets.flavour), flat(jets.prob_b), flat(jets.prob_c)
    weight = np.random.default_rng(seed).choice([1.0, 3.0, -0.5], len(flavour))
    at = tags.derive_thresholds(flavour, prob_b, prob_c, weight, RegionEfficiencies())
    shares = tags.region_efficiencies(flavour, tags.region_of(prob_b, prob_c, at), weight)
    found = shares["b"]["B1"], shares["b"]["B2"], shares["c"]["C1"], shares["c"]["C2"]
    assert found == pytest.approx((0.6, 0.1, 0.25, 0.25), abs=0.003)


def test_a_sample_without_c_jets_cannot_define_regions():
    ones = np.ones(3)
    with pytest.raises(InputError, match="no c jets"):
        tags.derive_thresholds(5 * ones, ones, ones, ones, RegionEfficiencies())
