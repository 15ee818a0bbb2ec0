"""One fit at one luminosity: from regions, through its workspace, to numbers or a reason."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.statistics.configuration import Configuration
from vcb_coffea.statistics.information import Information, component_of
from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.likelihood import Likelihood
from vcb_coffea.statistics.minimise import (
    FitError,
    Minima,
    best_covariance,
    best_fit,
    interval,
    minimise,
)
from vcb_coffea.statistics.records import Precision, Status
from vcb_coffea.statistics.regions import Regions, effective_events
from vcb_coffea.statistics.templates import Template, make_templates
from vcb_coffea.statistics.workspace import WorkspaceWriter, used_by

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

    workspace: str
    luminosity: float
    vcb_sm: float
    templates: list[Template]
    likelihood: Likelihood
    best: Minima

    @cached_property
    def information(self) -> Information:
        return Information.at(self.likelihood, self.best.points[0])

    def vcb(self, mu: float) -> float:
        return self.vcb_sm * float(np.sqrt(max(mu, 0.0)))

    def precision(self) -> Precision:
        parts: dict[str, Any] = self.information.breakdown()
        rest = self.information.error("mc_stat")
        return Precision(workspace=self.workspace, without_mc_stat=rest, **parts)

    def measurement(self) -> dict[str, Any]:
        """The fitted fields of a `Measurement`."""
        likelihood = self.likelihood
        values = dict(zip(likelihood.names, self.best.points[0], strict=True))
        low, high = interval(likelihood, self.best)
        is_lambda = np.array([component_of(name) == "d_bc" for name in likelihood.names])
        held = minimise(likelihood, likelihood.initial, likelihood.fixed | is_lambda)
        has_held = is_lambda.any() and held.converged[0]
        spare = len(likelihood.data) - np.sum(~likelihood.fixed & (likelihood.prior == 0))
        # A lower end past a bound below zero is still known for |Vcb|, which stops at zero.
        floor = 0.0 if likelihood.lower[likelihood.poi] <= 0 else None
        return {
            "workspace": self.workspace,
            "vcb": self.vcb(values["mu"]),
            "vcb_low": floor if low is None else self.vcb(low),
            "vcb_high": None if high is None else self.vcb(high),
            "mu": values["mu"],
            "mu_low": low,
            "mu_high": high,
            "lambda_bc": values.get("lambda_bc"),
            "vcb_without_lambda": self.vcb(held.points[0, likelihood.poi]) if has_held else None,
            "goodness_of_fit": chdtrc(spare, max(self.best.deviance[0], 0)) if spare > 0 else None,
        }


def injected_mu(settings: FitSettings) -> float:
    return ((settings.inject.vcb or settings.vcb_sm) / settings.vcb_sm) ** 2


def asimov_data(templates: list[Template], mu: float, lambda_bc: float) -> dict[str, Array]:
    data: dict[str, Array] = {}
    for template in templates:
        data[template.region] = data.get(template.region, 0) + template.expected(mu, lambda_bc)
    return data


def run_fit(
    name: str,
    configuration: Configuration,
    channels: Sequence[Regions],
    luminosity: float,
    settings: FitSettings,
    writer: WorkspaceWriter,
    observed: Mapping[str, Array] | None = None,
) -> Fit:
    """Write the workspace and fit it, to Asimov data unless `observed`. Raises `NoResult`."""
    for regions in channels:
        _require_events(regions)
    made = (make_templates(regions, luminosity, settings.vcb_sm) for regions in channels)
    templates = used_by(configuration, [template for some in made for template in some])
    data = asimov_data(templates, injected_mu(settings), settings.inject.lambda_bc)
    if observed is not None:
        data = {region: observed[region] for region in data}
    if any((counts < 0).any() for counts in data.values()):
        raise NoResult("too_thin", "negative weights make a bin's expected yield negative")

    path = None
    try:
        workspace = writer.write(name, configuration, templates, data)
        path = writer.path(name)
        for regions in channels:
            if reason := _thinness(regions, settings.min_effective_events):
                raise NoResult("too_thin", reason, path)
        likelihood = Likelihood(workspace)
        best = best_fit(likelihood)
        _require_inside_bounds(likelihood, best.points[0])
        if best_covariance(likelihood, best)[likelihood.poi, likelihood.poi] > MAX_MU_ERROR**2:
            raise NoResult("no_sensitivity", f"the error on mu is above {MAX_MU_ERROR}", path)
    except NoResult:
        raise
    except FitError as error:
        raise NoResult("failed", str(error), path) from error
    return Fit(path, luminosity, settings.vcb_sm, templates, likelihood, best)


def _require_events(regions: Regions) -> None:
    for one, total in zip(regions.bins, regions.nominal.sum(axis=0), strict=True):
        if not total > 0:
            raise NoResult("too_thin", f"{one.region} has a bin with no positive expected yield")
    if not regions.nominal[0].sum() > 0:
        raise NoResult("too_thin", f"the {regions.channel} regions have no simulated signal")


def _thinness(regions: Regions, minimum: float) -> str | None:
    signal = effective_events(regions.nominal[0].sum(), regions.signal_variance)
    counted = [(f"the {regions.channel} signal", float(signal))]
    for one, events in zip(regions.bins, regions.background_events, strict=True):
        counted.append((f"the background in {one.region}", events))
    what, events = min(counted, key=lambda pair: pair[1])
    if events > 0 and events >= minimum * (1 - 1e-9):
        return None
    needed = f"{minimum:g} are needed" if minimum else "some are needed"
    return f"{what} has {events:.3g} effective simulated events; {needed}"


def _require_inside_bounds(likelihood: Likelihood, point: Array) -> None:
    outside = ~likelihood.fixed & ((point <= likelihood.lower) | (point >= likelihood.upper))
    if outside.any():
        raise FitError(f"{likelihood.names[outside.argmax()]} is at its bound")
