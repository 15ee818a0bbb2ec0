"""Pulls, correlations, ranking and likelihood scan of one workspace."""

import contextlib
import io
import logging

import cabinetry
import numpy as np
import pyhf
from cabinetry.fit.results_containers import FitResults

from vcb_coffea.statistics.fit import Fit
from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.likelihood import Likelihood
from vcb_coffea.statistics.minimise import FitError, best_covariance, minimise, profile
from vcb_coffea.statistics.records import Diagnostics, Parameter


def diagnose(fit: Fit) -> Diagnostics:
    """cabinetry's own fit gives the errors and correlations, and so also checks our minimum.

    The ranking and the scan follow cabinetry's definitions, with our faster minimiser.
    """
    likelihood, best = fit.likelihood, fit.best.points[0]
    model, poi = likelihood.model, likelihood.poi
    covariance = best_covariance(likelihood, fit.best)
    errors = np.sqrt(np.diag(covariance))
    scale = np.where(errors > 0, errors, 1)
    correlations = covariance / np.outer(scale, scale)
    # MINUIT's errors can be too small when it starts at the minimum, so it starts beside it.
    minuit = _cabinetry_fit(likelihood, best + 0.3 * covariance[poi] / scale[poi])
    if minuit:
        theirs = likelihood.evaluate(minuit.bestfit[None], likelihood.data, likelihood.centres)[0]
        excess = theirs[0] - fit.best.deviance[0]
        if excess < -0.01:
            raise FitError(f"MINUIT finds a deeper minimum, at mu = {minuit.bestfit[poi]:.4g}")
        # With millions of events in a bin, rounding spoils MINUIT's numerical derivatives.
        is_sound = excess < 0.01 and abs(minuit.uncertainty[poi] / errors[poi] - 1) < 0.1
        minuit = minuit if is_sound else None
    if minuit:
        errors, correlations = minuit.uncertainty, minuit.corr_mat

    impacts = _impacts(fit, cabinetry.model_utils.prefit_uncertainties(model), errors)
    ends = (best[poi] + 2.2 * errors[poi] * np.array([-1, 1])).clip(
        likelihood.lower[poi], likelihood.upper[poi]
    )
    values = np.linspace(ends[0], ends[1], 21)
    scanned = profile(likelihood, fit.best, poi, values)
    return Diagnostics(
        workspace=fit.workspace,
        parameters=[
            Parameter(name=name, value=best[i], error=errors[i], impacts=impacts.get(i))
            for i, name in enumerate(likelihood.names)
        ],
        correlations=correlations.tolist(),
        errors_from="minuit" if minuit else "fisher",
        scan_mu=values.tolist(),
        scan_deviance=(scanned.deviance - fit.best.deviance).tolist(),
    )


def _cabinetry_fit(likelihood: Likelihood, start: Array) -> FitResults | None:
    """None where MINUIT finds no valid minimum, which it would describe at length."""
    model, log = likelihood.model, logging.getLogger("pyhf.optimize.mixins")
    data = [*likelihood.data, *model.config.auxdata]
    initial = start.clip(likelihood.lower, likelihood.upper).tolist()
    backend, was_disabled, log.disabled = pyhf.get_backend(), log.disabled, True
    try:
        with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
            result = cabinetry.fit.fit(model, data, init_pars=initial, strategy=0)
    except pyhf.exceptions.FailedMinimization:
        return None
    finally:
        log.disabled = was_disabled
        pyhf.set_backend(*backend)
    return result if np.isfinite(result.corr_mat).all() else None


def _impacts(
    fit: Fit, prefit: Array, postfit: Array
) -> dict[int, tuple[float, float, float, float]]:
    """How far mu moves with each parameter held one sigma from its best value."""
    likelihood, best = fit.likelihood, fit.best.points[0]
    ranked = [i for i in np.flatnonzero(~likelihood.fixed).tolist() if i != likelihood.poi]
    moved = np.repeat(np.eye(len(best), dtype=bool)[ranked], 4, axis=0)
    steps = np.stack([prefit, -prefit, postfit, -postfit], axis=1)[ranked].reshape(-1, 1)
    start = (best + moved * steps).clip(likelihood.lower, likelihood.upper)
    found = minimise(likelihood, start, likelihood.fixed | moved)
    if not found.converged.all():
        raise FitError("a fit of the ranking did not converge")
    shifts = (found.points[:, likelihood.poi] - best[likelihood.poi]).reshape(-1, 4)
    return {index: tuple(row) for index, row in zip(ranked, shifts.tolist(), strict=True)}
