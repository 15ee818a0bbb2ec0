"""Correlated simulation errors as terms that a pyhf workspace can hold."""

import numpy as np

from vcb_coffea.statistics.interpolation import Array

#: How far the variance of any weighted sum of bins may be from its true value.
TOLERANCE = 0.05


def split_covariance(covariance: Array, poisson: Array) -> tuple[Array, Array]:
    """Independent variances per bin, and the fewest shifts of all bins that supply the rest.

    The variances become `staterror`, and each shift, a row of the second array, a nuisance
    parameter. `poisson` is the data's variance, beside which a small remainder does not matter.
    """
    sigma = np.sqrt(np.diag(covariance).clip(min=0))
    scale = np.where(sigma > 0, sigma, 1.0)
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    values, vectors = values[::-1].clip(min=0), vectors[:, ::-1]
    whiten = np.linalg.inv(np.linalg.cholesky(covariance + np.diag(poisson)))
    for kept in range(len(sigma)):
        heights = np.sqrt((values[:kept] - values[kept:].mean()).clip(min=0))
        shifts = (vectors[:, :kept] * heights).T * sigma
        independent = (sigma**2 - (shifts**2).sum(axis=0)).clip(min=0)
        missing = covariance - shifts.T @ shifts - np.diag(independent)
        if np.abs(np.linalg.eigvalsh(whiten @ missing @ whiten.T)).max() < TOLERANCE:
            break
    # An eigenvector's sign is arbitrary, and would differ between machines.
    return independent, shifts * np.where(shifts.sum(axis=1) < 0, -1, 1)[:, None]
