"""The fits that have a General.Limit: limits on a new signal, at each point of a scan."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.cells import own_group
from vcb_coffea.histograms.layout import Array
from vcb_coffea.results.content import luminosity_key
from vcb_coffea.results.records import Distribution, Kind, Limit, Scan
from vcb_coffea.statistics.inference.fit import NoResult, goodness_of_fit, thinness
from vcb_coffea.statistics.inference.likelihood import Likelihood
from vcb_coffea.statistics.inference.limits import LEVEL, Limits
from vcb_coffea.statistics.inference.minimise import FitError, best_covariance, interval
from vcb_coffea.statistics.inference.toys import cls_from_toys
from vcb_coffea.statistics.model.binned import Binned
from vcb_coffea.statistics.model.prediction import Prediction
from vcb_coffea.statistics.model.workspace import build_workspace
from vcb_coffea.statistics.studies.distributions import plots_before_and_after
from vcb_coffea.statistics.studies.fitter import Fitter, outcome_of
from vcb_coffea.statistics.studies.points import delta_chi2, with_errors_at

_KIND: Kind = "measurement"
_BANDS = {"minus_2": -2, "minus_1": -1, "expected": 0, "plus_1": 1, "plus_2": 2}
_EVIDENCE = 3.0
"""From this local significance on, the points are compared."""


class Searches:
    """`has_data` says that there is a data sample, and that it is not blind."""

    def __init__(self, fitter: Fitter, has_data: bool) -> None:
        self._fitter, settings = fitter, fitter.settings
        self._check_settings()
        self._data_at = settings.observed.luminosity if settings.observed and has_data else None
        self._luminosities = sorted({*settings.luminosities, *filter(None, [self._data_at])})
        self.plots: list[Distribution] = []
        self.limits: dict[str, dict[str, Limit]] = {}
        self.scan: Scan | None = None
        for name, search in fitter.searches.items():
            self.scan = Scan(quantity=search.Quantity, axis=search.Axis)
            self.limits[name if search.Point is None else f"{search.Point:g}"] = {
                luminosity_key(at): self._limit(name, at) for at in self._luminosities
            }
        for at in self._luminosities if len(self.limits) > 1 else ():
            self._compare_points(at)

    def _check_settings(self) -> None:
        fitter, inject = self._fitter, self._fitter.settings.inject
        if inject.signals and not fitter.searches:
            raise ConfigError("fit.inject.signals: no fit file has a General.Limit")
        if inject.vcb and fitter.searches:
            raise ConfigError("fit.inject.vcb: a fit that sets a limit keeps |Vcb| at fit.vcb_sm")
        if fitter.searches and not fitter.settings.measurement.enabled:
            raise ConfigError("fit.measurement.enabled: limits are set with the measurement's bins")

    def _prediction(self, name: str, luminosity: float) -> Prediction:
        """Of the background alone, with the simulation's error on a signal of the limit's size."""
        fitter = self._fitter
        recorded = fitter.predict(name, _KIND, luminosity)
        if reason := thinness(recorded.parts, fitter.settings.min_effective_events):
            raise NoResult("too_thin", reason)
        alone = with_errors_at(0.0, recorded.model, recorded.parts, luminosity, fitter.settings)
        limit = Limits(Likelihood(build_workspace(alone, alone.asimov))).expected()
        return with_errors_at(limit, recorded.model, recorded.parts, luminosity, fitter.settings)

    def _injected(self, parts: Sequence[Binned], luminosity: float) -> Array:
        inputs, yields = self._fitter.inputs, []
        for part in parts:
            cells = inputs.cells(part.entry.channel, part.entry.region).of(part.split)
            signals = self._fitter.settings.inject.signals.items()
            filled = inputs.histograms.channels[part.entry.channel].samples
            for name in (name for name, _ in signals if name not in filled):
                warning = f"{name} has no events to inject into the {part.entry.channel} channel."
                self._fitter.warnings += [] if warning in self._fitter.warnings else [warning]
            total = sum(size * cells.total(own_group(n)) for n, size in signals)
            yields.append(np.array([one.cells for one in part.bins], float) @ total)
        return np.asarray(np.concatenate(yields) * luminosity)

    def _data(self, luminosity: float, prediction: Prediction) -> Array:
        if luminosity == self._data_at:
            return self._fitter.inputs.observed(prediction.parts)
        strength = sum(self._fitter.settings.inject.signals.values())
        background = prediction.asimov + prediction.depletion(strength)
        if (background < 0).any():
            raise ConfigError("fit.inject.signals: so much signal leaves a negative background")
        return np.asarray(background + self._injected(prediction.parts, luminosity))

    def _compare_points(self, luminosity: float) -> None:
        key = luminosity_key(luminosity)
        rows = self.limits.values()
        leading = max((row[key] for row in rows), key=lambda one: one.significance or 0)
        if (leading.significance or 0) >= _EVIDENCE:
            with self._fitter.warning(f"No comparison of the points at {key}/fb"):
                data_of = partial(self._data, luminosity)
                found = delta_chi2(self._fitter, leading.fit, luminosity, data_of)
                for row in rows:
                    row[key] = row[key].model_copy(update={"delta_chi2": found[row[key].fit]})

    def _limit(self, name: str, luminosity: float) -> Limit:
        fitter, fields = self._fitter, dict[str, Any](fit=name)
        try:
            prediction = self._prediction(name, luminosity)
            label = f"{name}_{luminosity_key(luminosity)}"
            if luminosity == self._data_at:
                label, fields["data"] = f"{name}_observed", "observed"
            elif fitter.settings.inject.signals:
                fields["data"] = "injected"
            data = self._data(luminosity, prediction) if "data" in fields else None
            counts = prediction.asimov if data is None else data
            workspace = build_workspace(prediction, counts, fitter.out, f"{label}_limit")
            fitter.predictions[name, _KIND].append(prediction)
            fields["workspace"] = f"workspaces/{label}_limit.json"
            limits = Limits(Likelihood(workspace, prediction.model.nominal))
            fields |= self._numbers(name, limits, has_data=data is not None)
            if luminosity == (self._data_at or self._luminosities[0]):
                self._plot(prediction, limits, data)
                fields |= self._toys(name, prediction, limits, fields["expected"])
        except FitError as error:
            return Limit(**outcome_of(error, None) | fields)
        limit = Limit(**fields)
        if limit.goodness_of_fit is not None and limit.goodness_of_fit < 0.01:
            fitter.warnings.append(
                f"The {name} fit describes the {limit.data} data at {luminosity:g}/fb badly "
                f"(p = {limit.goodness_of_fit:.2g}), so its numbers are not reliable."
            )
        return limit

    def _numbers(self, name: str, limits: Limits, has_data: bool) -> dict[str, float | None]:
        unit, likelihood = self._fitter.searches[name].Unit, limits.likelihood
        found: dict[str, float | None] = {
            key: unit * limits.expected(sigmas) for key, sigmas in _BANDS.items()
        }
        if has_data:
            low, high = interval(likelihood, limits.best)
            found |= {
                "observed": unit * limits.observed(),
                "significance": limits.significance(),
                "best_fit": unit * limits.best.points[0, likelihood.poi],
                "best_fit_low": unit * (low or 0.0),
                "best_fit_high": high and unit * high,
                "goodness_of_fit": goodness_of_fit(likelihood, limits.best, likelihood.fixed),
            }
        return found

    def _toys(
        self, name: str, prediction: Prediction, limits: Limits, limit: float
    ) -> dict[str, float]:
        if (settings := self._fitter.settings.toys).count:
            with self._fitter.warning(f"No pseudo-experiments of {name}"):
                strength = limit / self._fitter.searches[name].Unit
                cls, error = cls_from_toys(prediction, limits, strength, settings)
                if cls - LEVEL > 2.5 * error:
                    self._fitter.warnings.append(
                        f"Toys give CLs = {cls:.3f} ± {error:.3f} at the expected limit of {name}, "
                        "so its bins are too thin for the formulas. Simulate more events, or raise "
                        "fit.min_effective_events."
                    )
                return {"toy_cls": cls, "toy_cls_error": error}
        return {}

    def _plot(self, prediction: Prediction, limits: Limits, data: Array | None) -> None:
        likelihood, fitted = limits.likelihood, None
        if data is not None:
            fitted = limits.best.points[0], best_covariance(likelihood, limits.best)
        self.plots += plots_before_and_after(prediction, likelihood, "postfit", fitted, data, _KIND)
