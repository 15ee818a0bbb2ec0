"""`vcb run` on the seven reference samples, with the untrained probe models."""

import json

import awkward as ak
import pytest
import uproot
from analyses import QUICK, SHARED_CROSS_SECTIONS, invoke, samples, write_yaml
from cabinetry.cli import cabinetry
from click.testing import CliRunner

from vcb_coffea import Analysis, AnalysisHistograms, RunOptions, fill_analysis
from vcb_coffea.errors import InputError


@pytest.fixture(scope="module")
def run(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    content = QUICK | {
        "samples": samples(SHARED_CROSS_SECTIONS, lambda name: f"{shared}/delphes/{name}.root"),
        "models": {name: f"{shared}/probe_models/{name}.onnx" for name in ("sophon", "sophon_ak4")},
        # A classifier that has learnt nothing gives scores near 1/11.
        "boosted": QUICK["boosted"] | {"score_edges": [0, 0.085, 0.09, 0.095, 1]},
        "fit": QUICK["fit"] | {"luminosities": [140, 3000]},
    }
    analysis = write_yaml(folder / "analysis.yml", content)
    return analysis, folder / "out", invoke("run", analysis, "-o", folder / "out", "--workers", 0)


def test_every_stage_runs_and_the_output_says_that_it_is_no_physics(run):
    _, out, printed = run
    for stage in ("Tagging 7 files", "Classifier (boosted)", "Histograms", "Fits and report"):
        assert any(line.startswith(stage) and "100%" in line for line in printed.splitlines())
    assert "Traceback" not in printed
    for text in (printed, (out / "report.html").read_text(), (out / "results.json").read_text()):
        assert "Not a physics result" in text
        assert "539 simulated events" in text


@pytest.mark.parametrize("fit", ["boosted", "resolved", "combined"])
def test_cabinetry_fits_the_workspaces(run, fit, caplog):
    caplog.set_level("INFO", "cabinetry")
    workspaces = run[1] / "workspaces"
    assert all((workspaces / f"{fit}_{lumi}.json").exists() for lumi in (140, 3000))
    done = CliRunner().invoke(cabinetry, ["fit", str(workspaces / f"{fit}_3000.json")])
    assert done.exit_code == 0, done.output
    assert "mu " in caplog.text
    assert fit in json.loads((run[1] / "results.json").read_text())["precision"]


def test_kept_events_and_the_root_file_open_without_this_package(run):
    out = run[1]
    events = ak.from_parquet(str(out / "**/*.parquet"))
    assert set(events.jets.fields) >= {"pt", "eta", "phi", "flavour", "prob_b", "prob_c", "prob_l"}
    assert ak.all(events.jets.pt[:, 1:] <= events.jets.pt[:, :-1])
    direct = AnalysisHistograms.load(out / "histograms.zip").channels["boosted"]["direct"]
    with uproot.open(out / "histograms.root") as file:
        stored = file["boosted/direct/ttbar/is_wcb_0/w_qq"].to_hist()
    assert list(stored.axes[0]) == list(direct.axes["variation"])
    assert stored.values() == pytest.approx(direct["ttbar", False, "w_qq", sum, ...].values())


def test_ntuples_run_with_no_tagger_and_filtered_ones_are_recognised(run, shared, tmp_path):
    ntuples = samples(
        SHARED_CROSS_SECTIONS,
        lambda name: [f"{shared}/ntuples/{name}_{kind}.root" for kind in ("boosted", "resolved")],
    )
    here = RunOptions(workers=0)
    analysis = Analysis.parse(QUICK | {"samples": ntuples, "models": None}, "test")
    for channel in fill_analysis(analysis, tmp_path, here).channels.values():
        triggered = channel["cutflow"].project("dataset", "step")["wjets", "trigger"]
        assert triggered.value == pytest.approx(17_000)

    # With the paper's inclusive figure, filtered boosted files get its row with a large-R jet.
    inclusive = analysis.changed(
        samples={"ttbar": {"cross_section": 128.6}}, processors={"resolved": None}
    )
    only_boosted = {name: {"files": one["files"][0]} for name, one in ntuples.items()}
    found = fill_analysis(inclusive.changed(samples=only_boosted), tmp_path, here)
    steps = found.channels["boosted"]["cutflow"].project("dataset", "step")
    assert steps["ttbar", "w_candidate"].value * 140 == pytest.approx(2.9e6, rel=0.02)
    assert any("ttbar were filtered" in caveat for caveat in found.caveats)

    one_kind = analysis.changed(samples={"ww": {"files": f"{shared}/ntuples/ww_boosted.root"}})
    with pytest.raises(InputError, match=r"samples\.ww: has no files for the resolved channel"):
        fill_analysis(one_kind, tmp_path, here)
    mixed = analysis.changed(
        samples={"ww": {"files": f"{shared}/delphes/ww.root"}},
        models=Analysis.load(run[0]).models.model_dump(),
    )
    with pytest.raises(InputError, match="scores of different taggers"):
        fill_analysis(mixed, tmp_path, here)
