from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from tagging_helpers import (
    ARCHITECTURES,
    exported_network,
    pooling_onnx,
    pooling_tagger,
    real_jets,
)

from vcb_coffea.errors import InputError, ModelError
from vcb_coffea.tagging.batches import Layout
from vcb_coffea.tagging.cards import Inputs, Model
from vcb_coffea.tagging.inference import Backend, load, predict
from vcb_coffea.tagging.plan import make_plan


def as_published(model, jets, length=128):
    """The file as it is, one padded jet a call."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.onnx, options)
    names = [item.name for item in session.get_inputs()]
    calls = [jets.take([jet]).padded(length) for jet in range(len(jets))]
    return np.concatenate([session.run(None, {n: call[n] for n in names})[0] for call in calls])


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture_gives_its_files_own_scores(name):
    model, jets = exported_network(name), real_jets().take(np.arange(40))
    expected = as_published(model, jets)
    assert expected.std(axis=0).min() > 1e-4
    np.testing.assert_allclose(predict(model, jets), expected, rtol=1e-5, atol=1e-5)
    assert make_plan(model).layout == Layout()


@pytest.mark.parametrize("name", ["transformer", "upart", "deepset"])
@given(st.lists(st.integers(0, 59), min_size=1, max_size=30))
def test_scores_do_not_depend_on_the_other_jets(name, chosen):
    model, jets = exported_network(name), real_jets().take(np.arange(60))
    alone, among_all = predict(model, jets.take(chosen)), predict(model, jets)[chosen]
    np.testing.assert_allclose(alone, among_all, rtol=2e-6, atol=1e-6)


def secretly_fixed(shape):
    """Declares free axes, but holds a Reshape that was traced at one size."""
    model = onnx.load_from_string(pooling_onnx(23))
    model.graph.initializer.append(numpy_helper.from_array(np.array(shape), "traced"))
    model.graph.node.insert(0, helper.make_node("Reshape", ["pf_features", "traced"], ["fixed"]))
    model.graph.node[1].input[0] = "fixed"
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("file", "layout"),
    [
        (pooling_onnx(23, batch=4), Layout(batch=4)),
        (pooling_onnx(23, length=128), Layout(length=128)),
        (pooling_onnx(23, batch=1, length=128), Layout(1, 128)),
        (secretly_fixed([1, 17, -1]), Layout(batch=1)),
        (secretly_fixed([-1, 17, 128]), Layout(length=128)),
    ],
    ids=["batch", "length", "both", "undeclared batch", "undeclared length"],
)
def test_fixed_sizes_are_found_and_respected(file, layout):
    free, jets = pooling_tagger(), real_jets().take(np.arange(45))
    fixed = Model(free.card, file)
    assert make_plan(fixed).layout == layout
    np.testing.assert_allclose(predict(fixed, jets), predict(free, jets), atol=1e-6)


def test_a_model_that_sees_its_padding_keeps_the_full_length():
    model, jets = pooling_tagger(masked=False), real_jets().take(np.arange(9))
    np.testing.assert_allclose(predict(model, jets), as_published(model, jets), atol=1e-6)


def test_long_jets_are_cut_to_the_cards_length():
    model, jets = pooling_tagger(length=5), real_jets().take(np.arange(9))
    with pytest.raises(ModelError, match="fixed length of 5"):
        predict(model, jets)
    short = replace(model, card=model.card.model_copy(update={"inputs": Inputs(max_particles=5)}))
    np.testing.assert_allclose(predict(short, jets), as_published(short, jets, 5), atol=1e-6)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (pooling_tagger(width=24), "has 24 outputs, but its small_r card lists 23"),
        (pooling_tagger("large_r", width=200), r"188 \(or 316 with latent"),
        (pooling_tagger(last="Log"), "not finite"),
        (pooling_tagger(last="Sigmoid"), "not probabilities"),
        (pooling_tagger(features=16), "fails on 1 jet.* 17 features"),
        (replace(pooling_tagger(), onnx=b"not a network"), "cannot be loaded"),
    ],
)
def test_unusable_models(model, message):
    with pytest.raises(ModelError, match=message):
        predict(model, real_jets())


def test_unusable_inputs():
    jets = real_jets().take(np.arange(3))
    with pytest.raises(ModelError, match="takes 17 features"):
        predict(pooling_tagger(), replace(jets, features=jets.features[:, :10]))
    with pytest.raises(InputError, match="not finite"):
        predict(pooling_tagger(), replace(jets, vectors=jets.vectors * np.inf))


def test_no_jets_give_no_rows():
    assert predict(pooling_tagger(), real_jets().take([])).shape == (0, 23)


def test_a_model_loads_once_a_process():
    assert load(pooling_tagger(), Backend()) is load(pooling_tagger(), Backend())
    assert load(pooling_tagger(seed=1), Backend()) is not load(pooling_tagger(), Backend())
