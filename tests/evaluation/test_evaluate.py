import csv
import json
import shutil
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from click.testing import CliRunner
from scipy import stats
from tagging_helpers import pooling_tagger

from vcb_coffea.cli import main
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.evaluation.plots import figures
from vcb_coffea.evaluation.run import evaluate, write_evaluations
from vcb_coffea.resources import bundled
from vcb_coffea.tagging.provenance import EventSources, write_provenance
from vcb_coffea.training.readers import identify, sources_of

DATA = Path(__file__).parents[1] / "data"
TOPS = [DATA / "ttbar.root", DATA / "ttbar_cb.root"]


def vcb_evaluate(*arguments, out):
    result = CliRunner().invoke(main, ["evaluate", *map(str, arguments), "-o", str(out)])
    assert result.exit_code == 0, result.output
    return json.loads((out / "evaluation.json").read_text())


def area(evaluation, **names):
    (row,) = evaluation.rows("auc", **names)
    return row["AUC"]


def assert_compact_taggers_work(inputs):
    small_r, large_r = evaluate(inputs, sophon="compact", sophon_ak4="compact")
    assert area(small_r, discriminant="prob_b", background="light") > 0.92
    assert area(small_r, discriminant="c_vs_b") > 0.85
    assert area(small_r, discriminant="c_vs_l") > 0.8
    passed = {row["category"]: row["efficiency"] for row in large_r.rows("d_bc_background")}
    assert max(passed["w_qq"], passed["top_bq"]) < 0.1


def test_the_compact_taggers_work():
    assert_compact_taggers_work(TOPS)


def test_the_compact_taggers_work_with_pile_up(shared):
    assert_compact_taggers_work([shared / "delphes" / path.name for path in TOPS])


def test_the_compact_taggers_fit_in_five_megabytes():
    assert 0 < sum(path.stat().st_size for path in bundled("models").glob("compact_*/*")) < 5e6


def test_the_command_writes_tables_and_figures_and_leaves_none_stale(tmp_path):
    (tmp_path / "small_r").mkdir()
    (tmp_path / "small_r" / "notes.txt").write_text("mine")
    found = vcb_evaluate(*TOPS, "--sophon-ak4", "compact", out=tmp_path)
    assert "large_r" not in found
    assert len(found["small_r"]["tables"]["regions"]["rows"]) == 15
    for name in ("roc.png", "roc.pdf", "regions.png", "efficiency.png", "auc.csv"):
        assert (tmp_path / "small_r" / name).stat().st_size > 200
    write_evaluations(evaluate(TOPS, sophon="compact"), tmp_path)
    assert [path.name for path in (tmp_path / "small_r").iterdir()] == ["notes.txt"]


def test_a_repeated_option_evaluates_every_tagger(tmp_path):
    (tmp_path / "other.onnx").write_bytes(pooling_tagger().onnx)
    taggers = "--sophon-ak4", "compact", "--sophon-ak4", tmp_path / "other.onnx"
    found = vcb_evaluate(*TOPS, *taggers, out=tmp_path)
    names = ["compact_sophon_ak4", "custom_sophon_ak4"]
    assert [tagger["model"] for tagger in found["taggers"]] == names
    assert "small_r" not in found
    rows = csv.DictReader((tmp_path / "small_r" / "regions.csv").read_text().splitlines())
    assert [row["model"] for row in rows] == [name for name in names for _ in range(15)]


@pytest.mark.parametrize(("option", "kind"), [("sophon_ak4", "small_r"), ("sophon", "large_r")])
def test_taggers_of_one_name_keep_their_own_results_and_share_figures(tmp_path, option, kind):
    inputs = TOPS + [DATA / f"{name}.root" for name in ("hww", "qcd") if kind == "large_r"]
    paths = [tmp_path / "first.onnx", tmp_path / "second.onnx"]
    for seed, path in enumerate(paths):
        path.write_bytes(pooling_tagger(kind, seed=seed).onnx)
    together = evaluate(inputs, **{option: [*paths, paths[0]]})
    assert [each.name for each in together] == list(map(str, paths))
    assert together[0].tables != together[1].tables
    (alone,) = evaluate(inputs, **{option: paths[1]})
    assert together[1].tables == alone.tables

    drawn = dict(figures(*together))
    assert drawn.keys() == dict(figures(alone)).keys()
    for name, figure in drawn.items():
        titles = [axes.get_title() for axes in figure.axes]
        texts = titles if name == "regions" else figure.axes[0].get_legend_handles_labels()[1]
        assert all(any(str(path) in text for text in texts) for path in paths)


def test_smearing_costs_performance():
    (nominal,), (smeared,) = (evaluate(TOPS, sophon_ak4="compact", smearing=x) for x in (0, 5))
    names = {"discriminant": "prob_b", "background": "light"}
    assert area(smeared, **names) < area(nominal, **names) - 0.02
    assert "smeared by 5" in smeared.name


def test_a_model_in_the_published_layout_is_evaluated(shared):
    inputs = [DATA / f"{name}.root" for name in ("hww", "qcd", "top_jets")]
    (found,) = evaluate(inputs, sophon=shared / "probe_models" / "sophon.onnx")
    assert [row["background"] for row in found.rows("auc", discriminant="t_hvv")] == ["QCD", "top"]


def test_files_that_a_model_was_trained_on_are_refused(tmp_path):
    folder = shutil.copytree(bundled("models") / "compact_sophon_ak4", tmp_path / "model")
    write_provenance(str(folder), EventSources.of(identify(TOPS[1:])), {})
    renamed = shutil.copy(TOPS[1], tmp_path / "held_out.root")
    with pytest.raises(InputError, match=r"held_out.root: .* was trained on this file"):
        evaluate([TOPS[0], renamed], sophon_ak4=folder)


def test_events_that_were_simulated_again_are_refused(tmp_path):
    first, again = DATA / "truth.root", tmp_path / "again.root"
    with uproot.open(first) as file:
        uuid = file.file.uuid.bytes
    again.write_bytes(first.read_bytes().replace(uuid, uuid[::-1]))
    folder = shutil.copytree(bundled("models") / "compact_sophon_ak4", tmp_path / "model")
    write_provenance(str(folder), sources_of(identify([first])), {})
    with pytest.raises(InputError, match=r"again.root: .* was trained on this file"):
        evaluate([again], sophon_ak4=folder)
    with pytest.raises(ConfigError, match=r"again.root: holds events of .*truth.root"):
        evaluate([first, again], sophon_ak4="compact")


def test_files_with_nothing_to_measure_are_an_error():
    with pytest.raises(InputError, match="lack the signal or the background"):
        evaluate([DATA / "qcd.root"], sophon="compact")
    with pytest.raises(ConfigError, match="smearing"):
        evaluate(TOPS, sophon="compact", smearing=float("nan"))


def test_stored_scores_of_nanoaod(shared, tmp_path):
    path = shared / "public" / "nano_tt_v15.root"
    found = vcb_evaluate(path, out=tmp_path)["small_r"]
    rows = found["tables"]["auc"]["rows"]
    (row,) = (r for r in rows if (r["discriminant"], r["background"]) == ("prob_b", "c"))

    names = ["Jet_pt", "Jet_eta", "Jet_hadronFlavour", "Jet_btagUParTAK4B"]
    with uproot.open(path) as file:
        pt, eta, flavour, score = (np.asarray(ak.flatten(file["Events"][n].array())) for n in names)
    b, c = (score[(pt > 30) & (abs(eta) < 2.5) & (flavour == f) & (score >= 0)] for f in (5, 4))
    assert row["AUC"] == pytest.approx(stats.mannwhitneyu(b, c).statistic / (len(b) * len(c)))
    assert row["AUC"] > 0.9
    assert (tmp_path / "small_r" / "roc.png").exists()
    with pytest.raises(ConfigError, match="only stored scores"):
        evaluate([path], sophon_ak4="compact")
    with pytest.raises(InputError, match="either Delphes files or NanoAOD"):
        evaluate([path, *TOPS])


def test_an_rntuple_skim_of_older_nanoaod(shared, tmp_path):
    leaves = "pt|eta|phi|pdgId|status|genPartIdxMother|hadronFlavour|partonFlavour|btagDeepFlav.*"
    with uproot.open(shared / "public" / "nano_tt_v15.root") as file:
        kept = [f"/^(Jet|GenPart)_({leaves})$/", "luminosityBlock"]
        skim = file["Events"].arrays(filter_name=kept, how=dict)
    with uproot.recreate(tmp_path / "skim.root") as file:
        file.mkrntuple("Events", skim)
    (found,) = evaluate([tmp_path / "skim.root"])
    assert found.name == "DeepJet, as stored in NanoAOD"
    assert area(found, discriminant="prob_b", background="light") > 0.9
