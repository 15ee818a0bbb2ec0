"""A stage reruns when what it depends on changes, and only then."""

import json
import shutil

import awkward as ak
import pytest
from analyses import DATA, assert_same_histograms

import vcb_coffea as vcb
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.resources import bundled
from vcb_coffea.tagging.cards import load_model, save_model

STAGES = {
    "tag": "tagged/*/*.parquet",
    "regions": "stages/tag_regions.json",
    "maps": "stages/efficiency_maps.json",
    "boosted": "classifiers/boosted/*/model.onnx",
    "resolved": "classifiers/resolved/*/model.onnx",
    "histograms": "histograms.root",
}


def stamps(out):
    return {
        stage: {path: path.stat().st_mtime_ns for path in out.glob(pattern)}
        for stage, pattern in STAGES.items()
    }


@pytest.fixture
def rerun(baseline, fill, tmp_path):
    """Run a changed analysis in a copy of the baseline's folder, and say which stages ran."""
    out = baseline.copy_of_output(tmp_path / "out")

    def run(**changes):
        before = stamps(out)
        fill(vcb.Analysis.load(baseline.file).changed(**changes), out)
        return {stage for stage, stamp in stamps(out).items() if stamp != before[stage]}

    run.out = out
    return run


def test_moved_inputs_and_fit_settings_rerun_nothing(rerun, own_copies):
    moved = {"ttbar": {"files": str(own_copies / "ttbar.root")}}
    assert rerun(samples=moved, fit={"luminosities": [300], "thresholds": {"d_bc": 0.9}}) == set()
    stored = vcb.AnalysisHistograms.load(rerun.out / "histograms.zip")
    assert stored.provenance["files"]["ttbar"] == [str(own_copies / "ttbar.root")]


def test_processor_code_refills_the_histograms(rerun, tmp_path):
    own = shutil.copy(bundled("processors") / "resolved.py", tmp_path / "own.py")
    assert rerun(processors={"resolved": str(own)}) == set()
    own.write_text(own.read_text().replace("n_tags >=", "n_tags >"))
    assert rerun(processors={"resolved": str(own)}) == {"histograms"}


def test_a_classifier_setting_retrains_that_classifier(rerun):
    assert rerun(boosted={"classifier": {"epochs": 1}}) == {"boosted", "histograms"}


def test_a_cut_retags_and_leaves_no_older_events(rerun):
    assert rerun(selection={"jet": {"min_pt": 30}}) == set(STAGES)
    assert len(stamps(rerun.out)["tag"]) == 3
    assert ak.min(ak.from_parquet(str(rerun.out / "**/*.parquet")).jets.pt) >= 30


@pytest.fixture
def other_model(tmp_path):
    model = load_model(bundled("models") / "compact_sophon")
    changed = model.card.discriminants | {"d_bc": "bb"}
    save_model(
        tmp_path / "model", model.card.model_copy(update={"discriminants": changed}), model.onnx
    )
    return str(tmp_path / "model")


def test_another_model_or_file_retags(baseline, fill, tmp_path, own_copies, other_model):
    out = baseline.copy_of_output(tmp_path / "out")
    analysis = baseline.with_files(wjets=[own_copies / "wjets.root"]).changed(
        models={"sophon": other_model}
    )
    before = set(stamps(out)["tag"])
    fill(analysis, out)
    retagged = set(stamps(out)["tag"])
    assert len(retagged) == len(retagged - before) == 3
    shutil.copy(DATA / "qcd.root", own_copies / "wjets.root")
    fill(analysis, out)
    now = set(stamps(out)["tag"])
    assert (len(now), len(now - retagged)) == (3, 1)


def test_kept_events_made_otherwise_are_refused(baseline, fill, tmp_path, other_model):
    kept = baseline.with_files(ttbar=[baseline.out / "tagged/ttbar.*/*.parquet"])
    with pytest.raises(InputError, match=r"made with selection\.jet\.min_pt = 25\.0, but"):
        fill(kept.changed(selection={"jet": {"min_pt": 20}}), tmp_path / "out")
    with pytest.raises(InputError, match=r"made with compact_sophon .*models\.sophon is"):
        fill(kept.changed(models={"sophon": other_model}), tmp_path / "out")


def test_a_damaged_piece_is_tagged_again(baseline, rerun):
    piece = next(rerun.out.glob("tagged/wjets*/*.parquet"))
    piece.write_bytes(piece.read_bytes()[:100])
    assert rerun() == {"tag"}
    assert_same_histograms(
        vcb.AnalysisHistograms.load(rerun.out / "histograms.zip"), baseline.histograms
    )


def test_fit_alone_refuses_histograms_of_another_analysis(baseline, tmp_path):
    out, analysis = baseline.copy_of_output(tmp_path / "out"), vcb.Analysis.load(baseline.file)
    with pytest.raises(ConfigError, match="filled with other samples"):
        vcb.fit_analysis(analysis.changed(samples={"ttbar": {"cross_section": 1}}), out)
    with pytest.raises(ConfigError, match=r"0\.123 is not a bin edge"):
        vcb.fit_analysis(analysis, out, {"fit": {"thresholds": {"d_bc": 0.123}}})
    assert not (out / "results.json").exists()


def test_results_are_kept_until_a_fit_setting_changes(baseline, tmp_path):
    out = baseline.copy_of_output(tmp_path / "out")
    (out / "workspaces").mkdir()
    (out / "workspaces/mine.json").touch()

    def fit(luminosity):
        settings = {"luminosities": [luminosity], "min_effective_events": 0, "toys": {"count": 0}}
        vcb.fit_analysis(baseline.file, out, {"fit": settings | {"shape": {"enabled": False}}})
        return (out / "results.json").stat().st_mtime_ns

    assert fit(100) == fit(100)
    assert list(out.glob("workspaces/*_100.json"))
    fit(200)
    assert json.loads((out / "results.json").read_text())["luminosities"] == [200]
    assert not list(out.glob("workspaces/*_100.json"))
    assert (out / "workspaces/mine.json").exists()
