"""Pseudo-experiments, which test the formulas behind intervals and limits."""

from collections.abc import Iterator

import numpy as np

from vcb_coffea.config.fit import Toys
from vcb_coffea.histograms.layout import Array
from vcb_coffea.results.records import ToyStudy
from vcb_coffea.statistics.inference.fit import Fit
from vcb_coffea.statistics.inference.likelihood import Likelihood
from vcb_coffea.statistics.inference.limits import LEVEL, Limits, q_tilde
from vcb_coffea.statistics.inference.minimise import FitError, Mask, Minima, fit_at, minimise
from vcb_coffea.statistics.model.prediction import Prediction

BATCH = 250
"""Fits that are made together."""


def _pseudo_data(
    prediction: Prediction, likelihood: Likelihood, point: Array, settings: Toys, stream: int = 0
) -> Iterator[tuple[Array, Array]]:
    """Batches of counts, which also move by each bin's own error, and auxiliary measurements."""
    random, scale = np.random.default_rng(settings.seed + stream), prediction.scale
    widths = np.where(likelihood.prior > 0, likelihood.prior, np.inf) ** -0.5
    expected = likelihood.expected(point[None])[0][0] / scale
    for done in range(0, settings.count, BATCH):
        size = min(BATCH, settings.count - done)
        rates = np.broadcast_to(expected, (size, len(expected)))
        if (variance := prediction.own_variance).any():
            variance = np.maximum(variance, 1e-20)
            rates = rates * random.gamma(1 / variance, variance, rates.shape)
        yield random.poisson(rates) * scale, random.normal(point, widths, (size, len(widths)))


def _held_and_free(
    likelihood: Likelihood, strength: float, point: Array, data: Array, centres: Array
) -> tuple[Minima, Minima, Mask]:
    held = fit_at(likelihood, strength, np.tile(point, (len(data), 1)), data, centres)
    free = minimise(likelihood, held.points, None, data, centres)
    return held, free, held.converged & free.converged


def cls_from_toys(
    prediction: Prediction, limits: Limits, strength: float, settings: Toys
) -> tuple[float, float]:
    """CLs at this strength of the signal, for the background's median outcome, and its error."""
    likelihood, statistics = limits.likelihood, []
    for stream, true_strength in enumerate((0.0, strength)):
        point, found = limits.background.points[0].copy(), []
        point[likelihood.poi] = true_strength
        for batch in _pseudo_data(prediction, likelihood, point, settings, stream):
            held, free, valid = _held_and_free(likelihood, strength, point, *batch)
            found.append(q_tilde(likelihood, strength, held, free)[valid])
        statistics.append(np.concatenate(found))
    background, signal = statistics
    if min(len(background), len(signal)) < 0.99 * settings.count:
        raise FitError("more than 1% of their fits failed")
    median = np.median(background)
    passed = int(np.count_nonzero(signal >= median))
    cls = passed / len(signal) / np.mean(background >= median)
    # The median's own error, 1.25σ/√N, moves CLs by 2.3 times as much of itself.
    return float(cls), float(max(cls, LEVEL) * np.sqrt(1 / max(passed, 1) + 8.6 / len(background)))


def run_toys(name: str, fit: Fit, true_mu: float, settings: Toys) -> ToyStudy:
    """The bias of the POI and the coverage of its interval, about the fit of Asimov data."""
    likelihood, point, fitted, rises = fit.likelihood, fit.best.points[0], [], []
    for batch in _pseudo_data(fit.prediction, likelihood, point, settings):
        held, free, valid = _held_and_free(likelihood, true_mu, point, *batch)
        fitted.append(free.points[valid, likelihood.poi])
        rises.append((held.deviance - free.deviance)[valid])

    mu, rise = np.concatenate(fitted), np.concatenate(rises).clip(min=0)
    if not len(mu):
        raise FitError("no pseudo-experiment converged")
    # The interval holds the truth exactly when -2 ln L has risen by at most 1 there.
    coverage = float(np.mean(rise <= 1))
    pulls = np.sign(mu - true_mu) * np.sqrt(rise)
    counts, edges = np.histogram(pulls.clip(-4, 4), bins=16, range=(-4, 4))
    return ToyStudy(
        fit=name,
        kind=fit.kind,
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
