"""One fit at one luminosity: from its bins, through its workspace, to numbers or a reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import chdtrc

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.config.fit_file import PAPER_GROUPS
from vcb_coffea.histograms.layout import Array
from vcb_coffea.results.records import Kind, Precision, Status
from vcb_coffea.statistics.inference.information import Information, component_of
from vcb_coffea.statistics.inference.likelihood import Likelihood
from vcb_coffea.statistics.inference.minimise import (
    FitError,
    Mask,
    Minima,
    at_bounds,
    best_covariance,
    best_fit,
    interval,
    minimise,
)
from vcb_coffea.statistics.model.binned import Binned, region_slices
from vcb_coffea.statistics.model.model import Model
from vcb_coffea.statistics.model.prediction import Prediction
from vcb_coffea.statistics.model.workspace import build_workspace

#: Past this, the interval is as wide as the range of mu, and no number means anything.
MAX_MU_ERROR = 20


class NoResult(FitError):
    """Why a fit gives no number."""

    def __init__(self, status: Status, reason: str, workspace: str | None = None) -> None:
        super().__init__(reason)
        self.outcome: dict[str, Any] = {"status": status, "reason": reason, "workspace": workspace}


@dataclass(frozen=True)
class Fit:
    """A workspace that has enough simulated events, at its valid minimum."""

    kind: Kind
    workspace: str | None
    prediction: Prediction
    likelihood: Likelihood
    best: Minima

    @property
    def luminosity(self) -> float:
        return self.prediction.luminosity

    @property
    def values(self) -> dict[str, float]:
        return dict(zip(self.likelihood.names, self.best.points[0].tolist(), strict=True))

    @cached_property
    def information(self) -> Information:
        return Information.at(self.likelihood, self.best.points[0], self.prediction)

    def value(self, poi: float) -> float:
        return self.prediction.model.quantity.at(poi)

    def precision(self) -> Precision:
        model, point = self.prediction.model, self.best.points[0]
        groups = model.file.General.Groups
        if groups is None and model.measures_vcb:
            parts = self.information.breakdown()
            parts |= parts.pop("groups")
        else:
            groups = {"flavour_tag": PAPER_GROUPS["flavour_tag"]} if groups is None else groups
            parts = Information.at(self.likelihood, point, self.prediction, groups).breakdown()
        if model.measures_vcb:
            parts["as_in_paper"] = self.information.error("mc_stat", "other_syst")
        return Precision(workspace=self.workspace, **parts)

    def measurement(self) -> dict[str, Any]:
        """The fitted fields of a `Measurement`."""
        likelihood, model = self.likelihood, self.prediction.model
        mu, (low, high) = self.values[model.poi], interval(likelihood, self.best)
        # A lower end past a bound below zero is still known for a root, which stops at zero.
        stops = model.quantity.Power != 1 and likelihood.lower[likelihood.poi] <= 0
        fields = {
            "workspace": self.workspace,
            "value": self.value(mu),
            "value_low": (0.0 if stops else None) if low is None else self.value(low),
            "value_high": None if high is None else self.value(high),
            "mu": mu,
            "mu_low": low,
            "mu_high": high,
            "goodness_of_fit": goodness_of_fit(likelihood, self.best, likelihood.fixed),
            "at_bounds": list(compress(likelihood.names, at_bounds(likelihood, self.best))),
        }
        if model.measures_vcb:
            fields |= {f"vcb{end}": fields[f"value{end}"] for end in ("", "_low", "_high")}
            fields |= self._calibration()
        return fields

    def _calibration(self) -> dict[str, float | None]:
        likelihood = self.likelihood
        is_lambda = np.array([component_of(name) == "d_bc" for name in likelihood.names])
        if not is_lambda.any():
            return {}
        held = minimise(likelihood, likelihood.initial, likelihood.fixed | is_lambda)
        without = self.value(held.points[0, likelihood.poi]) if held.converged[0] else None
        return {"lambda_bc": self.values.get("lambda_bc"), "vcb_without_lambda": without}


def goodness_of_fit(likelihood: Likelihood, best: Minima, fixed: Mask) -> float | None:
    spare = np.isfinite(likelihood.data).sum() - np.sum(~fixed & (likelihood.prior == 0))
    return float(chdtrc(spare, max(best.deviance[0], 0))) if spare > 0 else None


def true_factors(model: Model, settings: FitSettings) -> dict[str, float]:
    """The free factors' values in Asimov data and toys."""
    values, inject = model.nominal, settings.inject
    for name in values:
        if name == model.poi:
            vcb = inject.vcb if model.measures_vcb else None
            values[name] *= ((vcb or settings.vcb_sm) / settings.vcb_sm) ** 2
        elif component_of(name) == "d_bc":
            values[name] = inject.lambda_bc
    values |= {name: value for name, value in inject.factors.items() if name in values}
    values[model.poi] *= model.in_simulation(model.poi)
    return values


def predict(
    model: Model, parts: Sequence[Binned], luminosity: float, settings: FitSettings
) -> Prediction:
    """With Asimov data at the injected values. Raises `NoResult`."""
    for part in parts:
        for region, bins in region_slices(part.bins).items():
            own = (one.expected(model.nominal) for one in part.templates if one.region == region)
            if not (sum(own, np.zeros(bins.stop - bins.start)) > 0).all():
                raise NoResult("too_thin", f"{region} has a bin with no positive expected yield")
    signal = (t.yields.sum() for part in parts for t in part.templates if t.is_signal(model.poi))
    if not sum(signal) > 0:
        raise NoResult("too_thin", "its regions have no simulated signal")
    prediction = Prediction.of(model, parts, luminosity, true_factors(model, settings))
    if (prediction.asimov <= 0).any():
        raise NoResult("too_thin", "negative weights make a bin's expected yield negative")
    return prediction


def run_fit(
    kind: Kind,
    prediction: Prediction,
    min_effective_events: float,
    observed: Array | None = None,
    out: Path | None = None,
    name: str = "",
) -> Fit:
    """Fit Asimov data unless `observed`, and keep the workspace in `out`. Raises `NoResult`."""
    data = prediction.asimov if observed is None else observed
    likelihood = Likelihood(build_workspace(prediction, data, out, name), prediction.model.nominal)
    path = f"workspaces/{name}.json" if out else None
    if reason := thinness(prediction.parts, min_effective_events):
        raise NoResult("too_thin", reason + _without_simulation(likelihood, prediction), path)
    try:
        best = best_fit(likelihood)
        # Data may end a fit at a bound and still give an interval. The expectation may not.
        if observed is None and (outside := at_bounds(likelihood, best)).any():
            raise FitError(f"{likelihood.names[outside.argmax()]} is at its bound")
        if best_covariance(likelihood, best)[likelihood.poi, likelihood.poi] > MAX_MU_ERROR**2:
            reason = f"the error on mu is above {MAX_MU_ERROR}"
            raise NoResult("no_sensitivity", reason + _without_simulation(likelihood, prediction))
    except FitError as error:
        status: Status = error.outcome["status"] if isinstance(error, NoResult) else "failed"
        raise NoResult(status, str(error), path) from error
    return Fit(kind, path, prediction, likelihood, best)


def _without_simulation(likelihood: Likelihood, prediction: Prediction) -> str:
    """What a larger sample would give, in words that follow a reason."""
    try:
        parts = Information.at(likelihood, likelihood.initial, prediction).breakdown()
    except FitError:
        return ""
    rest, needed = parts["without_mc_stat"], (parts["mc_stat"] / parts["without_mc_stat"]) ** 2
    if needed < 1:
        return ""
    return (
        f". Simulation statistics limit it: without them these bins give {rest:.2g} on "
        f"{prediction.model.quantity.Name}, and it takes {needed:.2g} times the simulated events "
        "for them to be no larger than that"
    )


def thinness(parts: Sequence[Binned], minimum: float) -> str | None:
    counted = [("the signal", max(part.signal_events for part in parts))]
    for part in parts:
        for one, events in zip(part.bins, part.background_events, strict=True):
            counted.append((f"the background in {one.region}", events))
    what, events = min(counted, key=lambda pair: pair[1])
    if events > 0 and events >= minimum * (1 - 1e-9):
        return None
    needed = f"{minimum:g} are needed" if minimum else "some are needed"
    return f"{what} has {events:.3g} effective simulated events; {needed}"
