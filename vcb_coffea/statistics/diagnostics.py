"""Pulls, correlations, ranking and likelihood scan of one workspace."""

import cabinetry
import numpy as np
import pyhf

from vcb_coffea.statistics.fit import Fit
from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.minimise import FitError, best_covariance, minimise, profile
from vcb_coffea.statistics.records import Diagnostics, Parameter


def diagnose(fit: Fit) -> Diagnostics:
    """cabinetry's own fit gives the pulls and correlations, and so also checks our minimum.

    The ranking and the scan follow cabinetry's definitions, with our faster minimiser.
    """
    likelihood, best = fit.likelihood, fit.best.points[0]
    model, poi = likelihood.model, likelihood.poi
    # MINUIT's errors can be too small when it starts at the minimum, so it starts beside it.
    offset = 0.3 * np.sqrt(np.diag(best_covariance(likelihood, fit.best)))
    start = (best + offset).clip(likelihood.lower, likelihood.upper)
    data = [*likelihood.data, *model.config.auxdata]
    try:
        result = cabinetry.fit.fit(model, data, init_pars=start.tolist(), strategy=0)
    except pyhf.exceptions.FailedMinimization as error:
        raise FitError("MINUIT found no valid minimum") from error
    errors = result.uncertainty
    if not np.isfinite(errors).all() or abs(result.bestfit[poi] - best[poi]) > 0.1 * errors[poi]:
        raise FitError(f"MINUIT finds mu = {result.bestfit[poi]:.4g}, not {best[poi]:.4g}")

    impacts = _impacts(fit, cabinetry.model_utils.prefit_uncertainties(model), errors)
    ends = (best[poi] + 2.2 * errors[poi] * np.array([-1, 1])).clip(
        likelihood.lower[poi], likelihood.upper[poi]
    )
    values = np.linspace(*ends, 21)
    scanned = profile(likelihood, fit.best, poi, values)
    return Diagnostics(
        workspace=fit.workspace,
        parameters=[
            Parameter(name=name, value=best[i], error=errors[i], impacts=impacts.get(i))
            for i, name in enumerate(likelihood.names)
        ],
        correlations=result.corr_mat.tolist(),
        scan_mu=values.tolist(),
        scan_deviance=(scanned.deviance - fit.best.deviance).tolist(),
    )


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
