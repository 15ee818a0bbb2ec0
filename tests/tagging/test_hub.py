"""`published`, through the real hub client, with its cache in a temporary folder."""

import pytest
from huggingface_hub import constants
from tagging_helpers import pooling_onnx, save_with_external_data

from vcb_coffea.errors import ModelError
from vcb_coffea.tagging import hub
from vcb_coffea.tagging.cards import resolve_model


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path


def put_in_cache(cache, *names):
    repository, commit = cache / "models--jet-universe--sophon-ak4", "a" * 40
    folder = repository / "snapshots" / commit / "models/JetClassII_SophonAK4"
    folder.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    for seed, name in enumerate(names):
        (folder / name).write_bytes(pooling_onnx(23, seed=seed))
    return folder


def test_without_the_hub_the_error_names_the_alternatives(cache):
    message = r"cannot download jet-universe/sophon .*\nUse `compact`.*folder.*ONNX file"
    with pytest.raises(ModelError, match=message):
        resolve_model("published", "large_r")


@pytest.mark.parametrize("names", [["any name.onnx"], ["model.onnx", "a_variant.onnx"]])
def test_cached_weights_need_no_network(cache, names):
    put_in_cache(cache, *names)
    model = resolve_model(" Published ", "small_r")
    assert (model.card.name, model.onnx) == ("sophon_ak4", pooling_onnx(23))


def test_a_choice_between_files_is_not_guessed(cache):
    put_in_cache(cache, "one.onnx", "two.onnx")
    with pytest.raises(ModelError, match="2 ONNX files"):
        resolve_model("published", "small_r")


def test_external_weights_are_fetched_too(cache, monkeypatch):
    folder = put_in_cache(cache)
    save_with_external_data(pooling_onnx(23), folder / "model.onnx")
    assert resolve_model("published", "small_r").onnx == pooling_onnx(23)

    on_the_hub, real = (folder / "weights.bin").rename(cache / "remote"), hub.snapshot_download

    def download(repository, allow_patterns, local_files_only):
        if not local_files_only and "models/JetClassII_SophonAK4/weights.bin" in allow_patterns:
            on_the_hub.rename(folder / "weights.bin")
        return real(repository, local_files_only=True)

    monkeypatch.setattr(hub, "snapshot_download", download)
    assert resolve_model("published", "small_r").onnx == pooling_onnx(23)
