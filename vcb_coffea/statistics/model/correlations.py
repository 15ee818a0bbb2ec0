"""Correlated simulation errors as terms that a pyhf workspace can hold."""

from itertools import product

import numpy as np

from vcb_coffea.histograms.layout import Array

#: How far the variance of the measured factor may be from its exact value.
TOLERANCE = 0.01
#: MINUIT's errors are sound for bins that are known no better than this many events would be.
_MOST_EVENTS = (2e4, 2e5, np.inf)


def _estimator(covariance: Array, slopes: Array) -> Array:
    """The weights of the bins in the best estimate of the first of the free factors."""
    solved = np.linalg.solve(covariance, slopes.T)
    fisher = slopes @ solved
    scale = np.sqrt(np.diag(fisher).clip(min=1e-300))
    inverse = np.linalg.pinv(fisher / np.outer(scale, scale)) / np.outer(scale, scale)
    return np.asarray(solved @ inverse[0])


def split_covariance(
    covariance: Array, other: Array, slopes: Array, total: Array
) -> tuple[Array, Array]:
    """Independent variances per bin, and the fewest shifts of all bins that supply the rest.

    With them, the fit's error on the measured factor is right to `TOLERANCE`, and so is the true
    spread of its estimate. Each shift, a row of the second array, becomes a nuisance parameter.
    Where the tolerance allows, a very large bin keeps more of its variance to itself.

    Args:
        covariance: Of the bins, from the simulation.
        other: The same from the data and the systematics.
        slopes: Free factors × bins, with the measured one first.
        total: The expected events in each bin.
    """
    sigma = np.sqrt(np.diag(covariance).clip(min=0))
    scale = np.where(sigma > 0, sigma, 1.0)
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    values, vectors = values[::-1].clip(min=0), vectors[:, ::-1]
    exact = covariance + other
    best = _estimator(exact, slopes)
    for most, kept in product(_MOST_EVENTS, range(len(sigma))):
        heights = np.sqrt((values[:kept] - values[kept:].mean()).clip(min=0))
        shifts = (vectors[:, :kept] * heights).T * sigma
        least = (total**2 / most - total).clip(0, sigma**2)
        independent = np.maximum(sigma**2 - (shifts**2).sum(axis=0), least)
        modelled = shifts.T @ shifts + np.diag(independent) + other
        ours = _estimator(modelled, slopes)
        variances = ours @ modelled @ ours, ours @ exact @ ours
        if np.allclose(variances, best @ exact @ best, rtol=TOLERANCE, atol=0):
            break
    # An eigenvector's sign is arbitrary, and would differ between machines.
    return independent, shifts * np.where(shifts.sum(axis=1) < 0, -1, 1)[:, None]
