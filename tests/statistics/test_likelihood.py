"""Our fast likelihood and minimiser against pyhf, MINUIT and cabinetry."""

import json
from dataclasses import replace

import cabinetry
import numpy as np
import pyhf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.statistics.inference import diagnostics
from vcb_coffea.statistics.inference.likelihood import Likelihood
from vcb_coffea.statistics.inference.minimise import best_fit, interval
from vcb_coffea.statistics.model.workspace import build_workspace


def load(out, name):
    return json.loads((out / "workspaces" / f"{name}.json").read_text())


def in_pyhfs_order(likelihood, model):
    return [likelihood.names.index(name) for name in model.config.par_names]


@pytest.fixture(scope="module", params=["combined_3000", "combined_140_measurement"])
def both(studied, request):
    workspace = load(studied[1], request.param)
    return Likelihood(workspace), *cabinetry.model_utils.model_and_data(workspace), workspace


def random_point(likelihood, seed):
    """Wide enough to reach both pieces of each interpolation."""
    widths = np.where(likelihood.prior > 0, 1, 0.1)
    return likelihood.initial + widths * np.random.default_rng(seed).uniform(-2, 2, len(widths))


@given(seed=st.integers(0, 10**6))
def test_likelihood_equals_pyhf(both, seed):
    ours, model, data, workspace = both
    points, order = np.array([random_point(ours, seed), ours.initial]), in_pyhfs_order(ours, model)
    assert sorted(order) == list(range(len(ours.names)))
    expected = model.expected_actualdata(points[0, order])
    slices = [model.config.channel_slices[channel["name"]] for channel in workspace["channels"]]
    expected = np.concatenate([expected[bins] for bins in slices])
    assert ours.expected(points)[0][0] == pytest.approx(expected, rel=1e-10)
    theirs = [-2 * model.logpdf(point[order], data)[0] for point in points]
    deviance = ours.evaluate(points, ours.data, ours.centres)[0]
    assert deviance[0] - deviance[1] == pytest.approx(theirs[0] - theirs[1], rel=1e-7)


def test_derivatives_equal_finite_differences(both):
    ours = both[0]
    point = random_point(ours, 1)
    steps = 1e-6 * np.eye(len(point))
    numerical = (ours.expected(point + steps)[0] - ours.expected(point - steps)[0]).T / 2e-6
    values, slopes = ours.expected(point[None])
    assert slopes[0] / values.T == pytest.approx(numerical / values.T, abs=1e-7)


def test_scaled_bins_give_the_error_of_explicit_parameters(histograms, one_fit):
    fit = one_fit(histograms, "boosted")
    prediction = fit.prediction
    plain = replace(prediction.model, systematics={})
    unscaled = replace(prediction, model=plain, simulation_variance=0 * prediction.asimov)
    workspace = build_workspace(unscaled, prediction.asimov)

    def error():
        """From pyhf's own model, by its Fisher matrix."""
        model = pyhf.Workspace(workspace).model()
        point = np.array(model.config.suggested_init())
        steps = 1e-5 * np.eye(len(point))
        rates = model.expected_actualdata
        slopes = np.array([rates(point + step) - rates(point - step) for step in steps]) / 2e-5
        widths = cabinetry.model_utils.prefit_uncertainties(model)
        fisher = slopes / rates(point) @ slopes.T + np.diag(np.where(widths, widths, np.inf) ** -2)
        return np.linalg.inv(fisher)[(model.config.poi_index,) * 2] ** 0.5 / 2

    without = error()
    for channel in workspace["channels"]:
        sizes = prediction.own_variance[prediction.regions[channel["name"]]] ** 0.5
        total = np.sum([sample["data"] for sample in channel["samples"]], axis=0)
        for number, sample in enumerate(channel["samples"]):
            # pyhf adds the samples' errors in quadrature, so the first can have them all.
            errors = (sizes * total * (number == 0)).tolist()
            own = {"name": f"own_{channel['name']}", "type": "staterror", "data": errors}
            sample["modifiers"].append(own)
    # HistFactory splits a variation into a rate and a shape, and that split depends on the scale.
    assert error() == pytest.approx(fit.precision().total, rel=0.01)
    assert without < 0.9 * fit.precision().total


def test_interval_on_fluctuated_data_equals_minos(studied):
    workspace = load(studied[1], "combined_140")
    for observation, factor in zip(workspace["observations"], (0.7, 0.9, 1.1), strict=True):
        observation["data"] = [observation["data"][0] * factor]
    likelihood = Likelihood(workspace)
    best, (model, data) = best_fit(likelihood), cabinetry.model_utils.model_and_data(workspace)
    theirs = cabinetry.fit.fit(model, data, minos="mu", tolerance=1e-4)
    ours = best.points[0, in_pyhfs_order(likelihood, model)]
    assert ours == pytest.approx(theirs.bestfit, abs=2e-3)
    ends = theirs.bestfit[model.config.poi_index] + np.array(theirs.minos_uncertainty["mu"])
    assert interval(likelihood, best) == pytest.approx(ends, abs=2e-3)


def test_quoted_precision_is_the_curvature_of_cabinetrys_scan(studied):
    results, out = studied
    error = 2 * results.precision["boosted"]["3000"].total
    model, data = cabinetry.model_utils.model_and_data(load(out, "boosted_3000"))
    ends = (1 - error / 5, 1 + error / 5)
    scan = cabinetry.fit.scan(model, data, "mu", par_range=ends, n_steps=2, tolerance=1e-4)
    assert scan.delta_nlls.mean() == pytest.approx(1 / 25, rel=0.01)


def test_ranking_and_scan_equal_cabinetrys(histograms, quick, tmp_path):
    results = quick(histograms, weighting={"enabled": False})
    ours = results.diagnostics
    model, data = cabinetry.model_utils.model_and_data(load(tmp_path, "combined_140"))
    names, by_name = model.config.par_names, {one.name: one for one in ours.parameters}
    assert by_name["mu"].error == pytest.approx(2 * results.precision["combined"]["140"].total)

    values, errors = np.array([(by_name[name].value, by_name[name].error) for name in names]).T
    fitted = cabinetry.fit.FitResults(values, errors, names, None, 0.0)
    ranking = cabinetry.fit.ranking(model, data, fit_results=fitted, tolerance=1e-4)
    impacts = np.array([by_name[name].impacts for name in ranking.labels])
    assert pytest.approx(np.array(ranking[3:]), abs=2e-3) == impacts.T

    ends = ours.scan_mu[0], ours.scan_mu[-1]
    scan = cabinetry.fit.scan(model, data, "mu", par_range=ends, n_steps=3, tolerance=1e-3)
    assert ours.scan_deviance[::10] == pytest.approx(scan.delta_nlls, abs=1e-3)


def test_a_ranking_fit_that_fails_names_its_parameter(histograms, quick, monkeypatch):
    whole, minimise = quick(histograms).diagnostics, diagnostics.minimise

    def failing(likelihood, start, fixed):
        found = minimise(likelihood, start, fixed)
        at = likelihood.names.index("theory")
        return replace(found, converged=found.converged & ~(fixed[..., at] & (start[:, at] > 0)))

    monkeypatch.setattr(diagnostics, "minimise", failing)
    results = quick(histograms)
    assert (whole.unranked, results.diagnostics.unranked) == ([], ["theory"])
    assert "The ranking lacks theory, whose fits failed." in results.warnings
    for before, after in zip(whole.parameters, results.diagnostics.parameters, strict=True):
        assert after.impacts == (None if after.name == "theory" else before.impacts)
