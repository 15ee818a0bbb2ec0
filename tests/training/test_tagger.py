import json
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from click.testing import CliRunner
from weaver.nn.model.ParticleTransformer import ParticleTransformer

from vcb_coffea.cli import main
from vcb_coffea.errors import BadFileError, ConfigError, FormatError, InputError, ModelError
from vcb_coffea.sources.detect import probe
from vcb_coffea.tagging.cards import load_model
from vcb_coffea.tagging.inference import predict
from vcb_coffea.tagging.provenance import trained_on
from vcb_coffea.training import dataset
from vcb_coffea.training.batches import as_tensors
from vcb_coffea.training.networks import build_network
from vcb_coffea.training.random_jets import random_jets
from vcb_coffea.training.readers import identify, read_jets
from vcb_coffea.training.recipe import bundled_recipes, parse_recipe
from vcb_coffea.training.shards import shards_of
from vcb_coffea.training.state import load_weights
from vcb_coffea.training.tagger import import_tagger, train_tagger

DATA = Path(__file__).parents[1] / "data"
SMALL_R = [DATA / "resonances_ak4.root", DATA / "top_jets.root"]
LARGE_R = [DATA / f"{name}.root" for name in ("resonances", "hww", "top_jets", "qcd")]
NARROW = {"embed_dims": [16], "pair_embed_dims": [8], "num_heads": 2, "num_layers": 1}
NARROW |= {"num_cls_layers": 1, "fc_dims": [16]}


def small(name, **changes):
    quick = {"epochs": 2, "examples_per_epoch": 64, "batch_size": 32}
    content = {"based_on": name, "optimisation": quick, "validation_fraction": 0.3}
    if parse_recipe(content).architecture.kind == "transformer":
        content["architecture"] = NARROW
    return parse_recipe(content | changes)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("jets")


@pytest.fixture
def parquet(tmp_path):
    """Random jets in the columns of JetClass-II."""
    jets = random_jets(60, None, np.random.default_rng(0))
    names = ["charge", "isChargedHadron", "isNeutralHadron", "isPhoton", "isElectron", "isMuon"]
    names += ["d0val", "d0err", "dzval", "dzerr", "deta", "dphi", "px", "py", "pz", "energy"]
    values = np.hstack([jets.features[:, 5:], jets.vectors]).T
    columns = {
        f"part_{name}": pa.LargeListArray.from_arrays(jets.offsets, column)
        for name, column in zip(names, values, strict=True)
    }
    whole = {"jet_pt": 400.0, "jet_eta": 1.0, "jet_energy": 620.0, "jet_sdmass": 80.0}
    columns |= {name: np.full(60, value) for name, value in whole.items()}
    pq.write_table(pa.table(columns | {"jet_label": np.arange(60) * 3}), tmp_path / "jets.parquet")
    return tmp_path / "jets.parquet"


@pytest.mark.parametrize("name", bundled_recipes())
def test_each_recipe_trains_exports_and_agrees_with_torch(name, tmp_path, cache, parquet):
    recipe = small(name)
    inputs = {"jetclass2": [parquet], "prongs": LARGE_R}.get(recipe.truth, SMALL_R)
    train_tagger(recipe, inputs, tmp_path / "model", cache=cache)

    model = load_model(tmp_path / "model")
    card = model.card
    network = build_network(recipe.architecture, 17, len(card.outputs)).eval()
    jets = random_jets(20, card.scale_to_pt, np.random.default_rng(5))
    untrained = network(*as_tensors(jets)).detach()
    load_weights(network, tmp_path / "model" / "model.pt")
    outputs = network(*as_tensors(jets)).detach()
    n = len(card.classes)
    expected = torch.cat([outputs[:, :n].softmax(1), outputs[:, n:].exp()], dim=1)
    np.testing.assert_allclose(predict(model, jets), expected, atol=1e-4)
    assert not torch.allclose(outputs, untrained)
    assert bool(card.regression) == (name == "upart")
    assert trained_on(str(tmp_path / "model")).file_ids == identify(inputs).keys()


def test_the_public_jetclass2_file_trains_sophon(shared, tmp_path):
    path = shared / "public" / "JetClassII_example.parquet"
    ((jets, particles),) = read_jets(str(path), "jetclass2")
    assert jets.label[:3].tolist() == [92, 28, 31]
    # Large-R inputs are scaled to 500 GeV.
    summed = np.add.reduceat(particles.vectors, particles.offsets[:-1])
    np.testing.assert_allclose(np.hypot(summed[:, 0], summed[:, 1]), 500, rtol=0.03)
    assert len(train_tagger(small("sophon"), [path], tmp_path).card.classes) == 188


def test_streaming_in_pools_sees_the_jets_of_one_pool(cache, monkeypatch):
    recipe = small("deepset", reweighting=None)
    sources = identify(SMALL_R).items()
    shards = [s for key, url in sources for s in shards_of(url, key, recipe.truth, str(cache))]

    def leading_pts(stream):
        batches = [batch.particles for batch in stream(np.random.default_rng(0))]
        return sorted(float(x) for p in batches for x in p.vectors[p.offsets[:-1], 0])

    whole = dataset.Dataset(recipe, shards)
    monkeypatch.setattr(dataset, "POOL_PARTICLES", 1000)
    streamed = dataset.Dataset(recipe, shards)
    training, validation = leading_pts(streamed.training), leading_pts(streamed.validation)
    assert training == leading_pts(whole.training)
    assert (len(training), len(validation)) == (whole.n_training, whole.n_validation)
    assert not set(training) & set(validation)
    half = dataset.Dataset(small("deepset", reweighting=None, training_fraction=0.5), shards)
    assert set(leading_pts(half.training)) < set(training)
    assert leading_pts(half.validation) == validation


def test_the_command_trains_resumes_and_starts_anew_for_a_new_recipe(tmp_path, cache):
    recipe, out = tmp_path / "recipe.yml", tmp_path / "my modèle"
    arguments = ["train", str(recipe), *map(str, SMALL_R), "-o", str(out), "--cache", str(cache)]

    def run(epochs):
        content = {"based_on": "deepset", "optimisation": {"epochs": epochs}}
        recipe.write_text(json.dumps(content | {"validation_fraction": 0.3}))
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
        return result.output.count("Epoch"), load_model(out).sha256

    trained, digest = run(2)
    assert trained == 2
    assert run(2) == (0, digest)
    assert run(3)[0] == 3


def test_simulation_jobs_are_recorded_and_handed_on(tmp_path, cache):
    recipe, path = small("deepset", optimisation={"epochs": 1}), DATA / "truth.root"
    train_tagger(recipe, [*SMALL_R, path], tmp_path / "first", cache=cache)
    train_tagger(recipe, SMALL_R, tmp_path / "second", start_from=tmp_path / "first", cache=cache)
    (job,) = probe(str(path)).simulation
    for name in ("first", "second"):
        assert trained_on(str(tmp_path / name)).jobs == {(job.sample.settings, job.sample.job_seed)}


def test_a_large_r_tagger_starts_from_a_small_r_one(tmp_path, cache):
    train_tagger(small("compact_sophon_ak4"), SMALL_R, tmp_path / "small", cache=cache)
    still = {"epochs": 1, "learning_rate": 1e-9, "seed": 7}
    recipe = small("compact_sophon", optimisation=still)
    train_tagger(recipe, LARGE_R, tmp_path / "large", start_from=tmp_path / "small", cache=cache)
    before, after = (torch.load(tmp_path / name / "model.pt") for name in ("small", "large"))
    torch.testing.assert_close(after["mod.context.weight"], before["mod.context.weight"])
    assert (
        trained_on(str(tmp_path / "large")).file_ids == identify(list({*SMALL_R, *LARGE_R})).keys()
    )


@pytest.mark.parametrize("prefix", ["", "mod.", "module.mod."])
def test_a_weaver_state_dict_imports_with_its_own_scores(tmp_path, prefix):
    sizes = {key: value for key, value in NARROW.items() if key != "fc_dims"}
    weaver = ParticleTransformer(17, 23, fc_params=[(16, 0.1)], **sizes).eval()
    torch.save({prefix + k: v for k, v in weaver.state_dict().items()}, tmp_path / "weaver.pt")
    model = import_tagger(
        small("sophon_ak4"), tmp_path / "weaver.pt", tmp_path / "model", head_layout="grouped"
    )
    jets = random_jets(10, None, np.random.default_rng(3))
    expected = weaver(*as_tensors(jets)).softmax(1).detach()
    np.testing.assert_allclose(predict(model, jets), expected, atol=1e-5)
    with pytest.raises(ModelError, match="does not fit the recipe's architecture"):
        import_tagger(small("sophon"), tmp_path / "weaver.pt", tmp_path / "other")


def test_a_pickled_program_is_not_run(tmp_path):
    class Program:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"weight": Program()}, tmp_path / "program.pt")
    (tmp_path / "text.pt").write_text("not weights")
    for name in ("program.pt", "text.pt"):
        with pytest.raises(ModelError, match="not a torch state dict"):
            import_tagger(small("sophon_ak4"), tmp_path / name, tmp_path / "model")
    assert not (tmp_path / "ran").exists()


def test_unsuitable_files_are_named(tmp_path, parquet):
    copy = shutil.copy(SMALL_R[0], tmp_path / "copy.root")
    (tmp_path / "cut.parquet").write_bytes(parquet.read_bytes()[:1000])
    pq.write_table(pa.table({"x": [1]}), tmp_path / "other.parquet")
    for recipe, inputs, error, message in [
        (small("deepset"), [SMALL_R[0], copy], ConfigError, "the same file"),
        (small("deepset"), [tmp_path / "absent.root"], ConfigError, "no such file"),
        (small("deepset"), [parquet], InputError, "needs Delphes"),
        (small("sophon"), SMALL_R, InputError, "needs JetClass-II"),
        (small("sophon"), [tmp_path / "cut.parquet"], BadFileError, "truncated"),
        (small("sophon"), [tmp_path / "other.parquet"], InputError, "lacks jet_energy"),
        (small("upart"), [DATA / "ttbar.root"], InputError, "GenJet"),
        (small("deepset", jets={"min_pt": 5000}), [copy], InputError, "only 0 training jets"),
    ]:
        with pytest.raises(error, match=message):
            train_tagger(recipe, inputs, tmp_path / "model")
    assert not (tmp_path / "model" / "card.yml").exists()


def test_a_damaged_cache_is_named(tmp_path, parquet):
    (shard,) = shards_of(str(parquet), 1, "jetclass2", str(tmp_path))
    Path(shard.location).write_bytes(Path(shard.location).read_bytes()[:500])
    with pytest.raises(FormatError, match="damaged"):
        shard.jets()
