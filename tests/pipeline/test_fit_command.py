"""`vcb fit`: its options, and the histograms that it refuses."""

import json
import shutil

import pytest
from analyses import DATA, invoke

import vcb_coffea as vcb
from vcb_coffea.errors import ConfigError
from vcb_coffea.resources import bundled


def test_options_replace_the_analysis_files_settings(baseline, tmp_path):
    out = baseline.copy_of_output(tmp_path / "out")
    (out / "workspaces/mine.json").touch()
    options = (
        "--luminosity 3e2 --d-bc 0 --boosted-score 0.2 --resolved-score 0.1 --toys 0 "
        "--inject-vcb 0.05 --inject-lambda 0.8"
    )
    arguments = "fit", baseline.file, "-o", out, *options.split()
    assert "Report: " in invoke(*arguments)
    results = json.loads((out / "results.json").read_text())
    assert results["injected"] == pytest.approx({"vcb": 0.05, "lambda_bc": 0.8})
    assert list(results["thresholds"]["300"].values()) == [0, 0.2, 0.1, 0.1]
    resolved = vcb.Analysis.load(out / "analysis.resolved.yml")
    assert resolved.fit.inject.vcb == 0.05
    assert resolved.model_dump(mode="json") == results["provenance"]["configuration"]

    assert list(out.glob("workspaces/*_300.json"))
    assert not list(out.glob("workspaces/*_140.json"))
    assert (out / "workspaces/mine.json").exists()
    assert not (out / "kept").exists()

    written = (out / "results.json").stat().st_mtime_ns
    invoke(*arguments)
    invoke("fit", out / "analysis.resolved.yml", "-o", out)
    assert (out / "results.json").stat().st_mtime_ns == written
    assert "luminosities" in invoke(*arguments, "--luminosity", -1, expect=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"samples": {"ttbar": {"cross_section": 28}}}, "filled with other samples"),
        ({"selection": {"jet": {"min_pt": 26}}}, "filled with other samples"),
        ({"systematics": {"rate": {"up": 1.1}}}, "filled with other samples"),
        ({"fit": {"measurement": {"enabled": True}}}, "filled without fit.measurement"),
        ({"fit": {"thresholds": {"d_bc": 0.123}}}, r"0\.123 is not a bin edge"),
    ],
)
def test_histograms_of_another_analysis_are_refused(baseline, tmp_path, changes, message):
    out = baseline.copy_of_output(tmp_path / "out")
    with pytest.raises(ConfigError, match=message):
        vcb.fit_analysis(baseline.file, out, changes)
    assert vcb.Results.load(out / "results.json") == baseline.results


def test_histograms_are_refused_once_anything_behind_them_has_changed(
    baseline, fill, tmp_path, own_copies, other_model
):
    home, out = tmp_path / "home", baseline.copy_of_output(tmp_path / "out")
    shutil.copytree(bundled("models") / "compact_sophon", home / "tagger")
    shutil.copytree(baseline.out / "classifiers/boosted", home / "classifier")
    shutil.copy(bundled("processors") / "boosted.py", home)
    shutil.copy(own_copies / "wjets.root", home)
    analysis = baseline.analysis(
        samples={"wjets": {"files": f"{home}/*.root"}},
        models={"sophon": str(home / "tagger")},
        processors={"boosted": str(home / "boosted.py")},
        boosted={"classifier": {"model": str(home / "classifier")}},
    )
    fill(analysis, out)
    shutil.copytree(home, tmp_path / "as it was")
    edited = tmp_path / "edited.py"
    edited.write_text((home / "boosted.py").read_text().replace("distance >", "distance <"))

    def replacing(source, name):
        copy = shutil.copytree if source.is_dir() else shutil.copyfile
        return copy(source, home / name, **({"dirs_exist_ok": True} if source.is_dir() else {}))

    for source, name, message in [
        (DATA / "qcd.root", "more.root", "other files of wjets, such as .*more.root"),
        (DATA / "qcd.root", "wjets.root", "before a file of wjets changed"),
        (other_model, "tagger", r"another models\.sophon"),
        (baseline.out / "classifiers/resolved", "classifier", "networks or code"),
        (edited, "boosted.py", "networks or code"),
    ]:
        replacing(source, name)
        with pytest.raises(ConfigError, match=message):
            vcb.fit_analysis(analysis, out)
        shutil.rmtree(home)
        shutil.copytree(tmp_path / "as it was", home)
    assert vcb.fit_analysis(analysis, out).precision == baseline.results.precision


def test_a_small_sample_is_told_why_it_has_no_sensitivity(baseline):
    printed = " ".join(str(baseline.results).split())
    assert "Simulation statistics limit it: without them" in printed
    assert "times the simulated events" in printed
