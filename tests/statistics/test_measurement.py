"""The fit that calibrates in place."""

from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pytest
import synthetic_histograms as synthetic

from vcb_coffea.config.fit import FitSettings, Toys
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.config.systematics import Systematic
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.layout import SIGNAL
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.statistics.binning.merging import merged_bins
from vcb_coffea.statistics.inference.fit import run_fit
from vcb_coffea.statistics.inference.minimise import minimise
from vcb_coffea.statistics.inference.toys import run_toys
from vcb_coffea.statistics.inputs import FitInputs
from vcb_coffea.statistics.model.prediction import Prediction

ON = {"enabled": True}


@pytest.fixture(scope="module")
def combined(histograms, one_fit):
    return one_fit(histograms, "combined")


@pytest.mark.parametrize("name", ["boosted", "resolved", "combined"])
def test_injected_values_come_back(histograms, one_fit, name):
    found = one_fit(histograms, name, inject={"vcb": 0.035, "lambda_bc": 0.8}).measurement()
    assert found["vcb"] == pytest.approx(0.035, rel=1e-4)
    if name != "resolved":
        assert found["lambda_bc"] == pytest.approx(0.8, rel=1e-4)
        assert abs(found["vcb_without_lambda"] / 0.035 - 1) > 1e-3


def test_its_statistical_part_by_hand(histograms, one_fit, fit_files):
    text = """
    General: {Measurement: own}
    Regions: [{Name: all, RegionPath: resolved/patterns, Split: tags, Variable: score}]
    Samples: [{Name: signal, Filter: is_wcb}, {Name: rest}]
    NormFactors: [{Name: mu, Samples: signal}]
    """
    fit = one_fit(histograms, "own", configurations=fit_files(own=text))
    signal = np.concatenate([t.yields for t in fit.prediction.templates if t.name == "signal"])
    assert signal.sum() == pytest.approx(70 * 140, rel=0.02)
    expected = (signal**2 / fit.prediction.asimov).sum() ** -0.5 / 2
    assert fit.precision().stat == pytest.approx(expected)


def test_toys_cover_only_with_each_bins_own_error(combined, monkeypatch):
    study = run_toys("combined", combined, 1.0, Toys(count=500))
    assert study.failed == 0
    assert abs(study.coverage - 0.683) < 2.5 * study.coverage_error
    assert abs(study.mean_mu - 1) < 2.5 * study.mean_mu_error

    # Toys that fluctuate by more than the fit allows for.
    scale, variance = combined.prediction.scale, combined.prediction.own_variance
    monkeypatch.setattr(Prediction, "scale", scale)
    monkeypatch.setattr(Prediction, "own_variance", 25 * variance)
    assert run_toys("combined", combined, 1.0, Toys(count=100)).coverage < 0.55


def test_the_datas_share_is_the_scatter_of_fits_to_fluctuated_data(combined):
    likelihood, prediction = combined.likelihood, combined.prediction
    counts = np.random.default_rng(1).poisson(prediction.asimov, (400, len(prediction.asimov)))
    start = np.repeat(combined.best.points, len(counts), axis=0)
    mu = minimise(likelihood, start, data=counts * prediction.scale).points[:, likelihood.poi]
    precision = combined.precision()
    assert precision.from_data == pytest.approx(mu.std() / 2, rel=0.1)
    assert 1.2 * precision.stat < precision.from_data < precision.total / 1.3


@pytest.mark.parametrize(("held", "value"), [("mu", 0.2), ("lambda_bc_3", -0.2)])
def test_data_that_push_a_factor_to_its_bound_still_give_an_interval(
    histograms, one_fit, extended, held, value
):
    folder = extended("NormFactors: [{Name: mu, Samples: signal, Bounds: [0.8, 50]}]")
    prediction = one_fit(histograms, "own", configurations=folder).prediction
    truth, data = prediction.model.nominal | {held: value}, np.zeros(len(prediction.asimov))
    for template in prediction.templates:
        data[prediction.regions[template.region]] += template.expected(truth)
    found = run_fit("measurement", prediction, 0, np.maximum(data, 1).round()).measurement()
    assert held in found["at_bounds"]
    assert found["vcb"] < found["vcb_high"]
    assert found["mu"] < found["mu_high"]


def test_a_higher_floor_loosens_the_measurement_alone(histograms, one_fit, combined):
    higher = {"bin_floor": Systematic(per_bin=0.03, only="measurement")}
    loose, tight = one_fit(histograms, "combined", systematics=higher), combined
    assert loose.precision().total > 1.02 * tight.precision().total
    assert loose.precision().stat == pytest.approx(tight.precision().stat, rel=1e-6)
    counts = [one_fit(histograms, "boosted", "count", systematics=s) for s in ({}, higher)]
    assert counts[0].precision() == counts[1].precision()


def test_bins_tile_each_region_and_do_not_depend_on_the_luminosity(studied):
    bins = [one for one in studied[0].bins if one.fit == "combined"]
    low, high = ([(b.region, b.score) for b in bins if b.luminosity == at] for at in (140, 3000))
    assert low == high
    for _, own in groupby(low, lambda one: one[0]):
        spans = [span for _, span in own]
        assert (spans[0][0], spans[-1][1]) == (0, 1)
        assert all(below[1] == above[0] for below, above in pairwise(spans))


def test_a_top_bin_that_is_impure_by_chance_does_not_merge_the_purer_ones_below(histograms):
    inputs = FitInputs(histograms, read_fit_files(None), FitSettings(), {})
    model = inputs.models["resolved", "measurement"]
    (part,) = inputs.parts("resolved", "measurement", 140)
    before = [one for one in part.bins if one.region == "resolved_bbbc"]
    assert len(before) >= 4

    cells = inputs.cells("resolved", "patterns")
    lost = np.outer(np.array(cells.tune.groups) == SIGNAL, before[-1].cells)[:, None]
    unlucky = replace(cells, tune=replace(cells.tune, values=cells.tune.values * ~lost))
    allowed = np.any([one.cells for one in before], axis=0)
    after = merged_bins(model, part.entry, unlucky, allowed, FitSettings())
    assert len(after) >= len(before) - 2
    assert after[-1].span(part.layout, "score")[0] >= before[-3].span(part.layout, "score")[0]


def test_a_region_that_is_left_out_is_named(quick):
    found = AnalysisHistograms({"boosted": synthetic.boosted(400)})
    results = quick(found, measurement=ON, weighting={"enabled": False}, min_effective_events=100)
    kept = {one.region for one in results.bins if one.fit == "boosted"}
    assert "boosted_sideband" in kept
    assert "boosted_tight" not in kept
    assert any("leaves out" in one and "boosted_tight" in one for one in results.warnings)


def test_a_default_shift_that_is_missing_gives_no_number(histograms, quick):
    channel = histograms.channels["resolved"]
    layout = channel.layout.model_copy(update={"unavailable": {"jes": "no margins"}})
    found = AnalysisHistograms({"resolved": ChannelHistograms(channel.entries, layout)})
    results = quick(found, measurement=ON)
    assert "`jes: null`" in results.measurement["resolved"]["140"].reason
    assert results.precision["resolved"]["140"].total > 0


def test_post_fit_plots_are_in_events_and_tighter_than_pre_fit(studied):
    results = studied[0]
    plots = {(one.name, one.stage): one for one in results.distributions}
    before, after = (plots["boosted_sideband", stage] for stage in ("prefit", "postfit"))
    bins = [b for b in results.bins if (b.fit, b.luminosity) == ("combined", 140)]
    totals = [sum(one.yields.values()) for one in bins if one.region == before.name]
    for plot in (before, after):
        assert np.sum(list(plot.processes.values()), axis=0) == pytest.approx(totals)
    assert (np.array(after.error) < before.error).all()
    control = plots["boosted_score", "control"]
    assert np.sum(list(control.processes.values())) == pytest.approx(7503 * 140)
