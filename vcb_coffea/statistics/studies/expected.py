"""Fits of Asimov data: the quoted precision, and the fits that it is compared with."""

from collections.abc import Iterator

from vcb_coffea.histograms.layout import CLOSURE_PREFIX
from vcb_coffea.results.content import PrecisionTable, luminosity_key
from vcb_coffea.results.records import Kind, Measurement, Precision, ToyStudy
from vcb_coffea.statistics.inference.fit import Fit, true_factors
from vcb_coffea.statistics.inference.minimise import FitError
from vcb_coffea.statistics.inference.toys import run_toys
from vcb_coffea.statistics.studies.closure import TILTS
from vcb_coffea.statistics.studies.fitter import Fitter, outcome_of


class ExpectedFits:
    """Makes every fit at every luminosity."""

    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self.tables: dict[Kind, PrecisionTable] = {"count": {}, "measurement": {}}
        self.quoted: dict[Kind, dict[str, list[Fit]]] = {"count": {}, "measurement": {}}
        """By name, the fits that gave a number, from the lowest luminosity up."""
        self.measurements: list[Measurement] = []
        for kind in fitter.kinds:
            for name in fitter.names(kind):
                self.tables[kind][name] = {
                    luminosity_key(luminosity): self._precision(name, kind, luminosity)
                    for luminosity in fitter.settings.luminosities
                }

    def _precision(self, name: str, kind: Kind, luminosity: float) -> Precision:
        fitter, fit = self._fitter, None
        try:
            prediction = fitter.predict(name, kind, luminosity)
            fit = fitter.fit(kind, prediction, luminosity_key(luminosity))
            precision, fitted = fit.precision(), fit.measurement()
        except FitError as error:
            return Precision(**outcome_of(error, fit))
        self.measurements.append(Measurement(fit=name, kind=kind, luminosity=luminosity, **fitted))
        self.quoted[kind].setdefault(name, []).append(fit)
        if kind == "measurement":
            return precision.model_copy(update={"by_closure_form": self._by_closure_form(fit)})
        return precision

    def _by_closure_form(self, fit: Fit) -> dict[str, float]:
        fitter, totals = self._fitter, dict[str, float]()
        if not any(name.startswith(CLOSURE_PREFIX) for name in fit.likelihood.names):
            return totals
        for form in TILTS:
            with fitter.warning(f"No {form} closure terms for {fit.workspace}"):
                other, name = fit, fit.prediction.model.name
                if form != fitter.settings.weighting.closure_form:
                    prediction = fitter.predict(name, fit.kind, fit.luminosity, closure_form=form)
                    other = fitter.fit(fit.kind, prediction)
                totals[form] = other.information.error()
        return totals

    def fullest_last(self) -> list[list[Fit]]:
        """The counts and then the measurements, each at all of its luminosities."""
        return [*self.quoted["count"].values(), *self.quoted["measurement"].values()]

    def toys(self) -> Iterator[ToyStudy]:
        """Of each count, and of the fullest measurement."""
        settings = self._fitter.settings
        fits = [*self.quoted["count"].items(), *list(self.quoted["measurement"].items())[-1:]]
        for name, (fit, *_) in fits if settings.toys.count else ():
            model = fit.prediction.model
            true_mu = true_factors(model, settings)[model.poi]
            with self._fitter.warning(f"No pseudo-experiments of {fit.workspace}"):
                yield run_toys(name, fit, true_mu, settings.toys)
