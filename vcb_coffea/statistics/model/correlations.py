"""Correlated simulation errors as terms that a pyhf workspace can hold."""

from collections.abc import Iterator

import numpy as np

from vcb_coffea.histograms.layout import Array

#: How far the variance of the measured factor may be from its exact value.
TOLERANCE = 0.01
#: The time of `cabinetry ranking` grows as the fourth power of the number of parameters.
MOST_COMPONENTS = 3
#: MINUIT's errors are sound for bins that are known no better than this many events would be.
_MOST_EVENTS = (2e4, 2e5, np.inf)

Terms = tuple[Array, Array]
"""Each bin's independent variance, and shifts × bins."""


def _estimator(covariance: Array, slopes: Array) -> Array:
    """The weights of the bins in the best estimate of the first of the free factors."""
    solved = np.linalg.solve(covariance, slopes.T)
    fisher = slopes @ solved
    scale = np.sqrt(np.diag(fisher).clip(min=1e-300))
    inverse = np.linalg.pinv(fisher / np.outer(scale, scale)) / np.outer(scale, scale)
    return np.asarray(solved @ inverse[0])


def _matrix(terms: Terms) -> Array:
    independent, shifts = terms
    return np.asarray(shifts.T @ shifts + np.diag(independent))


def _principal(covariance: Array, least: Array) -> Iterator[Terms]:
    """With no principal component, then one, and so on. No bin keeps less than `least`."""
    sigma = np.sqrt(np.diag(covariance).clip(min=0))
    scale = np.where(sigma > 0, sigma, 1.0)
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    values, vectors = values[::-1].clip(min=0), vectors[:, ::-1]
    for kept in range(min(MOST_COMPONENTS + 1, len(sigma))):
        heights = np.sqrt((values[:kept] - values[kept:].mean()).clip(min=0))
        shifts = (vectors[:, :kept] * heights).T * sigma
        yield np.maximum(sigma**2 - (shifts**2).sum(axis=0), least), shifts


def _completed(terms: Terms, covariance: Array, best: Array, least: Array) -> Iterator[Terms]:
    """Ways to add one shift, so that the terms and the covariance act alike on the weights `best`.

    Those then stay the best weights, with the same variance. A shift can only add variance, so the
    bins that matter first give up some of their own: more in each way.
    """
    independent, shifts = terms
    importance = best**2 * independent
    importance = importance / max(importance.sum(), 1e-300)
    kept = [independent / (1 + cut * importance) for cut in (0, *2 ** np.arange(-2, 12, 0.5))]
    for own in np.maximum([*kept, 0 * independent], least):
        missing = (covariance - _matrix((own, shifts))) @ best
        variance = best @ missing
        # Past twice a bin's error, a shift is no longer linear.
        if variance > 0 and (missing**2 <= 4 * variance * np.diag(covariance)).all():
            yield own, np.vstack([shifts, missing / np.sqrt(variance)])


def _divergence(exact: Array, modelled: Array) -> float:
    """Kullback and Leibler's, between two Gaussians, but for a factor and a constant."""
    return float(np.trace(np.linalg.solve(modelled, exact)) + np.linalg.slogdet(modelled)[1])


def split_covariance(covariance: Array, other: Array, slopes: Array, total: Array) -> Terms:
    """Independent variances per bin, and a few shifts of all bins that supply the rest.

    With them, the fit's error on the measured factor is right to `TOLERANCE`, and so is the true
    spread of its estimate. Each shift, a row of the second array, becomes a nuisance parameter.
    Where the tolerance allows, a very large bin keeps more of its variance to itself.

    Args:
        covariance: Of the bins, from the simulation.
        other: The same from the data and the systematics.
        slopes: Free factors × bins, with the measured one first.
        total: The expected events in each bin.
    """
    exact = covariance + other
    best = _estimator(exact, slopes)

    def is_enough(terms: Terms) -> bool:
        modelled = _matrix(terms) + other
        ours = _estimator(modelled, slopes)
        variances = ours @ modelled @ ours, ours @ exact @ ours
        return np.allclose(variances, best @ exact @ best, rtol=TOLERANCE, atol=0)

    for most in _MOST_EVENTS:
        least = (total**2 / most - total).clip(0, np.diag(covariance).clip(min=0))
        plain = list(_principal(covariance, least))
        found = next(filter(is_enough, plain), None) or min(
            _completed(plain[-1], covariance, best, least),
            key=lambda terms: _divergence(exact, _matrix(terms) + other),
            default=None,
        )
        if found:
            break
    # There is none only if the simulation's error does not reach the measured factor at all.
    independent, shifts = found or plain[-1]
    # An eigenvector's sign is arbitrary, and would differ between machines.
    return independent, shifts * np.where(shifts.sum(axis=1) < 0, -1, 1)[:, None]
