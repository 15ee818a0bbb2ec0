"""State dicts from versions of weaver that order the attention heads differently."""

import shutil
import warnings

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from tagging_helpers import real_jets
from weaver.nn.model.ParticleTransformer import ParticleTransformer

from vcb_coffea.cli import main
from vcb_coffea.errors import ConfigError, ModelError
from vcb_coffea.tagging.cards import load_model
from vcb_coffea.tagging.inference import predict
from vcb_coffea.tagging.inputs import INPUT_NAMES
from vcb_coffea.training.batches import as_tensors
from vcb_coffea.training.networks import build_network
from vcb_coffea.training.recipe import parse_recipe
from vcb_coffea.training.state import load_weights
from vcb_coffea.training.tagger import import_tagger

HEADS = 2
SIZES = {"embed_dims": [16], "pair_embed_dims": [8], "num_layers": 1, "num_cls_layers": 1}
SIZES |= {"num_heads": HEADS}
RECIPE = parse_recipe({"based_on": "sophon_ak4", "architecture": SIZES | {"fc_dims": [16]}})
JETS = real_jets().take(np.arange(20))
OTHER = {"grouped": "interleaved", "interleaved": "grouped"}


def interleave(_, inputs):
    return inputs[0].unflatten(-1, (HEADS, -1)).transpose(-1, -2).flatten(-2)


@pytest.fixture(scope="module", params=OTHER)
def saved(request, tmp_path_factory):
    """The layout, a folder with model.pt and model.onnx, and the network's own scores."""
    torch.manual_seed(0)
    network = ParticleTransformer(17, 23, fc_params=[(16, 0.1)], for_inference=True, **SIZES).eval()
    if request.param == "interleaved":
        for block in (*network.blocks, *network.cls_blocks):
            block.post_attn_norm.register_forward_pre_hook(interleave)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
        scores = network(*as_tensors(JETS)).numpy()
    folder = tmp_path_factory.mktemp(request.param)
    torch.save(network.state_dict(), folder / "model.pt")
    with warnings.catch_warnings(action="ignore"):
        example = as_tensors(JETS.take([0]), 128)
        torch.onnx.export(
            network, example, folder / "model.onnx", dynamo=False, input_names=INPUT_NAMES
        )
    return request.param, folder, scores


def test_the_onnx_file_beside_it_decides_whatever_its_name_and_behind_links(saved, tmp_path):
    layout, folder, scores = saved
    (tmp_path / "best_epoch.pt").symlink_to(shutil.copy(folder / "model.pt", tmp_path.parent))
    (tmp_path / "exported.onnx").symlink_to(folder / "model.onnx")
    model = import_tagger(RECIPE, tmp_path / "best_epoch.pt", tmp_path / "out")
    np.testing.assert_allclose(predict(model, JETS), scores, atol=1e-5)
    with pytest.raises(ModelError, match=f"exported.onnx shows that its heads are {layout}"):
        import_tagger(RECIPE, tmp_path / "best_epoch.pt", tmp_path / "x", head_layout=OTHER[layout])


def test_alone_it_needs_the_layout_said(saved, tmp_path):
    layout, folder, scores = saved
    weights = shutil.copy(folder / "model.pt", tmp_path)
    with pytest.raises(ModelError, match="--head-layout"):
        import_tagger(RECIPE, weights, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    (tmp_path / "recipe.yml").write_text(RECIPE.model_dump_json())
    options = ["--import", weights, "--head-layout", layout, "-o", str(tmp_path / "out")]
    result = CliRunner().invoke(main, ["train", str(tmp_path / "recipe.yml"), *options])
    assert result.exit_code == 0, result.output
    np.testing.assert_allclose(predict(load_model(tmp_path / "out"), JETS), scores, atol=1e-5)


@pytest.mark.parametrize("saved", ["interleaved"], indirect=True)
def test_the_keys_of_older_releases_need_no_evidence(saved, tmp_path):
    _, folder, scores = saved
    state = torch.load(folder / "model.pt", weights_only=True)
    torch.save({k.replace("in_proj.", "in_proj_"): v for k, v in state.items()}, tmp_path / "a.pt")
    model = import_tagger(RECIPE, tmp_path / "a.pt", tmp_path / "out")
    np.testing.assert_allclose(predict(model, JETS), scores, atol=1e-5)
    with pytest.raises(ModelError, match="its keys show that its heads are interleaved"):
        import_tagger(RECIPE, tmp_path / "a.pt", tmp_path / "out", head_layout="grouped")


def test_an_onnx_file_with_other_scores_stops_the_import(saved, tmp_path):
    layout, folder, _ = saved
    shutil.copy(folder / "model.onnx", tmp_path)
    state = torch.load(folder / "model.pt", weights_only=True)
    torch.save(state | {"norm.weight": 2 * state["norm.weight"]}, tmp_path / "model.pt")
    with pytest.raises(ModelError, match=r"does not give the scores of .*model.onnx"):
        import_tagger(RECIPE, tmp_path / "model.pt", tmp_path / "out", head_layout=layout)


def test_training_starts_from_the_same_reading(saved, tmp_path):
    _, folder, scores = saved
    network = build_network(RECIPE.architecture, 17, 5).eval()
    load_weights(network, folder / "model.pt", new_output=True)
    network.mod.fc[-1] = torch.nn.Linear(16, 23)
    state = torch.load(folder / "model.pt", weights_only=True)
    network.mod.fc[-1].load_state_dict({k: state[f"fc.1.{k}"] for k in ("weight", "bias")})
    np.testing.assert_allclose(network(*as_tensors(JETS)).softmax(1).detach(), scores, atol=1e-5)
    with pytest.raises(ModelError, match="--head-layout"):
        load_weights(network, shutil.copy(folder / "model.pt", tmp_path), new_output=True)


def test_an_import_does_not_replace_its_source(saved):
    _, folder, _ = saved
    with pytest.raises(ConfigError, match=r"would replace its model\.pt"):
        import_tagger(RECIPE, folder / "model.pt", folder)


def test_files_that_sophons_branch_of_weaver_wrote(shared, tmp_path):
    folder = shared.parent / "cases" / "weaver_2024"
    arguments = ["train", folder / "recipe.yml", "--import", folder / "model.pt", "-o", tmp_path]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    ours, theirs = (predict(load_model(each), real_jets()) for each in (tmp_path, folder))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
