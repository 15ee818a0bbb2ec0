"""The histograms depend on the events alone, not on the way that they are read."""

import awkward as ak
import numpy as np
import pytest
from analyses import DATA, assert_same_channel, assert_same_histograms
from coffea.nanoevents import BaseSchema, DelphesSchema
from coffea.processor import IterativeExecutor, Runner

import vcb_coffea as vcb
from vcb_coffea.errors import InputError
from vcb_coffea.pipeline.execution import map_reduce
from vcb_coffea.pipeline.execution.subsample import even_shares

SAMPLES = ("ttbar", "ttbar_cb", "wjets")


def test_other_chunks_and_workers_with_fresh_training(baseline, fill, tmp_path):
    again = fill(baseline.file, tmp_path, workers=2, chunk_size=17)
    assert_same_histograms(again, baseline.histograms)
    assert len(list(tmp_path.glob("tagged/*/*.parquet"))) == 6 + 5 + 4
    events = ak.from_parquet(str(tmp_path / "**/*.parquet"))
    assert len(events) == len(ak.from_parquet(str(baseline.out / "**/*.parquet")))


def test_kept_events_in_small_blocks(baseline, fill, tmp_path, monkeypatch):
    monkeypatch.setattr(map_reduce, "BLOCK_ROWS", 40)
    assert_same_histograms(fill(baseline.on_kept_events(), tmp_path), baseline.histograms)


@pytest.fixture(scope="module")
def prepared(baseline):
    return vcb.prepare_analysis(baseline.file, baseline.out, vcb.RunOptions(workers=0))


@pytest.mark.parametrize("channel", ["boosted", "resolved"])
def test_one_pass_through_coffeas_runner(baseline, prepared, channel):
    runner = Runner(IterativeExecutor(status=False), schema=DelphesSchema, chunksize=60)
    fileset = {name: [str(DATA / f"{name}.root")] for name in SAMPLES}
    output = runner(fileset, vcb.TagThenProcess(prepared.processor(channel)), treename="Delphes")
    assert_same_channel(output, baseline.histograms.channels[channel])


@pytest.mark.parametrize("channel", ["boosted", "resolved"])
def test_a_processor_runs_unchanged_under_coffeas_runner(baseline, prepared, channel):
    executor = IterativeExecutor(status=False)
    runner = Runner(executor, schema=BaseSchema, chunksize=40, format="parquet")
    fileset = {name: [str(file)] for name, file in baseline.kept.items()}
    output = runner(fileset, prepared.processor(channel), treename="Events")
    assert_same_channel(output, baseline.histograms.channels[channel])


def test_a_processor_run_by_hand(baseline, prepared):
    analysis, inputs = prepared.setup.analysis, dict(baseline.kept)
    inputs["wjets"] = DATA / "wjets.root"
    events = [vcb.open_events(inputs[name], analysis=analysis, dataset=name) for name in SAMPLES]
    output = vcb.run_processor(prepared.processor("resolved"), *events)
    assert_same_channel(output, baseline.histograms.channels["resolved"])


def test_a_processor_refuses_events_with_other_cuts(baseline, prepared):
    tighter = baseline.analysis(selection={"jet": {"min_pt": 40}})
    events = vcb.open_events(baseline.kept["ttbar"], analysis=tighter, dataset="ttbar")
    with pytest.raises(InputError, match="ttbar: has other cuts than the processor"):
        vcb.run_processor(prepared.processor("resolved"), events)


def test_yields_are_the_cross_section(baseline):
    table = vcb.cutflow(baseline.histograms.channels["boosted"], luminosity=2)
    first = dict(zip(table.columns, table.rows[0], strict=True))
    assert (first["wjets"], first["ttbar_cb"]) == pytest.approx((25 * 2000, 0.022 * 2000))


def test_slices_have_their_own_weights_and_a_trial_keeps_the_total(baseline, fill, tmp_path):
    slices = {
        "a": {"files": [str(DATA / "wjets.root"), str(DATA / "qcd.root")], "cross_section": 25},
        "b": {"files": str(DATA / "hww.root"), "cross_section": 5},
    }
    sliced = baseline.analysis(
        samples={"wjets": {"files": [], "cross_section": None, "slices": slices, "k_factor": 2}},
        processors={"resolved": None},
    )
    trial = fill(sliced, tmp_path, max_files=1)
    cutflow = trial.channels["boosted"]["cutflow"].project("dataset", "step")
    assert cutflow["wjets", "all"].value == pytest.approx(60_000)
    assert trial.provenance["files"]["wjets/a"] == [str(DATA / "wjets.root")]
    assert any("trial" in caveat for caveat in trial.caveats)


def test_a_training_budget_is_shared_evenly():
    shares = even_shares({"none": 0, "few": 10, "many": 1000, "most": 4000}, 410)
    np.testing.assert_allclose(list(shares.values()), [1, 1, 0.2, 0.05])
