"""The expected uncertainty of a workspace, and its parts.

On Asimov data the Hessian of -ln L is exactly the Fisher matrix, which needs only first
derivatives.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vcb_coffea.histograms.layout import FLAVOUR_TAG_PREFIX, Array
from vcb_coffea.statistics.inference.likelihood import Likelihood
from vcb_coffea.statistics.inference.minimise import Mask, covariance
from vcb_coffea.statistics.model.prediction import SIMULATION_PREFIX, Prediction

#: The components in the order in which they are frozen. What is left is statistical.
COMPONENTS = ("mc_stat", "other_syst", "flavour_tag", "d_bc")


def component_of(parameter: str) -> str:
    if parameter.startswith(SIMULATION_PREFIX):
        return "mc_stat"
    if parameter.startswith(FLAVOUR_TAG_PREFIX):
        return "flavour_tag"
    return "d_bc" if parameter.startswith("lambda_bc") else "other_syst"


@dataclass(frozen=True)
class Information:
    likelihood: Likelihood
    mu: float
    slopes: Array
    """Bins × parameters, relative to each bin's yield."""
    variances: dict[str, Array]
    """Of each bin by itself, also relative, from `stat` and from two of the components."""
    prior: Array

    @classmethod
    def at(cls, likelihood: Likelihood, point: Array, prediction: Prediction) -> Self:
        (expected,), (slopes,) = likelihood.expected(point[None])
        variances = {
            "stat": prediction.scale / expected,
            "mc_stat": prediction.simulation_variance,
            "other_syst": np.full(len(expected), prediction.model.floor**2),
        }
        relative = slopes / expected[:, None]
        return cls(likelihood, point[likelihood.poi], relative, variances, likelihood.prior)

    def _members(self, *components: str) -> Mask:
        members = np.array([component_of(name) in components for name in self.likelihood.names])
        members[self.likelihood.poi] = False
        return members

    def _variance(self, *frozen: str) -> Array:
        kept = [variance for name, variance in self.variances.items() if name not in frozen]
        return np.asarray(np.sum(kept, axis=0))

    def _covariance(self, *frozen: str) -> Array:
        fisher = self.slopes.T / self._variance(*frozen) @ self.slopes + np.diag(self.prior)
        return covariance(fisher, ~(self.likelihood.fixed | self._members(*frozen)))

    def error(self, *frozen: str) -> float:
        """The relative uncertainty on |Vcb|, with some components frozen."""
        poi = self.likelihood.poi
        return float(np.sqrt(self._covariance(*frozen)[poi, poi]) / (2 * self.mu))

    def from_data(self) -> float:
        """The scatter of the full fit's result if nothing but the data fluctuates."""
        weights = self.slopes @ self._covariance()[self.likelihood.poi] / self._variance()
        return float(np.sqrt(weights**2 @ self.variances["stat"]) / (2 * self.mu))

    def breakdown(self) -> dict[str, float]:
        errors = np.array([self.error(*COMPONENTS[:n]) for n in range(len(COMPONENTS) + 1)])
        parts = np.sqrt((-np.diff(errors**2)).clip(min=0)).tolist()
        return dict(zip(COMPONENTS, parts, strict=True)) | {
            "total": errors[0],
            "without_mc_stat": errors[1],
            "as_in_paper": errors[2],
            "stat": errors[-1],
            "from_data": self.from_data(),
        }

    def with_more_data(self, factor: float) -> Self:
        return replace(self, variances=self.variances | {"stat": self.variances["stat"] / factor})

    def with_scaled(self, scale: float, *components: str) -> Self:
        """The same fit with some components' uncertainties `scale` times as large."""
        variances = {n: v * scale**2 if n in components else v for n, v in self.variances.items()}
        prior = self.prior / np.where(self._members(*components), scale**2, 1)
        return replace(self, variances=variances, prior=prior)
