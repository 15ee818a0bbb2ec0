"""The expected uncertainty of a workspace, and its parts.

On Asimov data the Hessian of -ln L is exactly the Fisher matrix, which needs only first
derivatives.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np

from vcb_coffea.config.fit_file import PAPER_GROUPS
from vcb_coffea.histograms.layout import Array
from vcb_coffea.statistics.inference.likelihood import Likelihood
from vcb_coffea.statistics.inference.minimise import Mask, covariance
from vcb_coffea.statistics.model.prediction import SIMULATION_PREFIX, Prediction

Groups = Mapping[str, Sequence[str]]
"""Patterns of parameters' names, by the name of their group."""


def component_of(parameter: str, groups: Groups = PAPER_GROUPS) -> str:
    if parameter.startswith(SIMULATION_PREFIX):
        return "mc_stat"
    for name, patterns in groups.items():
        if any(fnmatchcase(parameter, pattern) for pattern in patterns):
            return name
    return "other_syst"


@dataclass(frozen=True)
class Information:
    likelihood: Likelihood
    unit: float
    """The change of the POI that changes the measured quantity by all of itself, to first order."""
    slopes: Array
    """Bins × parameters, relative to each bin's yield."""
    variances: dict[str, Array]
    """Of each bin by itself, also relative, from `stat` and from two of the components."""
    prior: Array
    groups: Groups

    @classmethod
    def at(
        cls,
        likelihood: Likelihood,
        point: Array,
        prediction: Prediction,
        groups: Groups = PAPER_GROUPS,
    ) -> Self:
        model, ((expected,), (slopes,)) = prediction.model, likelihood.expected(point[None])
        variances = {
            "stat": prediction.scale / expected,
            "mc_stat": prediction.simulation_variance,
            component_of(model.floor_name, groups): np.full(len(expected), model.floor**2),
        }
        unit, relative = model.quantity.Power * point[likelihood.poi], slopes / expected[:, None]
        return cls(likelihood, unit, relative, variances, likelihood.prior, groups)

    def _members(self, *components: str) -> Mask:
        own = [component_of(name, self.groups) for name in self.likelihood.names]
        members = np.isin(own, components)
        members[self.likelihood.poi] = False
        return members

    def _variance(self, *frozen: str) -> Array:
        kept = [variance for name, variance in self.variances.items() if name not in frozen]
        return np.asarray(np.sum(kept, axis=0))

    def _covariance(self, *frozen: str) -> Array:
        fisher = self.slopes.T / self._variance(*frozen) @ self.slopes + np.diag(self.prior)
        return covariance(fisher, ~(self.likelihood.fixed | self._members(*frozen)))

    def error(self, *frozen: str) -> float:
        """The relative uncertainty on the measured quantity, with some components frozen."""
        poi = self.likelihood.poi
        return float(np.sqrt(self._covariance(*frozen)[poi, poi]) / self.unit)

    def from_data(self) -> float:
        """The scatter of the full fit's result if nothing but the data fluctuates."""
        weights = self.slopes @ self._covariance()[self.likelihood.poi] / self._variance()
        return float(np.sqrt(weights**2 @ self.variances["stat"]) / self.unit)

    def breakdown(self) -> dict[str, Any]:
        """Each component is frozen in turn, and what is left is statistical."""
        order = "mc_stat", "other_syst", *self.groups
        errors = np.array([self.error(*order[:frozen]) for frozen in range(len(order) + 1)])
        simulation, others, *parts = np.sqrt((-np.diff(errors**2)).clip(min=0)).tolist()
        return {
            "total": errors[0],
            "without_mc_stat": errors[1],
            "stat": errors[-1],
            "from_data": self.from_data(),
            "mc_stat": simulation,
            "other_syst": others,
            "groups": dict(zip(self.groups, parts, strict=True)),
        }

    def with_more_data(self, factor: float) -> Self:
        return replace(self, variances=self.variances | {"stat": self.variances["stat"] / factor})

    def with_scaled(self, scale: float, *components: str) -> Self:
        """The same fit with some components' uncertainties `scale` times as large."""
        variances = {n: v * scale**2 if n in components else v for n, v in self.variances.items()}
        prior = self.prior / np.where(self._members(*components), scale**2, 1)
        return replace(self, variances=variances, prior=prior)
