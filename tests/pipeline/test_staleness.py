"""A stage reruns when what it depends on changes, or its output is damaged, and only then."""

import json
import os
import shutil
import subprocess
import sys

import awkward as ak
import pytest
import uproot
from analyses import DATA, assert_same_histograms

import vcb_coffea as vcb
from vcb_coffea.errors import BadFileError, ConfigError
from vcb_coffea.pipeline.cache import keys
from vcb_coffea.pipeline.cache.keys import code_of
from vcb_coffea.pipeline.stages.training_versions import TRAINING_VERSIONS
from vcb_coffea.resources import bundled

STAGES = {
    "tag": "tagged/*/*.parquet",
    "regions": "stages/tag_regions.json",
    "responses": "stages/responses.npz",
    "boosted": "classifiers/boosted/*/*.npz",
    "resolved": "classifiers/resolved/*/*.npz",
    "histograms": "histograms.root",
}


def stamps(out):
    """The ROOT file is copied when only the provenance changes, but holds the time it was made."""
    found = {
        stage: {path: path.stat().st_mtime_ns for path in out.glob(pattern)}
        for stage, pattern in STAGES.items()
    }
    return found | {"histograms": (out / STAGES["histograms"]).read_bytes()}


@pytest.fixture
def rerun(baseline, fill, tmp_path):
    """Run a changed analysis in a copy of the baseline's folder, and say which stages ran."""
    out = baseline.copy_of_output(tmp_path / "out")

    def run(**changes):
        before = stamps(out)
        run.histograms = fill(vcb.Analysis.load(baseline.file).changed(**changes), out)
        return {stage for stage, stamp in stamps(out).items() if stamp != before[stage]}

    run.out = out
    return run


def test_moved_inputs_and_fit_settings_rerun_nothing(baseline, rerun, own_copies):
    moved = {"ttbar": {"files": str(own_copies / "ttbar.root")}}
    assert rerun(samples=moved, fit={"luminosities": [300], "thresholds": {"d_bc": 0.9}}) == set()
    stored = vcb.AnalysisHistograms.load(rerun.out / "histograms.zip")
    assert stored.provenance["files"]["ttbar"] == [str(own_copies / "ttbar.root")]
    # A fit judges by content too, so it takes them for the analysis as it was.
    assert vcb.fit_analysis(baseline.file, rerun.out).precision == baseline.results.precision


def test_a_setting_of_the_fit_that_a_processor_reads_fills_again(rerun, tmp_path):
    text = (bundled("processors") / "resolved.py").read_text()
    (tmp_path / "own.py").write_text(
        text.replace("settings.min_tags", "self.analysis.fit.toys.seed")
    )
    own = {"resolved": str(tmp_path / "own.py")}
    rerun(processors=own)
    assert rerun(processors=own, fit={"toys": {"seed": 3}}) == {"histograms"}


def test_a_pin_that_a_processor_cuts_on_fills_again(baseline, rerun, tmp_path):
    text = (bundled("processors") / "resolved.py").read_text()
    cut = ") & enough_jets & (events.met.pt > 100 * self.analysis.fit.thresholds.d_bc)"
    (tmp_path / "own.py").write_text(text.replace(") & enough_jets", cut))
    own = {"resolved": str(tmp_path / "own.py")}
    rerun(processors=own, fit={"thresholds": {"d_bc": 0.8}})
    tighter = {"processors": own, "fit": {"thresholds": {"d_bc": 0.9}}}
    with pytest.raises(ConfigError, match="was filled with other"):
        vcb.fit_analysis(vcb.Analysis.load(baseline.file).changed(**tighter), rerun.out)
    assert "histograms" in rerun(**tighter)


def test_processor_code_fills_again_and_trains_only_if_other_events_pass(rerun, tmp_path):
    own = shutil.copy(bundled("processors") / "resolved.py", tmp_path / "own.py")
    assert rerun(processors={"resolved": str(own)}) == set()
    own.write_text(own.read_text().replace("n.tagged >=", "n.tagged >"))
    assert rerun(processors={"resolved": str(own)}) == {"histograms"}
    assert not (rerun.out / "results.json").exists()
    own.write_text(
        own.read_text().replace(") & enough_jets", ") & enough_jets & (events.met.pt > 60)")
    )
    assert rerun(processors={"resolved": str(own)}) == {"responses", "resolved", "histograms"}


@pytest.fixture
def upgraded(monkeypatch):
    """As if every file of the library had been edited."""
    monkeypatch.setattr(keys, "_TEXTS", {file: f"{text}\n" for file, text in keys._TEXTS.items()})
    keys.code_digest.cache_clear()
    yield
    keys.code_digest.cache_clear()


def test_an_upgrade_repeats_the_cheap_stages_and_only_what_has_a_new_version(
    baseline, rerun, upgraded, monkeypatch
):
    with pytest.raises(ConfigError, match="was filled with other"):
        vcb.fit_analysis(baseline.file, rerun.out)
    assert rerun() == {"regions", "histograms"}
    monkeypatch.setitem(TRAINING_VERSIONS, "assignment", TRAINING_VERSIONS["assignment"] + 1)
    assert rerun() - {"histograms"} == {"boosted", "resolved"}


def test_a_classifier_setting_retrains_that_classifier_and_keeps_the_old_one(baseline, rerun):
    assert rerun(boosted={"classifier": {"seed": 2}}) == {"boosted", "histograms"}
    (earlier,) = rerun.out.glob("classifiers/earlier/*")
    named = rerun(boosted={"classifier": {"model": str(earlier)}})
    assert named == {"histograms"}
    assert_same_histograms(rerun.histograms, baseline.histograms)


def test_a_cut_within_the_margins_retags_nothing_and_one_past_them_does(rerun, fill, tmp_path):
    cuts = {"jet": {"min_pt": 22}, "w_candidate": {"min_pt": 210, "min_msd": 55}}
    assert rerun(selection=cuts) == set(STAGES) - {"tag"}
    analysis = vcb.Analysis.load(rerun.out / "analysis.resolved.yml").changed(selection=cuts)
    assert_same_histograms(rerun.histograms, fill(analysis, tmp_path / "afresh"))

    before = stamps(rerun.out)["tag"]
    looser = analysis.changed(selection={"jet": {"min_pt": 18}})
    vcb.tag_files(
        DATA / "wjets.root", rerun.out, analysis=looser, options=vcb.RunOptions(workers=0)
    )
    (new,) = stamps(rerun.out)["tag"].keys() - before.keys()
    assert len(stamps(rerun.out)["tag"]) == 3
    assert ak.min(ak.from_parquet(new).jets.pt) < 20


def test_another_model_or_file_retags(baseline, tmp_path, own_copies, other_model):
    out, file = baseline.copy_of_output(tmp_path / "out"), own_copies / "wjets.root"

    def tag(**models):
        here, analysis = vcb.RunOptions(workers=0), baseline.analysis()
        found = vcb.tag_files(file, out, analysis=analysis, options=here, **models)
        assert len(stamps(out)["tag"]) == 3
        return found.new_events

    assert (tag(), tag(sophon=other_model), tag(sophon=other_model), tag()) == (0, 60, 0, 60)

    # Its UUID, size and date stay the same. The bytes are the file's own name, which none reads.
    was, identity = file.stat(), uproot.open(file).file.uuid
    file.write_bytes(file.read_bytes().replace(b".root", b".ROOT", 1))
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert (file.stat().st_size, uproot.open(file).file.uuid) == (was.st_size, identity)
    assert tag() == 60

    shutil.copy(DATA / "qcd.root", file)
    assert tag() == 40


def test_kept_events_made_otherwise_are_refused(baseline, refused, other_model):
    past = baseline.on_kept_events(selection={"jet": {"min_pt": 18}})
    refused(past, r"needs selection\.jet\.min_pt = 18, but these events reach only to 20")
    refused(baseline.on_kept_events(selection={"muon": {"min_pt": 30}}), "were made with 24")
    other = baseline.on_kept_events(models={"sophon": str(other_model)})
    refused(other, r"made with compact_sophon .*models\.sophon is")


def test_a_flipped_bit_in_a_tagged_inputs_metadata_is_refused(baseline, refused, tmp_path):
    content = bytearray(baseline.kept["wjets"].read_bytes())
    content[content.index(b'"sum_weights": 6') + 15] ^= 1
    (tmp_path / "flipped.parquet").write_bytes(content)
    flipped = baseline.on_kept_events(samples={"wjets": {"files": f"{tmp_path}/flipped.parquet"}})
    refused(flipped, r"flipped\.parquet: damaged")
    with pytest.raises(BadFileError, match="damaged"):
        vcb.open_events(tmp_path / "flipped.parquet")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"selection": {"w_candidate": {"max_msd": 100}}}, "w_candidate.max_msd = 110"),
        ({"tag_regions": {"efficiencies": {"b1": 0.4}}}, "efficiencies.b1 = 0.6"),
        (
            {"tag_regions": {"thresholds": dict.fromkeys(["b1", "b2", "c1", "c2"], 1)}},
            "thresholds.b1",
        ),
        ({"boosted": {"min_jet_dr": 1.2}}, "min_jet_dr = 0.8"),
        ({"boosted": {"max_jets": 3}}, "a classifier of 5 jets"),
    ],
)
def test_a_named_classifier_for_other_events_is_refused(baseline, refused, changes, message):
    refused(baseline.on_kept_events(processors={"resolved": None}, **changes), message)


def test_a_named_classifier_for_another_tagger_is_refused(baseline, refused, shared):
    probe = {"sophon_ak4": str(shared / "probe_models/sophon_ak4.onnx")}
    analysis = baseline.analysis(models=probe, fit={"weighting": {"enabled": False}})
    refused(analysis, "was trained with sophon_ak4 = ")


def test_whatever_is_damaged_is_made_again(baseline, tmp_path):
    out = baseline.copy_of_output(tmp_path / "out")
    patterns = "tagged/wjets*/*", "stages/tag_regions.json", "stages/responses.npz"
    patterns += "classifiers/boosted/fold_1/*", "histograms.zip", "results.json"
    for path in (next(out.glob(pattern)) for pattern in patterns):
        path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ConfigError, match=r"histograms\.zip is damaged"):
        vcb.fit_analysis(baseline.file, out)
    vcb.run_analysis(baseline.file, out, vcb.RunOptions(workers=0))
    assert_same_histograms(vcb.AnalysisHistograms.load(out / "histograms.zip"), baseline.histograms)
    assert (out / "results.json").read_text() == (baseline.out / "results.json").read_text()


IMPORTED = """
import importlib, json, sys
found = {}
for modules in sys.argv[1:]:
    for name in [name for name in sys.modules if name.startswith("vcb_coffea")]:
        del sys.modules[name]
    for name in modules.split():
        importlib.import_module(f"vcb_coffea.{name}")
    found[modules] = [m.__file__ for n, m in sys.modules.items() if n.startswith("vcb_coffea.")]
print(json.dumps(found))
"""


def test_a_stages_key_covers_all_the_code_that_it_imports():
    # Each is the module that a key is made from, and then what that imports only as it runs.
    stages = [
        "pipeline.stages.thresholds",
        "pipeline.stages.responses",
        "pipeline.stages.classifiers training.classifier",
        "pipeline.stages.fill",
        "pipeline.stages.fit report.page statistics.study",
    ]
    printed = subprocess.check_output([sys.executable, "-c", IMPORTED, *stages])
    covered = {}
    for stage, imported in json.loads(printed).items():
        covered[stage] = code_of(f"vcb_coffea.{stage.split()[0]}")
        assert len(imported) > 10
        assert set(imported) <= set(map(str, covered[stage]))
    assert any(file.suffix == ".jinja" for file in covered[stages[-1]])
    assert any(file.name == "table_b1.json" for file in covered["pipeline.stages.fill"])
    # Or every change to a plot would fill the histograms again.
    assert not any("report" in file.parts[-2:] for file in covered["pipeline.stages.fill"])
