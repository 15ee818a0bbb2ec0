"""Precision away from the quoted luminosities, for two experiments, and under a false premise."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from vcb_coffea.results.records import Curve, PremiseShift, TwoExperiments
from vcb_coffea.statistics.inference.fit import Fit
from vcb_coffea.statistics.inference.information import component_of
from vcb_coffea.statistics.inference.minimise import minimise

Scenario = Literal["nominal", "halved", "inverse_sqrt"]

#: The luminosity, in 1/fb, with which the flavour-tagging uncertainties were measured.
CALIBRATION_LUMINOSITY = 140.0
SCALE_FACTOR_RATIOS = (0.9, 0.95, 1.05, 1.1)


def flavour_tag_scale(scenario: Scenario, luminosity: float) -> float:
    shrinking = float(np.sqrt(CALIBRATION_LUMINOSITY / luminosity))
    return {"nominal": 1.0, "halved": 0.5, "inverse_sqrt": shrinking}[scenario]


def luminosity_curve(name: str, scenario: Scenario, fits: Sequence[Fit]) -> Curve:
    """Exact at the luminosities of `fits`, which are of this scenario.

    Between two of them, it is a weighted mean of what the regions of each would give.
    """
    quoted = np.array([fit.luminosity for fit in fits])
    points = np.union1d(quoted, np.geomspace(quoted.min() / 1.4, quoted.max() * 1.4, 24))
    errors = np.zeros((len(points), 2))
    for fit, is_this in zip(fits, np.eye(len(fits)), strict=True):
        shares = np.interp(np.log(points), np.log(quoted), is_this)
        for index in np.flatnonzero(shares):
            scale = flavour_tag_scale(scenario, points[index])
            scale /= flavour_tag_scale(scenario, fit.luminosity)
            there = fit.information.with_more_data(points[index] / fit.luminosity)
            there = there.with_scaled(scale, "flavour_tag")
            errors[index] += shares[index] * np.array([there.error(), there.error("mc_stat")])
    total, rest = errors.T.tolist()
    return Curve(
        scenario=scenario, fit=name, luminosity=points.tolist(), total=total, without_mc_stat=rest
    )


def two_experiments(name: str, fit: Fit) -> TwoExperiments:
    one = fit.information
    # Two like experiments that share a parameter are one with twice the data and simulation.
    shared = one.with_more_data(2).with_scaled(0.5**0.5, "mc_stat")
    return TwoExperiments(
        fit=name,
        luminosity=fit.luminosity,
        one=one.error(),
        independent=one.error() / 2**0.5,
        shared_systematics=shared.error(),
    )


def premise_shifts(name: str, fit: Fit) -> list[PremiseShift]:
    """Refit Asimov data in which the signal's D_bc scale factor is not that of top_bc."""
    likelihood = fit.likelihood
    signal, values = np.zeros_like(likelihood.data), fit.values
    for template in fit.prediction.templates:
        is_calibrated = any(component_of(factor) == "d_bc" for factor in template.factors)
        if is_calibrated and template.is_signal(fit.prediction.model.poi):
            signal[fit.prediction.regions[template.region]] += template.expected(values)
    if not signal.any():
        return []
    signal *= fit.prediction.scale
    data = likelihood.data + np.outer(np.array(SCALE_FACTOR_RATIOS) - 1, signal)
    found = minimise(likelihood, np.repeat(fit.best.points, len(data), axis=0), data=data)
    centre = fit.value(fit.best.points[0, likelihood.poi])
    return [
        PremiseShift(
            fit=name,
            luminosity=fit.luminosity,
            ratio=ratio,
            vcb_shift=fit.value(found.points[index, likelihood.poi]) / centre - 1,
        )
        for index, ratio in enumerate(SCALE_FACTOR_RATIOS)
        if found.converged[index]
    ]
