import re
import shutil
import subprocess
import sys

import awkward as ak
import correctionlib
import pytest
from analyses import COMPACT, DATA, fixture_samples, write_yaml
from analyses import invoke as vcb

from vcb_coffea import Analysis
from vcb_coffea.cli import main
from vcb_coffea.resources import bundled


def test_help_has_examples_and_imports_nothing_heavy():
    for verb in main.list_commands(None):
        assert f"vcb {verb}" in vcb(verb, "--help").partition("Example")[2]
    script = "import sys; from vcb_coffea.cli import main; main(['-h'], standalone_mode=False); "
    script += "assert not {'numpy', 'pydantic', 'fsspec'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_init_writes_an_analysis_that_checks_and_overwrites_nothing(tmp_path):
    vcb("init", tmp_path)
    analysis = tmp_path / "analysis.yml"
    assert Analysis.load(analysis).models.sophon == "published"
    assert "samples.ttbar.files: no file matches" in vcb("check", analysis, expect=1)
    for name in ("ttbar", "ttbar_cb"):
        (tmp_path / "samples" / name / "all").mkdir(parents=True)
        shutil.copy(DATA / f"{name}.root", tmp_path / "samples" / name / "all")
    edited = analysis.read_text().replace(": published", ": compact")
    analysis.write_text(edited)
    assert "ttbar: cross_section (in pb) is missing" in vcb("check", analysis, expect=1)
    edited = edited.replace("# cross_section:", "cross_section:")
    # Every example below the settings is tried too.
    settings, heading, examples = edited.partition("# selection:")
    examples = re.sub(r"(?m)^# ", "", heading + examples)
    analysis.write_text(edited := settings + re.sub(r"(?m)^.*weights:.*$", "", examples))
    assert "No problems found" in vcb("check", analysis)
    assert len(Analysis.load(analysis).systematics) > 4
    assert "exists already" in vcb("init", tmp_path, expect=1)
    assert analysis.read_text() == edited


def test_correctionlib_itself_opens_the_table_that_init_writes(tmp_path):
    vcb("init", tmp_path)
    table = correctionlib.CorrectionSet.from_file(str(tmp_path / "table_b1.json"))
    assert table["flavour_tag_uncertainty"].evaluate(5, "B1", 25.0) == 0.07


@pytest.mark.parametrize("name", ["fits/model.yml", "processors/boosted.py", "table_b1.json"])
def test_init_writes_nothing_if_any_of_its_files_is_there(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert f"{name} exists already" in vcb("init", tmp_path, expect=1)
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["mine"]


def test_init_for_ntuples_asks_for_the_filtered_cross_section(tmp_path):
    assert "filtered sample" in vcb("init", tmp_path, "--ntuples")
    analysis = tmp_path / "analysis.yml"
    assert "samples.ttbar.files: no file matches" in vcb("check", analysis, expect=1)
    samples = Analysis.load(analysis).samples
    signal = sum(sample.cross_section for sample in samples.values() if sample.role == "signal")
    assert [part.cross_section for part in samples["wjets"].parts.values()] == [None, None]
    assert round(samples["ttbar"].cross_section * 140e3, -5) == 1.8e7
    assert round(signal * 140e3, -3) == 18_000


def test_check_lists_every_bad_input(tmp_path):
    (tmp_path / "short.root").write_bytes((DATA / "qcd.root").read_bytes()[:5000])
    shutil.copy(DATA / "wjets.root", tmp_path / "twin.root")
    samples = fixture_samples()
    samples["wjets"]["files"] = [str(DATA / "wjets.root"), "short.root", "twin.root", "gone.root"]
    analysis = write_yaml(tmp_path / "a.yml", {"samples": samples, "models": COMPACT})
    printed = vcb("check", analysis, expect=1)
    for problem in ("short.root: truncated", "twin.root is a copy of", "gone.root: no such file"):
        assert problem in printed


def test_tag_then_inspect(tmp_path):
    arguments = "tag", DATA / "wjets.root", "-o", tmp_path, "--workers", 0
    arguments += "--sophon", "compact", "--sophon-ak4", "compact"
    assert "of 60 events" in vcb(*arguments)
    assert "(60 had been tagged before)" in vcb(*arguments)
    (kept,) = tmp_path.rglob("*.parquet")
    printed = vcb("inspect", DATA / "wjets.root", kept)
    assert "Suits the taggers:    yes" in printed
    assert f"{len(ak.from_parquet(kept))} kept of 60" in printed
    assert "compact_sophon_ak4" in printed
    content = {
        "samples": fixture_samples(),
        "models": COMPACT,
        "selection": {"jet": {"min_pt": 15}},
    }
    looser = write_yaml(tmp_path / "looser.yml", content)
    assert "reach only to 20" in vcb("inspect", kept, "--analysis", looser, expect=1)


def test_other_peoples_files(shared, tmp_path):
    higgs = shared / "public/events_delphes_higgs2p_example.root"
    nano = shared / "public/nano_tt_v15.root"
    printed = vcb("inspect", higgs, nano, shared / "ntuples/ww_resolved.root")
    for text in ("no. It lacks the branches", "CMS NanoAOD", "the paper's ntuples"):
        assert text in printed
    assert "of 200 events" in vcb("tag", nano, "-o", tmp_path, "--workers", 0)
    models = "--sophon", "compact", "--sophon-ak4", "compact"
    assert "No tagger was run" in vcb("tag", nano, "-o", tmp_path, "--workers", 0, *models)
    assert "JetPUPPI" in vcb("tag", higgs, "-o", tmp_path, "--workers", 0, *models, expect=1)


def test_a_model_that_was_in_the_output_folder_is_kept(shared, tmp_path):
    weaver = shared.parent / "cases/weaver_2024"
    old = shutil.copytree(bundled("models") / "compact_0_1_sophon_ak4", tmp_path / "model")
    before = {path.name: path.read_bytes() for path in old.iterdir()}
    arguments = "train", weaver / "recipe.yml", "-o", old, "--import"
    vcb(*arguments, tmp_path / "gone.pt", expect=1)
    assert {path.name: path.read_bytes() for path in old.iterdir()} == before

    assert "The model that was there is now in" in vcb(*arguments, weaver / "model.pt")
    assert (old / "model.onnx").read_bytes() != before["model.onnx"]
    assert {path.name: path.read_bytes() for path in old.glob("earlier/*/*")} == before
