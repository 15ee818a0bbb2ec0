"""What a training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

from vcb_coffea.training import tracks

QUANTILES = (0.16, 0.84)
# Log-cosh turns from quadratic to linear at about a jet's resolution.
_RESOLUTION = 0.1


def regression_loss(predicted: Tensor, log_ratios: Tensor) -> Tensor:
    """Per example: log-cosh for the central value, and a pinball loss for each quantile."""
    residuals = (log_ratios.nan_to_num()[:, None] - predicted) / _RESOLUTION
    central = torch.logaddexp(residuals[:, 0], -residuals[:, 0]) - torch.tensor(2.0).log()
    levels = residuals.new_tensor(QUANTILES)
    pinball = torch.maximum(levels * residuals[:, 1:], (levels - 1) * residuals[:, 1:])
    return (central + pinball.sum(1)) * log_ratios.isfinite()


def divergence(logits: Tensor, reference: Tensor) -> Tensor:
    """Per example: the Kullback-Leibler divergence from a fixed reference prediction."""
    return functional.kl_div(
        logits.log_softmax(1), reference.detach().log_softmax(1), reduction="none", log_target=True
    ).sum(1)


def attack(features: Tensor, gradient: Tensor, mask: Tensor, epsilon: float) -> Tensor:
    """Shift the tracks' impact parameters along the gradient of the loss.

    The gradient is normalised for each jet rather than reduced to its sign, so that the tracks
    which matter most move most. Neutral particles and padding stay as they are.
    """
    values, errors = [tracks.D0, tracks.DZ], [tracks.D0_ERROR, tracks.DZ_ERROR]
    squashed = features[:, values].detach()
    is_track = features[:, tracks.CHARGE, None].detach().abs() * mask
    error = features[:, errors].detach() * is_track
    slope = (gradient[:, values] * (1 - squashed**2) * error).nan_to_num(0, 0, 0).double()
    mean_square = (slope**2).sum((1, 2), keepdim=True) / (2 * is_track.sum(2, keepdim=True) + 1e-9)
    direction = (slope / mean_square.sqrt().clamp(min=1e-30)).float()
    shift = torch.tanh(epsilon * error * direction)
    shifted = features.detach().clone()
    shifted[:, values] = (squashed + shift) / (1 + squashed * shift).clamp(min=1e-6)  # tanh(x + y)
    return shifted
