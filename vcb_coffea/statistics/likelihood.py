"""A workspace's likelihood with analytic derivatives, for many parameter points at once.

It equals pyhf's, which the tests check. Toys, rankings and intervals need thousands of fits,
for which MINUIT on pyhf's numerical derivatives takes minutes.
"""

from typing import Any

import numpy as np
import pyhf
from scipy.special import xlogy

from vcb_coffea.statistics.interpolation import Array, NormInterpolation, ShapeInterpolation

Workspace = dict[str, Any]


class Likelihood:
    """Parameters and bins are in the order of `model`, the workspace's pyhf model."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        parsed = pyhf.Workspace(workspace, validate=False)
        self.model = parsed.model(validate=False)
        config = self.model.config
        self.names: list[str] = list(config.par_names)
        self.poi: int = config.poi_index
        self.initial = np.array(config.suggested_init(), dtype=float)
        self.fixed = np.array(config.suggested_fixed(), dtype=bool)
        self.lower, self.upper = np.array(config.suggested_bounds(), dtype=float).T
        self.data = np.array(parsed.data(self.model, include_auxdata=False), dtype=float)

        #: Each constraint's 1/sigma² and centre. Free factors have none, so 0.
        self.prior = np.zeros(len(self.names))
        self.centres = np.zeros(len(self.names))
        for name in config.auxdata_order:
            constraint = config.param_set(name)
            self.prior[config.par_slice(name)] = np.power(constraint.width(), -2.0)
            self.centres[config.par_slice(name)] = constraint.auxdata
        self._compile(workspace["channels"])

    def _compile(self, channels: list[dict[str, Any]]) -> None:
        """Lay out one row for each bin of each sample."""
        config, size = self.model.config, len(self.names)
        rows = [
            (config.channel_slices[channel["name"]].start + index, index, sample)
            for channel in channels
            for sample in channel["samples"]
            for index in range(len(sample["data"]))
        ]
        self._nominal = np.array([sample["data"][index] for _, index, sample in rows], dtype=float)
        self._to_bins = np.eye(len(self.data))[:, [position for position, _, _ in rows]]
        norm, shift = np.ones((2, len(rows), size)), np.zeros((2, len(rows), size))
        factors: list[list[int]] = [[] for _ in rows]
        for row, (_, index, sample) in enumerate(rows):
            for modifier in sample["modifiers"]:
                first, data = config.par_slice(modifier["name"]).start, modifier["data"]
                match modifier["type"]:
                    case "normfactor":
                        factors[row].append(first)
                    case "staterror":
                        factors[row].append(first + index)
                    case "normsys":
                        norm[:, row, first] = data["hi"], data["lo"]
                    case "histosys":
                        ends = np.array([data["hi_data"][index], data["lo_data"][index]])
                        shift[:, row, first] = ends - self._nominal[row]
                    case other:
                        raise NotImplementedError(f"cabinetry writes no {other} modifiers")
        # Rows with fewer factors point past the parameters, at a constant 1.
        width = max(map(len, factors))
        self._factors = np.array([row + [size] * (width - len(row)) for row in factors], dtype=int)
        self._alphas = np.flatnonzero((norm != 1).any(axis=(0, 1)) | shift.any(axis=(0, 1)))
        self._norm = NormInterpolation(*norm[:, :, self._alphas])
        self._shape = ShapeInterpolation(*shift[:, :, self._alphas])

    def expected(self, points: Array) -> tuple[Array, Array]:
        """Expected yields, (points, bins), and their derivatives, (points, bins, parameters)."""
        alpha = points[:, self._alphas]
        norms, log_slopes = self._norm(alpha)
        shift, shift_slopes = self._shape(alpha)
        factors = np.pad(points, ((0, 0), (0, 1)), constant_values=1)[:, self._factors]
        norm, factor = norms.prod(axis=2), factors.prod(axis=2)
        scaled = (self._nominal + shift) * norm

        slopes = np.zeros((*scaled.shape, len(self.names) + 1))
        slopes[:, :, self._alphas] = factor[..., None] * (
            scaled[..., None] * log_slopes + norm[..., None] * shift_slopes
        )
        rows = np.arange(len(self._nominal))
        for slot, parameters in enumerate(self._factors.T):
            slopes[:, rows, parameters] += scaled * np.delete(factors, slot, axis=2).prod(axis=2)
        return (scaled * factor) @ self._to_bins.T, self._to_bins @ slopes[:, :, :-1]

    def evaluate(self, points: Array, data: Array, centres: Array) -> tuple[Array, Array, Array]:
        """-2 ln L above the saturated model's, with the gradient and Fisher matrix of -ln L."""
        expected, slopes = self.expected(points)
        allowed = (expected > 0).all(axis=1)
        expected = np.where(expected > 0, expected, 1.0)
        offset = points - centres
        deviance = 2 * (expected - data + xlogy(data, data / expected)).sum(axis=1)
        deviance += (self.prior * offset**2).sum(axis=1)
        gradient = np.einsum("tb,tbp->tp", 1 - data / expected, slopes) + self.prior * offset
        fisher = slopes.transpose(0, 2, 1) @ (slopes / expected[..., None]) + np.diag(self.prior)
        return np.where(allowed, deviance, np.inf), gradient, fisher
