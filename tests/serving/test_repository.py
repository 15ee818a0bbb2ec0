import pytest
from analyses import vcb
from google.protobuf import text_format
from tagging_helpers import pooling_tagger
from tritonclient.grpc import model_config_pb2 as schema

from vcb_coffea.errors import ConfigError, ModelError
from vcb_coffea.serving.repository import Deployment, gather_models, write_repository
from vcb_coffea.tagging.cards import save_model


def config_of(folder):
    """Parsing refuses anything that Triton's schema does not have."""
    return text_format.Parse((folder / "config.pbtxt").read_text(), schema.ModelConfig())


def test_the_command_writes_a_repository_for_gpus(tmp_path):
    models = [pooling_tagger("large_r", width=316), pooling_tagger(), pooling_tagger(name="more")]
    folders = [tmp_path / "large", tmp_path / "small", tmp_path / "others/nested"]
    for folder, model in zip(folders, models, strict=True):
        save_model(folder, model.card, model.onnx)
    taggers = "--sophon", folders[0], "--sophon-ak4", folders[1]
    vcb("repository", "-o", tmp_path / "out", *taggers, "--model", tmp_path / "others")
    for model, width in zip(models, (316, 23, 23), strict=True):
        folder = tmp_path / "out" / model.card.name
        config = config_of(folder)
        assert (config.name, config.backend) == (folder.name, "onnxruntime")
        assert config.instance_group[0].kind == schema.ModelInstanceGroup.KIND_GPU
        assert config.dynamic_batching.max_queue_delay_microseconds > 0
        assert [list(item.dims) for item in config.input] == [[17, -1], [4, -1], [1, -1]]
        assert [(item.name, *item.dims) for item in config.output] == [("softmax", width)]
        assert config.parameters["sha256"].string_value == model.sha256
        (version,) = config.version_policy.specific.versions
        assert (folder / str(version) / "model.onnx").read_bytes() == model.onnx


def test_a_fixed_length_is_declared_and_a_fixed_batch_refused(tmp_path):
    write_repository(tmp_path, [pooling_tagger(length=128)], Deployment(gpu=False))
    config = config_of(tmp_path / "pooling_small_r")
    assert list(config.input[0].dims) == [17, 128]
    assert config.instance_group[0].kind == schema.ModelInstanceGroup.KIND_CPU
    with pytest.raises(ModelError, match="fixed batch"):
        write_repository(tmp_path, [pooling_tagger(batch=1)], Deployment())


def test_nothing_is_written_for_unusable_models(tmp_path):
    with pytest.raises(ConfigError, match="2 models are named"):
        write_repository(tmp_path, [pooling_tagger(), pooling_tagger(seed=1)], Deployment())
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
