"""The folded graph against each file's own."""

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tagging_helpers import exported_network, pooling_tagger, real_jets

from vcb_coffea.serving.repository import Deployment, write_repository
from vcb_coffea.tagging import plan
from vcb_coffea.tagging.batches import MAX_PAIRS, Layout, batches, open_session
from vcb_coffea.tagging.cards import load_model, resolve_model
from vcb_coffea.tagging.folding import fold
from vcb_coffea.tagging.inference import predict


def operators(graph):
    return {node.op_type for node in onnx.load_from_string(graph).graph.node}


def scores(graph, jets, length=None):
    return plan.run(open_session(graph, threads=1), Layout(length=length), jets)


def assert_folded_alike(model):
    """Real jets have massless particles, which show any change in the order of operations."""
    folded, jets = plan.make_plan(model).onnx, real_jets()
    assert "FusedMatMul" in operators(folded)
    assert not operators(folded) & {"Conv", "ScatterND", "Einsum", "ReduceSum"}
    expected = scores(model.onnx, jets)
    np.testing.assert_allclose(scores(folded, jets), expected, atol=5e-6)
    np.testing.assert_allclose(scores(folded, jets, jets.lengths.max()), expected, atol=5e-6)


@pytest.mark.parametrize("name", ["transformer", "glopart"])
def test_our_own_exports(name):
    assert_folded_alike(exported_network(name))


@pytest.mark.parametrize(
    "path",
    ["public/trained_sophon_ak4", "../cases/weaver_2024", "probe_models/sophon_ak4.onnx"],
    ids=["trained, all pairs", "particles first", "sparse pairs"],
)
def test_other_peoples_exports(shared, path):
    is_file = path.endswith(".onnx")
    assert_folded_alike(
        resolve_model(shared / path, "small_r") if is_file else load_model(shared / path)
    )


@pytest.mark.parametrize("name", ["transformer", "upart"])
@pytest.mark.parametrize("backend", ["onnxruntime", "python"])
def test_no_served_graph_has_a_convolution(tmp_path, name, backend):
    model, jets = exported_network(name), real_jets().take(np.arange(20))
    write_repository(tmp_path, [model], Deployment(backend))
    (served,) = (path.read_bytes() for path in tmp_path.rglob("*.onnx"))
    assert "Conv" in operators(model.onnx) - operators(served)
    np.testing.assert_allclose(scores(served, jets, 128), predict(model, jets), atol=1e-5)


def test_a_graph_with_nothing_to_fold_is_left_alone(caplog):
    model = pooling_tagger()
    assert plan.make_plan(model).onnx is model.onnx
    assert not caplog.records


def spoilt(graph, is_target, factor):
    model = onnx.load_from_string(fold(graph))
    for tensor in model.graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and is_target(values):
            tensor.raw_data = (values * np.float32(factor)).tobytes()
    return model.SerializeToString()


@pytest.mark.parametrize(
    "faulty",
    [
        lambda graph: spoilt(graph, lambda values: values.shape == (16, 64), 1.01),
        lambda graph: spoilt(graph, lambda values: values.max() > 1e29, 0),
        lambda graph: b"not a graph",
    ],
    ids=["weights off by 1%", "padding not masked", "unloadable"],
)
def test_a_wrong_folding_is_caught_and_the_file_used_as_it_is(monkeypatch, caplog, faulty):
    model = exported_network("transformer")
    monkeypatch.setattr(plan, "fold", faulty)
    assert plan.make_plan(model).onnx is model.onnx
    assert "is used as it is" in caplog.text


@given(st.lists(st.tuples(st.integers(1, 2000), st.integers(1, 600)), min_size=1, max_size=5))
def test_batches_hold_every_jet_once_and_a_bounded_number_of_pairs(groups):
    lengths = np.repeat(*np.transpose(groups))
    made = list(batches(lengths, Layout(), particles=2**30))
    assert sorted(np.concatenate([jets for jets, _ in made])) == list(range(len(lengths)))
    assert max(len(jets) * length**2 for jets, length in made) <= MAX_PAIRS
