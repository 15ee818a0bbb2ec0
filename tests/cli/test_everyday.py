import shutil
import subprocess
import sys

import awkward as ak
from analyses import DATA, fixture_samples, write_yaml
from click.testing import CliRunner

from vcb_coffea import Analysis
from vcb_coffea.cli import main

COMPACT = {"sophon": "compact", "sophon_ak4": "compact"}


def vcb(*arguments, expect=0):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == expect, result.output
    return result.output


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
    assert "No problems found" in vcb("check", analysis)
    assert "exists already" in vcb("init", tmp_path, expect=1)
    assert analysis.read_text() == edited


def test_init_for_ntuples_asks_for_the_filtered_cross_section(tmp_path):
    assert "filtered sample" in vcb("init", tmp_path, "--ntuples")
    analysis = tmp_path / "analysis.yml"
    assert "samples.wjets: slice 'boosted': cross_section" in vcb("check", analysis, expect=1)
    analysis.write_text(analysis.read_text().replace("cross_section:\n", "cross_section: 1\n"))
    samples = Analysis.load(analysis).samples
    signal = sum(sample.cross_section for sample in samples.values() if sample.role == "signal")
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


def test_other_peoples_files(shared, tmp_path):
    higgs = shared / "public/events_delphes_higgs2p_example.root"
    nano = shared / "public/nano_tt_v15.root"
    printed = vcb("inspect", higgs, nano, shared / "ntuples/ww_resolved.root")
    for text in ("no. It lacks the branches", "CMS NanoAOD", "the paper's ntuples"):
        assert text in printed
    assert "of 200 events" in vcb("tag", nano, "-o", tmp_path, "--workers", 0)
    models = "--sophon", "compact", "--sophon-ak4", "compact"
    assert "JetPUPPI" in vcb("tag", higgs, "-o", tmp_path, "--workers", 0, *models, expect=1)
