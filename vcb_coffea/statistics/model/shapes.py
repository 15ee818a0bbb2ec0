"""The best estimate of an effect that was measured with noise in some bins.

Its mean is always kept. The rest is a mixture of "no shape" and of shapes of several kinds and
sizes, each weighted by how well it explains the bins.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from vcb_coffea.histograms.layout import Array

#: The odds against any shape before the bins are seen. Higher odds let less noise through.
_ODDS_OF_NO_SHAPE = 3.0
#: The sizes that a shape may have, as the variance of its best measured feature over the noise's.
_SIZES = np.geomspace(3, 3e9, 28)
_SIZE_PRIOR = np.log(softmax(-0.3 * np.log(_SIZES)))
#: How often each sample of the noise counts. With fewer, a large effect could pass for noise.
_TRUST = 2


def kinds_of_shape(region: Array, position: Array, log_purity: Array) -> Array:
    """Kind × bin × bin: how a real effect may be correlated between bins."""

    def smooth_along(values: Array) -> Array:
        values = (values - values.mean()) / max(np.ptp(values), 1e-9)
        bends = np.exp(-0.5 * (np.subtract.outer(values, values) / 0.3) ** 2)
        return np.asarray(4 * np.outer(values, values) + 0.25 * bends)

    by_region = np.equal.outer(region, region).astype(float)
    along_axis, along_purity = smooth_along(position), smooth_along(log_purity)
    within_region = by_region * np.exp(-2 * np.abs(np.subtract.outer(position, position)))
    rough = within_region + 0.1 * np.eye(len(region))
    trends = by_region, along_axis, along_purity, by_region + along_axis + along_purity
    mixed = [trend + share * (rough + trends[-1]) for trend in trends for share in (0, 0.03)]
    return np.array([*mixed, rough + trends[-1], np.eye(len(region))])


def smoothed(effects: Array, noise: Array, kernels: Array, residuals: Array, quiet: int) -> Array:
    """The best estimates of some effects, each of which is a row of bins.

    Args:
        effects: As measured.
        noise: Their covariance, but for a factor.
        kernels: The kinds of shape that they may have.
        residuals: For each effect, independent samples of that factor's square root.
        quiet: How many combinations of bins may have far less noise than `noise` allows them.
    """
    root = np.linalg.cholesky(noise)
    whitening = solve_triangular(root, np.eye(len(root)), lower=True)
    constant = whitening.sum(axis=1) / np.linalg.norm(whitening.sum(axis=1))
    to_shape = whitening - np.outer(constant, constant @ whitening)
    strengths, features = np.linalg.eigh(to_shape @ kernels @ to_shape.T)
    strengths = strengths.clip(min=0) / strengths[:, -1:].clip(min=1e-300)
    # Kind × size × feature: the share of each feature that would be noise.
    noise_shares = 1 / (1 + _SIZES[:, None] * strengths[:, None])
    penalties = np.log(noise_shares).sum(axis=2) / 2 + _SIZE_PRIOR - np.log(len(kernels))

    found = []
    for effect, samples in zip(effects, residuals, strict=True):
        shape, scatter = to_shape @ effect, max(_TRUST * samples @ samples, 1e-300)
        measured, power = shape @ features, (_TRUST * len(samples) + len(effect) - quiet - 1) / 2
        unexplained = np.einsum("ksf,kf->ks", noise_shares, measured**2)
        # With the noise's factor integrated out, these are Student's distributions.
        with_shape = penalties - power * np.log(scatter + unexplained)
        without = np.log(_ODDS_OF_NO_SHAPE) - power * np.log(scatter + shape @ shape)
        chances = softmax(np.append(with_shape, without))
        shares = np.einsum("ks,ksf->kf", chances[:-1].reshape(with_shape.shape), noise_shares)
        removed = chances[-1] * shape + np.einsum("kbf,kf->b", features, shares * measured)
        found.append(effect - root @ removed)
    return np.array(found)
