"""The examples, as a user runs them from a clone, and what the demo's stored events allow."""

import json
import shutil
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from analyses import invoke

import vcb_coffea as vcb

EXAMPLES = Path(__file__).parents[1] / "examples"
HERE = vcb.RunOptions(workers=0, progress=False)


@pytest.fixture(scope="module")
def with_control(tmp_path_factory):
    out = tmp_path_factory.mktemp("ttb_control")
    invoke("run", EXAMPLES / "ttb_control/analysis.yml", "-o", out, "--workers", 0)
    return vcb.Results.load(out / "results.json"), out


def test_the_control_region_and_every_parameter_are_in_the_fit(with_control):
    results, out = with_control
    quoted = results.measurement["with_control"]["140"]
    assert quoted.stat < quoted.total < 1
    errors = {one.name: one.error for one in results.diagnostics.parameters}
    assert {"norm_ttbar", "norm_ttb", "jes", "shower_model", "ttc_rate"} <= set(errors)
    assert errors["norm_ttb"] < 0.3
    (shower,) = (one for one in results.diagnostics.parameters if one.name == "shower_model")
    assert abs(shower.impacts[2]) > 0.01, "a thin alternative sample keeps its overall effect"
    control = [one.yields for one in results.bins if one.region == "ttb_control"]
    assert sum(one["ttb"] for one in control) > 0.5 * sum(sum(one.values()) for one in control)
    channels = json.loads((out / quoted.workspace).read_text())["channels"]
    assert "ttb_control_scaled" in [one["name"] for one in channels]
    assert (out / "figures/control_resolved_ht.pdf").exists()


def test_a_jet_energy_shift_moves_the_four_jet_yield_both_ways(with_control):
    channel = vcb.AnalysisHistograms.load(with_control[1] / "histograms.zip").channels["resolved"]
    down, nominal, up = (
        channel["before_tagging"]["ttbar", "direct", name]
        for name in ("jes_down", "nominal", "jes_up")
    )
    assert 0.9 < down / nominal < 0.99 < 1.01 < up / nominal < 1.1


def test_moved_cuts_and_a_processor_of_ones_own_on_the_stored_events(tmp_path):
    demo = vcb.demo_analysis()
    small = {"folds": 2, "assignment": {"epochs": 1, "max_events": 3000}}
    samples = {name: demo.samples[name].model_dump() for name in ("ttbar", "ttbar_cb")}
    analysis = demo.model_copy(update={"samples": {}}).changed(
        samples={
            name: one | {"slices": {"boosted": one["slices"]["boosted"]}}
            for name, one in samples.items()
        },
        selection={"w_candidate": {"min_pt": 260, "min_msd": 55}},
        processors={"resolved": None, "high_pt": str(EXAMPLES / "high_pt.py")},
        tag_regions={"thresholds": {"b1": 0.9, "b2": 0.7, "c1": 0.7, "c2": 0.4}},
        boosted={"classifier": small},
        fit={"weighting": {"enabled": False}, "measurement": {"enabled": False}},
    )
    channels = vcb.fill_analysis(analysis, tmp_path, HERE).channels
    events = vcb.open_events(analysis.samples["ttbar"].slices["boosted"].files, analysis=analysis)
    events = events[~ak.is_none(events.w_candidate) & ~events.is_wcb]
    assert ak.min(events.w_candidate.pt) >= 260
    assert 55 < ak.min(events.w_candidate.msd) < demo.selection.w_candidate.min_msd

    share = np.average(events.w_candidate.pt > 300, weights=events.weight.to_numpy())
    every, hard = (
        channels[name]["before_tagging"]["ttbar", "direct", "nominal"]
        for name in ("boosted", "high_pt")
    )
    assert hard / every == pytest.approx(share)
    assert channels["high_pt"]["mass"]["ttbar", :].sum(flow=True).value == pytest.approx(hard)


def test_the_search_finds_an_injected_signal_at_its_mass(tmp_path):
    """At two of its masses, to be quick."""
    search = vcb.Analysis.load(EXAMPLES / "charged_higgs/analysis.yml")
    fits = shutil.copytree(EXAMPLES / "charged_higgs/fits", tmp_path / "examples/search/fits")
    shutil.copytree(EXAMPLES.parent / "fits", tmp_path / "fits")
    for mass in (60, 100, 160):
        (fits / f"hplus_{mass}.yml").unlink()
    unused = {name: None for name in search.processors if not name.endswith(("_80", "_130"))}
    settings = {"configurations": str(fits), "luminosities": [140]}
    analysis = search.changed(
        processors=unused,
        systematics=dict.fromkeys(("jes_b", "jer", "jms", "jmr")),
        fit=settings | {"inject": {"signals": {"hplus_130": 5}}},
    )
    limits = vcb.run_analysis(analysis, tmp_path / "out", HERE).limits
    right, wrong = limits["130"]["140"], limits["80"]["140"]
    assert right.best_fit == pytest.approx(0.005, rel=0.05)
    assert right.significance > max(5, wrong.significance)
    assert (right.delta_chi2, wrong.delta_chi2 > 9) == (0, True)
    assert max(right.expected, wrong.expected) < 0.005
    assert (tmp_path / "out/figures/limits.pdf").exists()
    signal = (EXAMPLES / "charged_higgs/signal").iterdir()
    assert sum(file.stat().st_size for file in signal) < 3e6
