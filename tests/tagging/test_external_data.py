"""ONNX files whose weights are in other files."""

import pickle
import shutil

import numpy as np
import onnx
import pytest
from tagging_helpers import pooling_onnx, pooling_tagger, real_jets, save_with_external_data

from vcb_coffea import files
from vcb_coffea.errors import ModelError
from vcb_coffea.tagging.cards import load_model, resolve_model, save_model
from vcb_coffea.tagging.inference import predict

WHOLE = pooling_tagger()


@pytest.fixture
def path(tmp_path):
    return save_with_external_data(WHOLE.onnx, tmp_path / "exported" / "model.onnx")


def test_it_is_the_same_model_as_in_one_file_and_needs_its_folder_no_more(path, tmp_path):
    model = resolve_model(path, "small_r")
    shutil.rmtree(path.parent)
    sent = pickle.loads(pickle.dumps(model))
    save_model(tmp_path / "saved", sent.card, sent.onnx)
    saved = load_model(tmp_path / "saved")
    assert saved.sha256 == WHOLE.sha256
    np.testing.assert_array_equal(predict(saved, real_jets()), predict(WHOLE, real_jets()))


def test_weights_in_attributes_and_in_a_file_each(tmp_path):
    model = onnx.load_from_string(WHOLE.onnx)
    weights = model.graph.initializer.pop(0)
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["weights"], value=weights))
    content, options = model.SerializeToString(), {"all_tensors_to_one_file": False}
    path = save_with_external_data(content, tmp_path / "model.onnx", **options)
    assert len(list(tmp_path.iterdir())) == 4
    assert resolve_model(path, "small_r").onnx == content


def test_the_checksum_covers_the_weights(tmp_path):
    save_model(tmp_path, WHOLE.card, WHOLE.onnx)
    graph = save_with_external_data(WHOLE.onnx, tmp_path / "model.onnx").read_bytes()
    assert load_model(tmp_path).sha256 == WHOLE.sha256
    (tmp_path / "weights.bin").unlink()
    other = save_with_external_data(pooling_onnx(23, seed=1), tmp_path / "model.onnx")
    assert other.read_bytes() == graph
    with pytest.raises(ModelError, match="sha256"):
        load_model(tmp_path)


def test_at_a_url(path):
    for file in path.parent.iterdir():
        files.write_bytes(f"memory://external/{file.name}", file.read_bytes())
    assert resolve_model("memory://external/model.onnx", "small_r").sha256 == WHOLE.sha256


def test_behind_links_as_in_the_hubs_cache(path, tmp_path):
    (tmp_path / "blobs").mkdir()
    for number, file in enumerate(list(path.parent.iterdir())):
        file.symlink_to(file.rename(tmp_path / "blobs" / str(number)))
    assert resolve_model(path, "small_r").sha256 == WHOLE.sha256


def test_missing_or_truncated_weights_are_named(path):
    weights = path.with_name("weights.bin")
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(ModelError, match=r"model.onnx: weights.bin is too short"):
        resolve_model(path, "small_r")
    weights.unlink()
    with pytest.raises(ModelError, match=r"model.onnx: its weights are in weights.bin"):
        resolve_model(path, "small_r")


@pytest.mark.parametrize("name", ["../private", "{folder}/private", "weights.bin"])
def test_no_file_outside_its_folder_is_read(path, tmp_path, name):
    weights = path.with_name("weights.bin")
    weights.symlink_to(weights.rename(tmp_path / "private"))
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = name.format(folder=tmp_path)
    path.write_bytes(model.SerializeToString())
    with pytest.raises(ModelError, match="outside its folder"):
        resolve_model(path, "small_r")


def test_a_graph_is_not_saved_without_its_weights(path, tmp_path):
    with pytest.raises(ModelError, match=r"its weights are in weights\.bin"):
        save_model(tmp_path / "saved", WHOLE.card, path.read_bytes())
