"""A workspace's likelihood with analytic derivatives, for many parameter points at once.

It equals pyhf's, which the tests check. Toys, rankings and intervals need thousands of fits,
for which MINUIT on pyhf's numerical derivatives takes hours.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import xlogy

from vcb_coffea.histograms.layout import Array
from vcb_coffea.statistics.inference.interpolation import NormInterpolation, even_part

#: pyhf's range for a constrained parameter.
MOST_SIGMAS = 5.0


class _Channel:
    """One region of the workspace, with only the parameters that act on it."""

    def __init__(self, samples: list[dict[str, Any]], names: list[str]) -> None:
        self.samples = [sample["name"] for sample in samples]
        self.nominal = np.array([sample["data"] for sample in samples], float)
        scaled = np.zeros((len(samples), len(names)), bool)
        norm, shift = np.ones((2, *scaled.shape)), np.zeros((2, *self.nominal.shape, len(names)))
        for row, sample in enumerate(samples):
            for modifier in sample["modifiers"]:
                column, data = names.index(modifier["name"]), modifier["data"]
                match modifier["type"]:
                    case "normfactor":
                        scaled[row, column] = True
                    case "normsys":
                        norm[:, row, column] = data["hi"], data["lo"]
                    case "histosys":
                        ends = np.array([data["hi_data"], data["lo_data"]])
                        shift[:, row, :, column] = ends - self.nominal[row]
                    case other:
                        raise NotImplementedError(f"our workspaces have no {other} modifiers")
        self.factors = np.flatnonzero(scaled.any(axis=0))
        self.alphas = np.flatnonzero((norm != 1).any(axis=(0, 1)) | shift.any(axis=(0, 1, 2)))
        self.scaled, (up, down) = scaled[:, self.factors], shift[..., self.alphas]
        self.norm = NormInterpolation(*norm[:, :, self.alphas])
        self.odd, self.even = (up - down) / 2, (up + down) / 2

    def expected(self, points: Array, slopes: Array) -> Array:
        """Points × samples × bins. Fills `slopes`, of their sum, as points × bins × parameters."""
        alpha = points[:, self.alphas]
        (norms, log_slopes), (even, even_slope) = self.norm(alpha), even_part(alpha)
        shaped = self.nominal + np.tensordot(alpha, self.odd, (1, 2))
        shaped += np.tensordot(even, self.even, (1, 2))
        factors = np.where(self.scaled, points[:, None, self.factors], 1.0)
        norm = norms.prod(axis=2)
        scale = norm * factors.prod(axis=2)
        yields = shaped * scale[..., None]
        slopes[:, :, self.alphas] = (
            yields.swapaxes(1, 2) @ log_slopes
            + np.tensordot(scale, self.odd, (1, 0))
            + np.tensordot(scale, self.even, (1, 0)) * even_slope[:, None]
        )
        for slot, parameter in enumerate(self.factors):
            others = norm * np.delete(factors, slot, axis=2).prod(axis=2) * self.scaled[:, slot]
            slopes[:, :, parameter] = np.einsum("ts,tsb->tb", others, shaped)
        return np.asarray(yields)


class Likelihood:
    """Bins are in the order of the workspace's channels. The free factors come first.

    Args:
        workspace: In pyhf's format.
        nominal: The free factors' values before a fit, in place of the workspace's start values.
    """

    def __init__(
        self, workspace: dict[str, Any], nominal: Mapping[str, float] | None = None
    ) -> None:
        config, channels = workspace["measurements"][0]["config"], workspace["channels"]
        modifiers = [m for channel in channels for s in channel["samples"] for m in s["modifiers"]]
        is_free = {modifier["name"]: modifier["type"] == "normfactor" for modifier in modifiers}
        self.names: list[str] = sorted(is_free, key=lambda name: (not is_free[name], name))
        self.poi = self.names.index(config["poi"])

        #: Each constraint's 1/sigma² and centre. Free factors have none, so 0.
        self.prior = np.array([not is_free[name] for name in self.names], float)
        self.centres = np.zeros(len(self.names))
        self.initial, self.fixed = 1 - self.prior, np.zeros(len(self.names), bool)
        self.lower, self.upper = np.outer([-MOST_SIGMAS, MOST_SIGMAS], np.ones(len(self.names)))
        for setting in config["parameters"]:
            at = self.names.index(setting["name"])
            self.initial[at], self.fixed[at] = setting["inits"][0], setting.get("fixed", False)
            if nominal and not self.fixed[at]:
                self.initial[at] = nominal.get(setting["name"], self.initial[at])
            if "bounds" in setting:
                self.lower[at], self.upper[at] = setting["bounds"][0]

        observed = {one["name"]: one["data"] for one in workspace["observations"]}
        self.data = np.concatenate([observed[channel["name"]] for channel in channels])
        ends = np.cumsum([len(observed[channel["name"]]) for channel in channels]).tolist()
        self._bins = list(map(slice, [0, *ends], ends))
        self._channels = {c["name"]: _Channel(c["samples"], self.names) for c in channels}

    def expected(self, points: Array) -> tuple[Array, Array]:
        """Expected yields, (points, bins), and their derivatives, (points, bins, parameters)."""
        slopes = np.zeros((len(points), len(self.data), len(self.names)))
        pairs = zip(self._channels.values(), self._bins, strict=True)
        totals = [channel.expected(points, slopes[:, bins]).sum(axis=1) for channel, bins in pairs]
        return np.hstack(totals), slopes

    def by_sample(self, point: Array, region: str) -> dict[str, Array]:
        channel = self._channels[region]
        unused = np.zeros((1, channel.nominal.shape[1], len(point)))
        return dict(zip(channel.samples, channel.expected(point[None], unused)[0], strict=True))

    def evaluate(self, points: Array, data: Array, centres: Array) -> tuple[Array, Array, Array]:
        """-2 ln L above the saturated model's, with the gradient of -ln L, and the yields' slopes
        in units of their errors.

        A bin whose data are NaN is left out.
        """
        expected, slopes = self.expected(points)
        allowed = (expected > 0).all(axis=1)
        expected = np.where(expected > 0, expected, 1.0)
        is_used = np.broadcast_to(~np.isnan(data), expected.shape)
        data, offset = np.where(is_used, data, expected), points - centres
        deviance = 2 * (expected - data + xlogy(data, data / expected)).sum(axis=1)
        deviance += (self.prior * offset**2).sum(axis=1)
        gradient = np.einsum("tb,tbp->tp", 1 - data / expected, slopes) + self.prior * offset
        slopes *= np.sqrt(is_used / expected)[..., None]
        return np.where(allowed, deviance, np.inf), gradient, slopes

    def fisher(self, point: Array) -> Array:
        """Of -ln L at one point, from the bins that have data."""
        (expected, before), (slopes, _) = self.expected(np.array([point, self.initial]))
        # A fit may empty a bin with no events, whose weight would then swamp all others.
        weights = ~np.isnan(self.data) / np.maximum(expected, 1e-4 * np.abs(before))
        return np.asarray(slopes.T * weights @ slopes + np.diag(self.prior))
