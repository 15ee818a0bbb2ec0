"""Pulls, correlations, ranking and likelihood scan of one workspace, as cabinetry defines them."""

import numpy as np

from vcb_coffea.histograms.layout import Array
from vcb_coffea.results.records import Diagnostics, Parameter
from vcb_coffea.statistics.inference.fit import Fit
from vcb_coffea.statistics.inference.minimise import best_covariance, minimise
from vcb_coffea.statistics.inference.toys import BATCH

Impacts = tuple[float, float, float, float]


def diagnose(fit: Fit) -> Diagnostics:
    """A parameter whose ranking fits fail is named, and a point of the scan that fails left out."""
    likelihood, best, poi = fit.likelihood, fit.best.points[0], fit.likelihood.poi
    covariance = best_covariance(likelihood, fit.best)
    errors = np.sqrt(np.diag(covariance))
    scale = np.where(errors > 0, errors, 1)
    impacts = _impacts(fit, covariance)

    reach = best[poi] + 2.2 * errors[poi] * np.array([-1, 1])
    low, high = reach.clip(likelihood.lower[poi], likelihood.upper[poi])
    start = np.repeat(fit.best.points, 21, axis=0)
    start[:, poi] = np.linspace(low, high, 21)
    scan = minimise(likelihood, start, likelihood.fixed | (np.arange(len(best)) == poi))
    return Diagnostics(
        workspace=str(fit.workspace),
        poi=likelihood.names[poi],
        parameters=[
            Parameter(name=name, value=best[i], error=errors[i], impacts=impacts.get(i))
            for i, name in enumerate(likelihood.names)
        ],
        unranked=[likelihood.names[i] for i, found in impacts.items() if found is None],
        correlations=(covariance / np.outer(scale, scale)).tolist(),
        errors_from="fisher",
        scan_mu=start[scan.converged, poi].tolist(),
        scan_deviance=(scan.deviance - fit.best.deviance)[scan.converged].tolist(),
    )


def _impacts(fit: Fit, covariance: Array) -> dict[int, Impacts | None]:
    """How far mu moves with each parameter held one sigma from its best value."""
    likelihood, best = fit.likelihood, fit.best.points[0]
    ranked = [i for i in np.flatnonzero(~likelihood.fixed).tolist() if i != likelihood.poi]
    prefit, postfit = np.sqrt(likelihood.prior), np.sqrt(np.diag(covariance))
    found: dict[int, Impacts | None] = {}
    for first in range(0, len(ranked), BATCH // 4):
        some = ranked[first : first + BATCH // 4]
        moved = np.repeat(np.eye(len(best), dtype=bool)[some], 4, axis=0)
        steps = np.stack([prefit, -prefit, postfit, -postfit], axis=1)[some].reshape(-1, 1)
        held = likelihood.fixed | moved
        # The covariance says where the others go, which leaves few steps unless that is too far.
        along = np.repeat(covariance[some] / postfit[some, None] ** 2, 4, axis=0)
        starts = [
            (best + way * steps).clip(likelihood.lower, likelihood.upper) for way in (along, moved)
        ]
        minima = minimise(likelihood, starts[0], held)
        if (failed := ~minima.converged).any():
            again = minimise(likelihood, starts[1][failed], held[failed])
            minima.points[failed], minima.converged[failed] = again.points, again.converged
        shifts = (minima.points[:, likelihood.poi] - best[likelihood.poi]).reshape(-1, 4).tolist()
        valid = map(all, minima.converged.reshape(-1, 4))
        found |= {
            i: tuple(row) if ok else None for i, row, ok in zip(some, shifts, valid, strict=True)
        }
    return found
