"""Fits of observed data: of |Vcb|, or while they are blind, of the background alone."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.layout import Array
from vcb_coffea.results.records import Distribution, Kind, Measurement
from vcb_coffea.statistics.inference.fit import Fit, goodness_of_fit
from vcb_coffea.statistics.inference.likelihood import Likelihood
from vcb_coffea.statistics.inference.minimise import FitError, covariance, minimise
from vcb_coffea.statistics.model.prediction import Prediction
from vcb_coffea.statistics.model.workspace import build_workspace
from vcb_coffea.statistics.studies.distributions import plots_before_and_after, plots_of
from vcb_coffea.statistics.studies.fitter import Fitter, outcome_of


@dataclass
class ObservedFits:
    """Each list has the fits of fewer channels first, but `plots` has the fullest fit first."""

    blind: bool
    has_data_sample: bool
    measurements: list[Measurement] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)
    """The counts and measurements that succeeded."""
    background_only: list[Measurement] = field(default_factory=list)
    plots: list[Distribution] = field(default_factory=list)


def fit_observed(fitter: Fitter) -> ObservedFits:
    histograms, observed = fitter.inputs.histograms, fitter.settings.observed
    every = (
        c.observed(region) for c in histograms.channels.values() for region in c.layout.regions
    )
    counts = [one for one in every if one is not None]
    if observed is None and counts:
        raise ConfigError("a data sample needs its luminosity: set fit.observed.luminosity")
    if observed is not None and bool(counts) == (observed.counts is not None):
        raise ConfigError("fit.observed needs either counts or a data sample, and not both")
    # Histograms from a processor that ran by itself have hidden bins, but no provenance.
    blind = histograms.provenance.get("blind") or any(np.isnan(one).any() for one in counts)
    found = ObservedFits(bool(blind), bool(counts))
    if observed is not None:
        for kind in fitter.kinds if counts else fitter.kinds[:1]:
            for name in fitter.names(kind):
                (_blind if blind else _unblind)(fitter, found, name, kind, observed.luminosity)
        for name in fitter.searches if blind else ():
            _blind(fitter, found, name, "measurement", observed.luminosity)
    return found


def _unblind(fitter: Fitter, found: ObservedFits, name: str, kind: Kind, luminosity: float) -> None:
    fit: Fit | None = None
    try:
        prediction = fitter.predict(name, kind, luminosity)
        data = fitter.inputs.observed(prediction.parts)
        fit = fitter.fit(kind, prediction, "observed", data)
        fields: dict[str, Any] = fit.measurement()
        found.plots[:0] = plots_of(fit, data)
        found.fits.append(fit)
    except FitError as error:
        fields = outcome_of(error, fit)
    result = Measurement(fit=name, kind=kind, luminosity=luminosity, **fields)
    found.measurements.append(result)
    _warn_if_bad(fitter, f"{name} {kind}", result.goodness_of_fit, "its interval is not reliable")


def _warn_if_bad(fitter: Fitter, fit: str, p_value: float | None, consequence: str) -> None:
    if p_value is not None and p_value < 0.01:
        fitter.warnings.append(
            f"The {fit} fit describes the data badly (p = {p_value:.2g}), so {consequence}."
        )


def _blind(fitter: Fitter, found: ObservedFits, name: str, kind: Kind, luminosity: float) -> None:
    with fitter.warning(f"No background-only {name} {kind} fit"):
        prediction = fitter.predict(name, kind, luminosity)
        data = fitter.inputs.observed(prediction.parts)
        likelihood, point, errors, p_value = fit_background(prediction, data)
        fitted = (point, errors) if np.isfinite(data).any() else None
        found.plots[:0] = plots_before_and_after(
            prediction, likelihood, "background_only", fitted, data, kind
        )
        if fitted is not None:
            found.background_only.append(
                Measurement(fit=name, kind=kind, luminosity=luminosity, goodness_of_fit=p_value)
            )
            remedy = "the background needs mending before the data are unblinded"
            _warn_if_bad(fitter, f"background-only {name} {kind}", p_value, remedy)
        elif kind == "measurement":
            raise FitError("all of its bins are blind")


def fit_background(
    prediction: Prediction, data: Array
) -> tuple[Likelihood, Array, Array, float | None]:
    """The likelihood, the best point with no signal, its covariance, and the fit's p-value."""
    likelihood = Likelihood(
        build_workspace(prediction, prediction.asimov), prediction.model.nominal
    )
    likelihood.data = data * prediction.scale
    start = likelihood.initial.copy()
    start[likelihood.poi] = 0

    # The open bins may say nothing of a free factor, or only what they say of an earlier one.
    held, information = np.ones(len(start), bool), likelihood.fisher(start)
    for index in np.argsort(-likelihood.prior, kind="stable"):
        if index != likelihood.poi and not likelihood.fixed[index]:
            held[index] = False
            try:
                held[index] = (
                    not likelihood.prior[index] and covariance(information, ~held)[index, index] > 1
                )
            except FitError:
                held[index] = True
    best = minimise(likelihood, start, held)
    if not best.converged.all():
        raise FitError("the minimiser did not converge")
    point = best.points[0]
    return (
        likelihood,
        point,
        covariance(likelihood.fisher(point), ~held),
        goodness_of_fit(likelihood, best, held),
    )
