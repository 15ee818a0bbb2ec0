"""The expected uncertainty of a workspace and its parts, from pyhf's own expected yields.

On Asimov data the Hessian of -ln L is exactly the Fisher matrix. Taking that from first
derivatives avoids MINUIT's Hessian, which is too small when a fit starts at its minimum.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.likelihood import Likelihood
from vcb_coffea.statistics.minimise import Mask, covariance
from vcb_coffea.statistics.regions import FLAVOUR_TAG, SIMULATION

#: The components in the order in which they are frozen. What is left is statistical.
COMPONENTS = ("mc_stat", "other_syst", "flavour_tag", "d_bc")


def component_of(parameter: str) -> str:
    if parameter.startswith(("staterror_", SIMULATION)):
        return "mc_stat"
    if parameter.startswith(FLAVOUR_TAG):
        return "flavour_tag"
    return "d_bc" if parameter.startswith("lambda_bc") else "other_syst"


@dataclass(frozen=True)
class Information:
    """The Fisher matrix, as the data's part and the constraints' part."""

    likelihood: Likelihood
    mu: float
    data: Array
    prior: Array

    @classmethod
    def at(cls, likelihood: Likelihood, point: Array) -> Self:
        expected = likelihood.model.expected_actualdata
        centre, step = expected(point), 1e-6
        shifted = np.array([expected(point + shift) for shift in step * np.eye(len(point))])
        slopes = (shifted - centre) / step
        return cls(likelihood, point[likelihood.poi], slopes / centre @ slopes.T, likelihood.prior)

    def _members(self, *components: str) -> Mask:
        members = np.array([component_of(name) in components for name in self.likelihood.names])
        members[self.likelihood.poi] = False
        return members

    def error(self, *frozen: str) -> float:
        """The relative uncertainty on |Vcb|, with some components frozen."""
        free = ~(self.likelihood.fixed | self._members(*frozen))
        poi = self.likelihood.poi
        variance = covariance(self.data + np.diag(self.prior), free)[poi, poi]
        return float(np.sqrt(variance) / (2 * self.mu))

    def breakdown(self) -> dict[str, float]:
        errors = np.array([self.error(*COMPONENTS[:n]) for n in range(len(COMPONENTS) + 1)])
        parts = np.sqrt((-np.diff(errors**2)).clip(min=0)).tolist()
        return {"total": errors[0], "stat": errors[-1], **dict(zip(COMPONENTS, parts, strict=True))}

    def with_more_data(self, factor: float) -> Self:
        return replace(self, data=self.data * factor)

    def with_scaled(self, scale: float, *components: str) -> Self:
        """The same fit with some components' constraints `scale` times as wide."""
        return replace(self, prior=self.prior / np.where(self._members(*components), scale**2, 1))
