"""What release 0.2.0 stored opens whole, and what its users wrote runs as it is."""

import json
import shutil

import awkward as ak
import numpy as np
import pyarrow.parquet as pq
import pytest
from analyses import DATA, values_like
from histogram_sums import sums_in
from ruamel.yaml import YAML

import vcb_coffea as vcb
from vcb_coffea.channels.classifiers.store import load_classifier
from vcb_coffea.events.store import from_parquet
from vcb_coffea.pipeline.execution.context import open_context
from vcb_coffea.pipeline.stages.histograms import Filled
from vcb_coffea.simulation.manifest import Manifest
from vcb_coffea.tagging.cards import load_model
from vcb_coffea.tagging.provenance import trained_on
from vcb_coffea.training.recipe import parse_recipe
from vcb_coffea.training.shards import shards_of
from vcb_coffea.training.tagger import train_tagger
from vcb_coffea.wcb.paper.table_c1 import fit_paper

OLD = DATA / "release_0_2_0"
TAGGED = {path.parent.name.split(".")[0]: path for path in OLD.glob("out/tagged/*/*.parquet")}
TAGGED |= {path.stem: path for path in OLD.glob("tagged/*.parquet")}


def read_json(name):
    return json.loads((OLD / name).read_text())


def assert_holds(now, then, place="", tolerance=0.0):
    """Everything that was stored is there, whatever has been added."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{place}.{key}"
            assert_holds(now[key], value, f"{place}.{key}", tolerance)
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for position, value in enumerate(then):
            assert_holds(now[position], value, f"{place}[{position}]", tolerance)
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=tolerance, abs=tolerance, nan_ok=True), place
    else:
        assert now == then, place


@pytest.mark.parametrize(
    "name", ["ttbar", "ttbar_cb", "wjets", "data", "simulated", "nano_simulated", "nano_data"]
)
def test_tagged_events_open_with_every_value(name):
    path = TAGGED[name]
    stored, chunk = ak.from_parquet(path), from_parquet(path.read_bytes(), name)
    assert len(stored) > 0
    for field in stored.fields:
        now = chunk.events[field]
        now = now[stored[field].fields] if stored[field].fields else now
        assert ak.to_list(now) == ak.to_list(stored[field]), field

    header = json.loads(pq.read_metadata(path).metadata[b"vcb_coffea"])
    assert header["format_version"] == 2
    assert_holds(chunk.origin.model_dump(mode="json"), header["origin"])
    assert_holds(chunk.contents.model_dump(mode="json"), header["contents"])
    totals = json.loads(json.dumps(chunk.totals.to_json()))
    for key in ("n_events", "sum_weights", "varied_weights", "cutflow"):
        assert_holds(totals[key], header[key], key)
    assert list(chunk.channels) == header["channels"]
    assert chunk.stored_scores == header["stored_scores"]
    assert len(vcb.open_events(path)) > 0


def test_histograms_open_with_every_value():
    histograms = vcb.AnalysisHistograms.load(OLD / "out/histograms.zip")
    assert_holds(sums_in(histograms), read_json("sums_blind.json"), tolerance=1e-12)
    assert histograms.provenance["blind"] is True
    assert histograms.provenance["events_read"]["ttbar"] == 100
    assert histograms.caveats[0].startswith("Compact taggers")
    assert "boosted/candidates resolved/patterns" in histograms.shared_events


def test_sealed_data_unblind_to_the_same_counts(tmp_path):
    out = shutil.copytree(OLD / "out", tmp_path / "out")
    with open_context(out, vcb.RunOptions(unblind=True)) as context:
        filled = Filled.stored_in(context.folder)
        unblinded = filled.publish(filled.histograms, context)
    expected = read_json("sums_unblinded.json")
    assert expected != read_json("sums_blind.json")
    assert_holds(sums_in(unblinded), expected, tolerance=1e-12)


@pytest.mark.parametrize("name", ["out/results.json", "paper_results.json"])
def test_results_open_with_every_value(name):
    results, stored = vcb.Results.load(OLD / name), read_json(name)
    del stored["format_version"]
    assert_holds(json.loads(results.model_dump_json()), stored)
    assert "resolved" in str(results)


def test_the_papers_numbers_are_unchanged(tmp_path):
    now, then = json.loads(fit_paper(tmp_path).model_dump_json()), read_json("paper_results.json")
    for table in ("precision", "curves", "two_experiments"):
        assert_holds(now[table], then[table], table, tolerance=1e-6)
    # These end where a minimiser stops.
    for table in ("asimov", "premise_shifts"):
        assert_holds(now[table], then[table], table, tolerance=1e-3)


def test_the_resolved_analysis_file_keeps_its_meaning():
    resolved = vcb.Analysis.load(OLD / "out/analysis.resolved.yml")
    stored = YAML(typ="safe").load(OLD / "out/analysis.resolved.yml")
    del stored["fit"]["shape"]  # there is no such fit any more
    for section in ("samples", "selection", "margins", "tag_regions", "systematics", "fit"):
        assert_holds(resolved.model_dump(mode="json")[section], stored[section], section)
    assert resolved.boosted.wanted_kind == "transformer"
    assert resolved.resolved.wanted_kind == "assignment"


@pytest.mark.parametrize(
    ("channel", "kind"), [("boosted", "transformer"), ("resolved", "assignment")]
)
def test_classifiers_open(channel, kind):
    stored = load_classifier(f"{OLD}/out/classifiers/{channel}")
    index = read_json(f"out/classifiers/{channel}/folds.json")
    assert (stored.kind, stored.classifier.checksums) == (kind, index["sha256"])
    assert stored.context == index["context"]


@pytest.fixture(scope="module")
def rerun(tmp_path_factory):
    """Its analysis file, processors and fit files, on its tagged events and classifiers."""
    analysis = vcb.Analysis.load(OLD / "analysis.yml")
    analysis = analysis.changed(
        samples={name: {"files": str(TAGGED[name])} for name in analysis.samples},
        boosted={"classifier": {"model": f"{OLD}/out/classifiers/boosted"}},
        resolved={"classifier": {"model": f"{OLD}/out/classifiers/resolved"}},
    )
    out = tmp_path_factory.mktemp("out")
    vcb.run_analysis(analysis, out, vcb.RunOptions(workers=0))
    return out


@pytest.mark.parametrize("channel", ["boosted", "resolved"])
def test_its_processors_and_classifiers_give_the_same_nominal_yields(rerun, channel):
    now, then = (
        vcb.AnalysisHistograms.load(out / "histograms.zip").channels[channel]
        for out in (rerun, OLD / "out")
    )
    # The response is trained again, which does not repeat exactly on another CPU.
    counted = [name for name in then if not name.endswith(("weighted", "observed", "tagging"))]
    assert {"direct", "cutflow", "score", "n_jets"} <= set(counted)
    for name in counted:
        nominal = {"variation": "nominal"} if "variation" in then[name].axes.name else {}
        expected = then[name][nominal]
        found = values_like(now[name][nominal], expected)
        np.testing.assert_allclose(found, expected.values(), 1e-6, 1e-9, err_msg=name)


def test_its_fit_files_give_the_same_fits(rerun):
    now, then = (vcb.Results.load(out / "results.json") for out in (rerun, OLD / "out"))
    assert now.provenance["configuration"]["fit"]["configurations"] == str(OLD / "fits")
    assert now.blind
    for table in ("precision", "measurement"):
        assert set(getattr(now, table)) >= set(getattr(then, table)) != set()
    assert now.measurement["resolved"]["140"].stat > 0


def test_a_simulated_slice_opens():
    name = "samples/ttbar_cb/pt200-inf"
    manifest, stored = Manifest.load(OLD / name), read_json(f"{name}/manifest.json")
    del stored["format_version"]
    assert_holds(manifest.model_dump(mode="json"), stored, tolerance=1e-12)


def test_training_shards_open_without_their_source():
    (file,) = OLD.glob("tagger/work/jets/*/*/0.npz")
    cache = str(OLD / "tagger/work/jets")
    (shard,) = shards_of("gone.root", int(file.parent.name, 16), "flavour", cache)
    now = vars(shard.particles()) | shard.jets().columns()
    for name, values in np.load(file).items():
        np.testing.assert_array_equal(now[name], values)


def test_a_trained_tagger_keeps_its_record_and_resumes_from_its_checkpoint(tmp_path):
    record = read_json("tagger/training.json")
    assert [f"{file:016x}" for file in trained_on(f"{OLD}/tagger").file_ids] == record["files"]
    assert load_model(OLD / "tagger").card.classes == tuple(record["training_jets"])

    folder = shutil.copytree(OLD / "tagger", tmp_path / "tagger")
    recipe = parse_recipe(YAML(typ="safe").load(OLD / "recipe.yml"))
    train_tagger(recipe, [DATA / "resonances_ak4.root"], folder)
    # An epoch that ran again would have taken another time.
    assert json.loads((folder / "training.json").read_text())["history"] == record["history"]
