"""Track geometry, derived inside a network from the 17 published inputs.

A track from a vertex at transverse distance L in direction v has the impact vector L (a - v),
where a is its own direction. Directions and impact vectors have a φ and an η component here.
"""

from typing import NamedTuple

import torch
from torch import Tensor

JET_FEATURES = 17
LOG_PT, LOG_PT_FRACTION, DELTA_R, CHARGE = 0, 2, 4, 5
IDENTITY = slice(6, 11)
ELECTRON, MUON, D0, D0_ERROR, DZ, DZ_ERROR, DELTA_PHI = 9, 10, 11, 12, 13, 14, 16

SIGNIFICANCES = 4
# tanh keeps no usable digits of an impact parameter beyond about 5 mm.
_LARGEST_TANH = 0.9999
_SMALLEST_ERROR = 1e-3


def soft_log(x: Tensor) -> Tensor:
    """Linear near zero and logarithmic far from it, keeping the sign."""
    return torch.sign(x) * torch.log(1 + x.abs())


def millimetres(squashed: Tensor) -> Tensor:
    """An impact parameter from its input feature."""
    x = squashed.clamp(-_LARGEST_TANH, _LARGEST_TANH)
    return 0.5 * torch.log((1 + x) / (1 - x))


class Geometry(NamedTuple):
    """A value for each constituent, as (jets, constituents). Padding has zero pT."""

    pt: Tensor
    is_track: Tensor
    phi: Tensor
    eta: Tensor
    impact_phi: Tensor
    impact_eta: Tensor
    error_phi: Tensor
    error_eta: Tensor
    log_cosh_eta: Tensor
    """Of the whole jet, as (jets, 1)."""

    def signed_significance(self, axis_phi: Tensor, axis_eta: Tensor) -> tuple[Tensor, Tensor]:
        """The impact vector along and across the offset from an axis, over its error.

        The first is positive for tracks from a decay that lies on the axis.
        """
        u, v = self.phi - axis_phi, self.eta - axis_eta
        along = (self.impact_phi * u + self.impact_eta * v) / torch.sqrt(
            (self.error_phi * u) ** 2 + (self.error_eta * v) ** 2 + 1e-9
        )
        across = (self.impact_phi * v - self.impact_eta * u) / torch.sqrt(
            (self.error_phi * v) ** 2 + (self.error_eta * u) ** 2 + 1e-9
        )
        return along, across.abs()

    def significances(self) -> list[Tensor]:
        """Transverse, longitudinal, and the two signed ones about the jet's axis."""
        axis = torch.zeros_like(self.log_cosh_eta)
        plain = (self.impact_phi.abs() / self.error_phi, self.impact_eta.abs() / self.error_eta)
        return [soft_log(x) for x in (*plain, *self.signed_significance(axis, axis))]


def geometry(features: Tensor, vectors: Tensor, mask: Tensor) -> Geometry:
    real = mask[:, 0]
    pt = torch.sqrt(vectors[:, 0] ** 2 + vectors[:, 1] ** 2) * real
    pz = vectors[:, 2] * real
    # The input Δη is mirrored for half of the jets and dz is not, so take η from the vectors.
    sinh_eta = pz.sum(1, keepdim=True) / pt.sum(1, keepdim=True).clamp(min=1e-6)
    cosh_eta = torch.sqrt(1 + sinh_eta**2)
    is_track = features[:, CHARGE].abs() * real
    return Geometry(
        pt=pt,
        is_track=is_track,
        phi=features[:, DELTA_PHI] * real,
        eta=(pz / pt.clamp(min=1e-6) - sinh_eta) / cosh_eta * real,
        impact_phi=millimetres(features[:, D0]) * is_track,
        impact_eta=-millimetres(features[:, DZ]) / cosh_eta * is_track,
        error_phi=features[:, D0_ERROR].clamp(min=_SMALLEST_ERROR),
        error_eta=features[:, DZ_ERROR].clamp(min=_SMALLEST_ERROR) / cosh_eta,
        log_cosh_eta=torch.log(cosh_eta),
    )


def with_significances(features: Tensor, vectors: Tensor, mask: Tensor) -> Tensor:
    derived = geometry(features, vectors, mask).significances()
    return torch.cat([features, torch.stack(derived, dim=1)], dim=1)
