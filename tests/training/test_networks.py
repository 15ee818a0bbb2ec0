import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.errors import ConfigError, ModelError
from vcb_coffea.tagging.inputs import FEATURES, Particles
from vcb_coffea.training import export, tracks, vertex_inputs
from vcb_coffea.training.batches import as_tensors
from vcb_coffea.training.networks import build_network
from vcb_coffea.training.random_jets import random_jets
from vcb_coffea.training.recipe import load_recipe
from vcb_coffea.training.settings import DeepSet, Transformer, VertexNet

SMALL = {"embed_dims": (16,), "pair_embed_dims": (8,), "num_heads": 2, "num_layers": 1}
ARCHITECTURES = {
    "part": Transformer(**SMALL),
    "upart": Transformer(blocks="upart", track_significance=True, **SMALL),
    "deepset": DeepSet(track_significance=True),
    "vertex": VertexNet(tracks=6, width=16),
}
NETWORKS = {name: build_network(size, 17, 5).eval() for name, size in ARCHITECTURES.items()}


def logits(name, *tensors):
    with torch.no_grad():
        return NETWORKS[name](*tensors).numpy()


@pytest.mark.parametrize("name", ARCHITECTURES)
@given(seed=st.integers(0, 2**32), padding=st.integers(0, 20), longest=st.integers(1, 25))
def test_order_and_padding_do_not_change_a_score(name, seed, padding, longest):
    rng = np.random.default_rng(seed)
    jets = random_jets(4, None, rng, longest)
    expected = logits(name, *as_tensors(jets))
    # Shuffling after padding also scatters the padding among the real particles.
    length = int(jets.lengths.max()) + padding
    order = rng.permutation(length)
    shuffled = (tensor[:, :, order] for tensor in as_tensors(jets, length))
    np.testing.assert_allclose(logits(name, *shuffled), expected, atol=1e-4)
    np.testing.assert_allclose(logits(name, *as_tensors(jets.take([2]))), expected[2:3], atol=1e-4)
    assert np.ptp(expected, axis=0).max() > 1e-3


@pytest.mark.parametrize(
    ("negated", "component"),
    [(["charge"], None), (["delta_phi", "tanh_d0"], 1), (["delta_eta", "tanh_dz"], 2)],
)
def test_vertex_network_is_blind_to_mirroring_and_to_the_sign_of_charge(negated, component):
    jets = random_jets(8, None, np.random.default_rng(1))
    features, vectors = jets.features.copy(), jets.vectors.copy()
    features[:, [FEATURES.index(name) for name in negated]] *= -1
    if component:
        vectors[:, component] *= -1
    mirrored = Particles(features, vectors, jets.offsets)
    np.testing.assert_allclose(
        logits("vertex", *as_tensors(mirrored)), logits("vertex", *as_tensors(jets)), atol=1e-5
    )


@pytest.mark.parametrize("eta", [-1.2, 0.0, 0.7])
def test_tracks_from_one_point_give_its_flight_distance_and_mass(eta):
    flight = 4.0
    pt, phi = np.array([12.0, 8.0, 5.0]), np.array([0.05, -0.06, 0.02])
    etas = eta + np.array([0.02, 0.05, -0.12])
    # Straight lines through (flight, 0, flight sinh η), at their closest to the beam.
    d0, dz = flight * np.sin(phi), flight * (np.sinh(eta) - np.cos(phi) * np.sinh(etas))
    features = np.zeros((3, 17), dtype=np.float32)
    columns = {"charge": 1, "tanh_d0": np.tanh(d0), "tanh_dz": np.tanh(dz), "delta_phi": phi}
    for name, values in (columns | {"d0_error": 0.02, "dz_error": 0.04}).items():
        features[:, FEATURES.index(name)] = values
    momenta = [pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(etas)]
    vectors = np.stack([*momenta, np.hypot(pt * np.cosh(etas), 0.14)], axis=1)
    tensors = as_tensors(Particles(features, vectors.astype(np.float32), np.array([0, 3])))
    jet = tracks.geometry(*tensors)
    chosen = vertex_inputs.most_displaced(tensors[0], jet, 3)
    pair = vertex_inputs.pair_inputs(tensors[0], jet, chosen)[0][0, 0, 1].numpy()

    total = vectors.sum(axis=0)
    assert np.expm1(pair[3] / 0.7) / 2 == pytest.approx(flight, rel=0.03)
    assert np.exp(pair[8]) == pytest.approx(
        np.sqrt(total[3] ** 2 - total[:3] @ total[:3]), rel=0.05
    )
    assert (jet.significances()[2] > 0).all()


@pytest.mark.parametrize(("name", "millions"), [("sophon", 2.30), ("sophon_ak4", 0.47)])
def test_the_papers_recipes_have_the_published_sizes(name, millions):
    recipe = load_recipe(name)
    network = build_network(recipe.architecture, 17, len(recipe.card().outputs))
    assert sum(p.numel() for p in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.01)


def test_upart_blocks_have_rmsnorm_and_swiglu():
    block = NETWORKS["upart"].mod.blocks[0]
    assert isinstance(block.pre_attn_norm, torch.nn.RMSNorm)
    assert isinstance(block.act, torch.nn.SiLU)
    assert block.fc1_g is not None


def test_track_geometry_needs_the_jet_inputs():
    with pytest.raises(ConfigError, match="17 inputs"):
        build_network(VertexNet(), 10, 2)


def test_an_export_that_differs_from_torch_is_refused(monkeypatch):
    # A trace takes the length for a constant here, which shows only at other lengths.
    def forward(self, features, vectors, mask):
        return features[:, :5].sum(2) / len(range(features.shape[2]))

    monkeypatch.setattr(type(NETWORKS["deepset"].mod), "forward", forward)
    with pytest.raises(ModelError, match="differs from torch"):
        export.export_onnx(NETWORKS["deepset"], random_jets(4, None, np.random.default_rng(0)))
