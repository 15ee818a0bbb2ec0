from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.errors import InputError
from vcb_coffea.lists import offsets_of
from vcb_coffea.tagging.inputs import FEATURES, Constituents, Particles, build_particles


def numbered(lengths):
    rows = np.arange(1, sum(lengths) + 1, dtype=np.float32)[:, None]
    return Particles(np.tile(rows, 3), np.tile(rows, 4), offsets_of(lengths))


def test_padding_has_zero_features_and_a_real_four_vector():
    tensors = numbered([2, 4]).padded(3)
    assert tensors["pf_features"][:, 0].tolist() == [[1, 2, 0], [3, 4, 5]]
    assert tensors["pf_vectors"][:, 3].tolist() == [[1, 2, 1], [3, 4, 5]]
    assert tensors["pf_mask"].tolist() == [[[1, 1, 0]], [[1, 1, 1]]]


def test_an_empty_jet_cannot_be_padded():
    with pytest.raises(InputError, match="no constituents"):
        numbered([2, 0, 1]).padded(3)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=8), st.data())
def test_taking_joining_and_padding_commute(lengths, data):
    jets = numbered(lengths)
    chosen = np.array(data.draw(st.lists(st.integers(0, len(lengths) - 1))), dtype=int)
    joined = Particles.concatenate([jets.take(chosen[:2]), jets.take(chosen[2:])])
    for name, whole in jets.padded(4).items():
        np.testing.assert_array_equal(joined.padded(4)[name], whole[chosen])
        np.testing.assert_array_equal(jets.padded(4, chosen)[name], whole[chosen])


def test_the_leading_constituents_are_kept_in_order_and_scaled():
    px = np.array([1.0, 30.0, 2.0, 20.0, 5.0])
    columns = {field.name: np.zeros(5) for field in fields(Constituents)}
    columns |= {"counts": np.array([4, 1]), "px": px, "energy": px, "d0_error": px}
    jet_pt = np.array([250.0, 5.0])
    jets = build_particles(
        Constituents(**columns), jet_pt, jet_pt, scale_to_pt=500, max_particles=3
    )
    assert jets.lengths.tolist() == [3, 1]
    assert jets.vectors[:, 0] == pytest.approx([60, 40, 4, 500])
    last = dict(zip(FEATURES, jets.features[-1], strict=True))
    assert last["log_pt"] == pytest.approx((np.log(500) - 1.7) * 0.7)
    assert (last["is_neutral_hadron"], last["is_charged_hadron"], last["d0_error"]) == (1, 0, 1)
