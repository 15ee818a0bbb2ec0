"""Pseudo-experiments for the bias of mu and the coverage of its interval."""

import numpy as np

from vcb_coffea.config.fit import Toys
from vcb_coffea.statistics.fit import Fit
from vcb_coffea.statistics.minimise import FitError, minimise
from vcb_coffea.statistics.records import ToyStudy

_BATCH = 250


def run_toys(name: str, fit: Fit, true_mu: float, settings: Toys) -> ToyStudy:
    """Fluctuate the Asimov counts and every auxiliary measurement, then fit."""
    likelihood, random = fit.likelihood, np.random.default_rng(settings.seed)
    widths = np.where(likelihood.prior > 0, likelihood.prior, np.inf) ** -0.5
    held = likelihood.fixed | (np.arange(len(widths)) == likelihood.poi)
    fitted, rises = [], []
    for done in range(0, settings.count, _BATCH):
        size = min(_BATCH, settings.count - done)
        data = random.poisson(likelihood.data, (size, len(likelihood.data))).astype(float)
        centres = random.normal(likelihood.centres, widths, (size, len(widths)))
        start = np.repeat(fit.best.points, size, axis=0)
        start[:, likelihood.poi] = true_mu
        at_truth = minimise(likelihood, start, held, data, centres)
        free = minimise(likelihood, at_truth.points, None, data, centres)
        valid = free.converged & at_truth.converged
        fitted.append(free.points[valid, likelihood.poi])
        rises.append((at_truth.deviance - free.deviance)[valid])

    mu, rise = np.concatenate(fitted), np.concatenate(rises).clip(min=0)
    if not len(mu):
        raise FitError("no pseudo-experiment converged")
    # The interval holds the truth exactly when -2 ln L has risen by at most 1 there.
    coverage = float(np.mean(rise <= 1))
    pulls = np.sign(mu - true_mu) * np.sqrt(rise)
    counts, edges = np.histogram(pulls.clip(-4, 4), bins=16, range=(-4, 4))
    return ToyStudy(
        fit=name,
        luminosity=fit.luminosity,
        toys=len(mu),
        failed=settings.count - len(mu),
        true_mu=true_mu,
        mean_mu=mu.mean(),
        mean_mu_error=mu.std() / np.sqrt(len(mu)),
        coverage=coverage,
        coverage_error=np.sqrt(coverage * (1 - coverage) / len(mu)),
        pull_edges=edges.tolist(),
        pull_counts=counts.tolist(),
    )
