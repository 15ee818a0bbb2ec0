import numpy as np
import onnx
import onnxruntime
import pytest
from analyses import vcb
from google.protobuf import text_format
from tagging_helpers import pooling_tagger, real_jets, save_with_external_data
from tritonclient.grpc import model_config_pb2 as schema

from vcb_coffea.errors import ModelError
from vcb_coffea.serving.protocol import served_name
from vcb_coffea.serving.repository import Deployment, gather_models, write_repository
from vcb_coffea.tagging.batches import MAX_PAIRS
from vcb_coffea.tagging.cards import Model, load_model, resolve_model, save_model
from vcb_coffea.tagging.inference import predict


def config_of(folder):
    """Parsing refuses anything that Triton's schema does not have."""
    return text_format.Parse((folder / "config.pbtxt").read_text(), schema.ModelConfig())


def test_the_command_writes_a_repository_for_gpus(tmp_path):
    models = [pooling_tagger("large_r", width=316), pooling_tagger(), pooling_tagger(name="more")]
    folders = [tmp_path / "large", tmp_path / "small", tmp_path / "others/nested"]
    for folder, model in zip(folders, models, strict=True):
        save_model(folder, model.card, model.onnx)
    taggers = "--sophon", folders[0], "--sophon-ak4", folders[1]
    printed = vcb("repository", "-o", tmp_path / "out", *taggers, "--model", tmp_path / "others")
    assert "release 24.06 or later" in printed
    for model, width in zip(models, (316, 23, 23), strict=True):
        folder = tmp_path / "out" / served_name(model)
        config = config_of(folder)
        assert (config.name, config.backend) == (folder.name, "onnxruntime")
        assert config.instance_group[0].kind == schema.ModelInstanceGroup.KIND_GPU
        assert config.dynamic_batching.max_queue_delay_microseconds > 0
        assert [list(item.dims) for item in config.input] == [[17, -1], [4, -1], [1, -1]]
        assert [(item.name, *item.dims) for item in config.output] == [("softmax", width)]
        assert config.max_batch_size * 128**2 == MAX_PAIRS
        assert config.parameters["sha256"].string_value == model.sha256
        (version,) = config.version_policy.specific.versions
        assert (folder / str(version) / "model.onnx").read_bytes() == model.onnx


def assert_the_backend_would_load(model, repository):
    """It compares the configuration with the shapes that ONNX Runtime reports, -1 if symbolic."""
    write_repository(repository, [model], Deployment())
    config = config_of(repository / served_name(model))
    (path,) = repository.rglob("*.onnx")
    session = onnxruntime.InferenceSession(path)
    reported = {
        item.name: [size if isinstance(size, int) else -1 for size in item.shape]
        for item in (*session.get_inputs(), *session.get_outputs())
    }
    assert reported == {item.name: [-1, *item.dims] for item in (*config.input, *config.output)}
    jets = real_jets().take(np.arange(9))
    (served,) = session.run(None, jets.padded(128))
    np.testing.assert_allclose(served[:, :23], predict(model, jets), atol=1e-5)


@pytest.mark.parametrize("declared", [["N", "width"], ["N", None], [1, 23], None])
def test_the_served_graph_declares_the_shape_in_its_configuration(tmp_path, declared):
    model = pooling_tagger()
    graph = onnx.load_from_string(model.onnx)
    # A shape that is computed as the graph runs, so that ONNX Runtime cannot infer the width.
    graph.graph.node.extend(
        [
            onnx.helper.make_node("Shape", ["softmax"], ["shape"]),
            onnx.helper.make_node("Abs", ["shape"], ["opaque"]),
            onnx.helper.make_node("Reshape", ["softmax", "opaque"], ["scores"]),
        ]
    )
    output = onnx.helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, declared)
    graph.graph.output[0].CopyFrom(output)
    assert_the_backend_would_load(Model(model.card, graph.SerializeToString()), tmp_path)


def test_the_symbolic_width_of_sophons_export_script(shared, tmp_path):
    assert_the_backend_would_load(load_model(shared.parent / "cases" / "weaver_2024"), tmp_path)


def test_external_weights_go_into_the_served_graph(tmp_path):
    path = save_with_external_data(pooling_tagger().onnx, tmp_path / "model.onnx")
    assert_the_backend_would_load(resolve_model(path, "small_r"), tmp_path / "repository")


def test_a_fixed_length_is_declared_and_a_fixed_batch_refused(tmp_path):
    write_repository(tmp_path, [pooling_tagger(length=128)], Deployment(gpu=False))
    config = config_of(next(tmp_path.iterdir()))
    assert list(config.input[0].dims) == [17, 128]
    assert config.instance_group[0].kind == schema.ModelInstanceGroup.KIND_CPU
    assert config.parameters["intra_op_thread_count"].string_value == "1"
    with pytest.raises(ModelError, match="fixed batch"):
        write_repository(tmp_path, [pooling_tagger(batch=1)], Deployment())


def test_nothing_is_written_for_unusable_models(tmp_path):
    with pytest.raises(ModelError, match="outputs"):
        write_repository(
            tmp_path, [pooling_tagger("large_r"), pooling_tagger(width=5)], Deployment()
        )
    assert not list(tmp_path.iterdir())


def test_a_folder_without_models_is_an_error(tmp_path):
    for kind in ("large_r", "small_r"):
        (tmp_path / f"{kind}.onnx").write_bytes(pooling_tagger(kind).onnx)
    with pytest.raises(ModelError, match="no model folder"):
        gather_models(str(tmp_path / "large_r.onnx"), str(tmp_path / "small_r.onnx"), [tmp_path])
