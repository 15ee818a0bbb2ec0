"""Our fast likelihood and minimiser against pyhf, MINUIT and cabinetry."""

import json

import cabinetry
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.statistics.likelihood import Likelihood
from vcb_coffea.statistics.minimise import best_fit, interval


def load(out, name):
    return json.loads((out / "workspaces" / f"{name}.json").read_text())


@pytest.fixture(scope="module")
def shape(studied):
    return Likelihood(load(studied[1], "combined_3000_shape"))


def random_point(likelihood, seed):
    """Wide enough to reach both pieces of each interpolation."""
    widths = np.where(likelihood.prior > 0, likelihood.prior, 100) ** -0.5
    return likelihood.initial + widths * np.random.default_rng(seed).uniform(-2, 2, len(widths))


@given(st.integers(0, 10**6))
def test_likelihood_equals_pyhf(shape, seed):
    points = np.array([random_point(shape, seed), shape.initial])
    expected = shape.model.expected_actualdata(points[0])
    assert shape.expected(points)[0][0] == pytest.approx(expected, rel=1e-10)
    data = [*shape.data, *shape.model.config.auxdata]
    theirs = [-2 * shape.model.logpdf(point, data)[0] for point in points]
    ours = shape.evaluate(points, shape.data, shape.centres)[0]
    assert ours[0] - ours[1] == pytest.approx(theirs[0] - theirs[1], rel=1e-7)


def test_derivatives_equal_finite_differences(shape):
    point = random_point(shape, 1)
    steps = 1e-6 * np.eye(len(point))
    numerical = (shape.expected(point + steps)[0] - shape.expected(point - steps)[0]).T / 2e-6
    values, slopes = shape.expected(point[None])
    assert slopes[0] / values.T == pytest.approx(numerical / values.T, abs=1e-7)


def test_interval_on_fluctuated_data_equals_minos(studied):
    workspace = load(studied[1], "combined_140")
    for observation, factor in zip(workspace["observations"], (0.7, 0.9, 1.1), strict=True):
        observation["data"] = [round(observation["data"][0] * factor)]
    likelihood = Likelihood(workspace)
    best = best_fit(likelihood)
    theirs = cabinetry.fit.fit(
        *cabinetry.model_utils.model_and_data(workspace), minos="mu", tolerance=1e-4
    )
    mu = theirs.bestfit[likelihood.poi]
    assert best.points[0] == pytest.approx(theirs.bestfit, abs=2e-3)
    ends = mu + np.array(theirs.minos_uncertainty["mu"])
    assert interval(likelihood, best) == pytest.approx(ends, abs=2e-3)


def test_quoted_precision_is_the_curvature_of_cabinetrys_scan(studied):
    results, out = studied
    error = 2 * results.precision["boosted"]["3000"].total
    model, data = cabinetry.model_utils.model_and_data(load(out, "boosted_3000"))
    ends = (1 - error / 5, 1 + error / 5)
    scan = cabinetry.fit.scan(model, data, "mu", par_range=ends, n_steps=2, tolerance=1e-4)
    assert scan.delta_nlls.mean() == pytest.approx(1 / 25, rel=0.01)


def test_ranking_and_scan_equal_cabinetrys(studied):
    results, out = studied
    ours = results.diagnostics
    model, data = cabinetry.model_utils.model_and_data(
        json.loads((out / ours.workspace).read_text())
    )
    values, errors = np.array([(one.value, one.error) for one in ours.parameters]).T
    total = results.precision["combined"]["3000"].total
    assert ours.errors_from == "minuit"
    assert errors[model.config.poi_index] == pytest.approx(2 * total, rel=0.03)

    fitted = cabinetry.fit.FitResults(values, errors, model.config.par_names, None, 0.0)
    ranking = cabinetry.fit.ranking(model, data, fit_results=fitted)
    impacts = np.array([one.impacts for one in ours.parameters if one.name != "mu"])
    assert pytest.approx(np.array(ranking[3:]), abs=2e-3) == impacts.T

    ends = ours.scan_mu[0], ours.scan_mu[-1]
    scan = cabinetry.fit.scan(model, data, "mu", par_range=ends, n_steps=3, tolerance=1e-3)
    assert ours.scan_deviance[::10] == pytest.approx(scan.delta_nlls, abs=1e-3)
