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

    def vcb(self, mu: float) -> float:
        return self.prediction.model.vcb_sm * float(np.sqrt(max(mu, 0.0)))

    def precision(self) -> Precision:
        parts: dict[str, Any] = self.information.breakdown()
        return Precision(workspace=self.workspace, **parts)

    def measurement(self) -> dict[str, Any]:
        """The fitted fields of a `Measurement`."""
        likelihood, mu = self.likelihood, self.values[self.prediction.model.poi]
        low, high = interval(likelihood, self.best)
        is_lambda = np.array([component_of(name) == "d_bc" for name in likelihood.names])
        held = minimise(likelihood, likelihood.initial, likelihood.fixed | is_lambda)
        has_held = is_lambda.any() and held.converged[0]
        # A lower end past a bound below zero is still known for |Vcb|, which stops at zero.
        floor = 0.0 if likelihood.lower[likelihood.poi] <= 0 else None
        return {
            "workspace": self.workspace,
            "vcb": self.vcb(mu),
            "vcb_low": floor if low is None else self.vcb(low),
            "vcb_high": None if high is None else self.vcb(high),
            "mu": mu,
            "mu_low": low,
            "mu_high": high,
            "lambda_bc": self.values.get("lambda_bc"),
            "vcb_without_lambda": self.vcb(held.points[0, likelihood.poi]) if has_held else None,
            "goodness_of_fit": goodness_of_fit(likelihood, self.best, likelihood.fixed),
            "at_bounds": list(compress(likelihood.names, at_bounds(likelihood, self.best))),
        }


def goodness_of_fit(likelihood: Likelihood, best: Minima, fixed: Mask) -> float | None:
    spare = np.isfinite(likelihood.data).sum() - np.sum(~fixed & (likelihood.prior == 0))
    return float(chdtrc(spare, max(best.deviance[0], 0))) if spare > 0 else None


def injected_mu(settings: FitSettings) -> float:
    return ((settings.inject.vcb or settings.vcb_sm) / settings.vcb_sm) ** 2


def predict(
    model: Model, parts: Sequence[Binned], luminosity: float, settings: FitSettings
) -> Prediction:
    """With Asimov data at the injected values. Raises `NoResult`."""
    injected = model.nominal
    for part in parts:
        for region, bins in region_slices(part.bins).items():
            own = (one.expected(injected) for one in part.templates if one.region == region)
            if not (sum(own, np.zeros(bins.stop - bins.start)) > 0).all():
                raise NoResult("too_thin", f"{region} has a bin with no positive expected yield")
    signal = (t.yields.sum() for part in parts for t in part.templates if t.is_signal(model.poi))
    if not sum(signal) > 0:
        raise NoResult("too_thin", "its regions have no simulated signal")
    for name in injected:
        if name == model.poi:
            injected[name] *= injected_mu(settings) * model.in_simulation(name)
        elif component_of(name) == "d_bc":
            injected[name] = settings.inject.lambda_bc
    prediction = Prediction.of(model, parts, luminosity, injected)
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
        f". Simulation statistics limit it: without them these bins give {rest:.2g} on |Vcb|, and "
        f"it takes {needed:.2g} times the simulated events for them to be no larger than that"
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
