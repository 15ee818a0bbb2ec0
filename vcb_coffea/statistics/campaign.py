"""Every fit of the study, for any source of region yields."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, get_args

import numpy as np

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.statistics import projections
from vcb_coffea.statistics.configuration import FITS, read_configurations
from vcb_coffea.statistics.diagnostics import diagnose
from vcb_coffea.statistics.fit import Fit, NoResult, injected_mu, run_fit
from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.minimise import FitError
from vcb_coffea.statistics.records import BinYields, Kind, Measurement, Precision, ShapeGain
from vcb_coffea.statistics.regions import PROCESSES, Regions
from vcb_coffea.statistics.results import Results, luminosity_key
from vcb_coffea.statistics.toys import run_toys
from vcb_coffea.statistics.workspace import WorkspaceWriter


class Source(Protocol):
    """Each method raises `NoResult` for a fit that it cannot supply."""

    variations: frozenset[str]
    """The systematics that a configuration may name."""

    def regions(
        self, fit: str, luminosity: float, kind: Kind, flavour_tag_scale: float = 1.0
    ) -> list[Regions]: ...

    def count_beside_shape(self, fit: str, luminosity: float) -> list[Regions]:
        """The counting fit's regions, filled with the events of the shape fit."""

    def observed(self, channels: list[Regions]) -> Mapping[str, Array]: ...


def run_campaign(source: Source, settings: FitSettings, out: Path) -> Results:
    with tempfile.TemporaryDirectory() as scratch:
        return _Campaign(source, settings, out, Path(scratch)).run()


class _Campaign:
    def __init__(self, source: Source, settings: FitSettings, out: Path, scratch: Path) -> None:
        self.source, self.settings, self.out, self.scratch = source, settings, out, scratch
        self.configurations = read_configurations(settings.configurations, source.variations)
        self.kinds: tuple[Kind, ...] = ("count", "shape") if settings.shape.enabled else ("count",)
        self.quoted: dict[tuple[Kind, str], list[Fit]] = {}
        self.bins: dict[tuple[Any, ...], BinYields] = {}
        self.writers: dict[str, WorkspaceWriter] = {}
        self.asimov: list[Measurement] = []
        self.measured: list[Fit] = []
        self.warnings: list[str] = []

    def run(self) -> Results:
        settings, mu = self.settings, injected_mu(self.settings)
        precision = {
            kind: {fit: self._precisions(fit, kind) for fit in FITS} for kind in self.kinds
        }
        observed = list(self._observed())
        counts = {fit: fits for fit in FITS if (fits := self.quoted["count", fit])}

        if any(
            (one.total or 0) > 0.5 for row in precision["count"].values() for one in row.values()
        ):
            self.warnings.append(
                "Where the uncertainty is above 0.5, the interval of |Vcb| reaches 0 and the "
                "number is only the linear measure δμ / 2μ."
            )
        toys, diagnostics = [], None
        for name, fits in counts.items() if settings.toys.count else ():
            with self._warning(f"No pseudo-experiments of the {name} fit"):
                toys.append(run_toys(name, fits[0], mu, settings.toys))
        if candidates := self.measured or [fits[-1] for fits in counts.values()]:
            with self._warning(f"No ranking, pulls or scan of {candidates[-1].workspace}"):
                diagnostics = diagnose(candidates[-1])

        return Results(
            luminosities=list(settings.luminosities),
            vcb_sm=settings.vcb_sm,
            injected={"vcb": settings.vcb_sm * mu**0.5, "lambda_bc": settings.inject.lambda_bc},
            precision=precision["count"],
            shape_precision=precision.get("shape", {}),
            observed=observed,
            asimov=self.asimov,
            bins=list(self.bins.values()),
            curves=[
                projections.luminosity_curve(name, scenario, found)
                for scenario in get_args(projections.Scenario)
                for name, fits in counts.items()
                if (found := self._in_scenario(name, scenario, fits))
            ],
            two_experiments=[
                projections.two_experiments(n, fits[-1]) for n, fits in counts.items()
            ],
            shape_gains=list(self._shape_gains()),
            premise_shifts=[
                shift
                for name, fits in counts.items()
                if name != "resolved"
                for shift in projections.premise_shifts(
                    name, fits[-1], mu, settings.inject.lambda_bc
                )
            ],
            diagnostics=diagnostics,
            toys=toys,
            warnings=self.warnings,
        )

    @contextlib.contextmanager
    def _warning(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except FitError as error:
            self.warnings.append(f"{consequence}: {error}.")

    def _regions(self, name: str, luminosity: float, kind: Kind) -> list[Regions]:
        channels = self.source.regions(name, luminosity, kind)
        for regions in channels:
            for record in _bin_records(regions, kind, luminosity):
                self.bins[kind, luminosity, record.region, record.score] = record
        return channels

    def _precisions(self, name: str, kind: Kind) -> dict[str, Precision]:
        self.quoted[kind, name], found = [], {}
        for luminosity in self.settings.luminosities:
            key, fit = luminosity_key(luminosity), None
            try:
                channels = self._regions(name, luminosity, kind)
                fit = self._kept_fit(name, channels, luminosity, _label(key, kind))
                found[key], fitted = fit.precision(), fit.measurement()
            except FitError as error:
                found[key] = Precision(**_outcome(error, fit))
                continue
            self.asimov.append(Measurement(fit=name, kind=kind, luminosity=luminosity, **fitted))
            self.quoted[kind, name].append(fit)
        return found

    def _observed(self) -> Iterator[Measurement]:
        settings = self.settings
        if settings.observed is None:
            return
        luminosity = settings.observed.luminosity
        for kind in self.kinds[:1] if settings.observed.counts else self.kinds:
            for name in FITS:
                fit = None
                try:
                    channels = self._regions(name, luminosity, kind)
                    data = self.source.observed(channels)
                    fit = self._kept_fit(name, channels, luminosity, _label("observed", kind), data)
                    fields = fit.measurement()
                    self.measured += [fit] if kind == "count" else []
                except FitError as error:
                    fields = _outcome(error, fit)
                result = Measurement(fit=name, kind=kind, luminosity=luminosity, **fields)
                if result.goodness_of_fit is not None and result.goodness_of_fit < 0.01:
                    self.warnings.append(
                        f"The {name} {kind} fit describes the data badly "
                        f"(p = {result.goodness_of_fit:.2g}), so its interval is not reliable."
                    )
                yield result

    def _kept_fit(
        self,
        name: str,
        channels: list[Regions],
        luminosity: float,
        label: str,
        observed: Mapping[str, Array] | None = None,
    ) -> Fit:
        writer = self.writers.setdefault(label, WorkspaceWriter(self.out, label))
        configuration = self.configurations[name]
        return run_fit(name, configuration, channels, luminosity, self.settings, writer, observed)

    def _side_fit(self, name: str, channels: list[Regions], luminosity: float) -> Fit:
        """A fit whose workspace is not kept."""
        writer = WorkspaceWriter(self.scratch, "side")
        return run_fit(name, self.configurations[name], channels, luminosity, self.settings, writer)

    def _in_scenario(self, name: str, scenario: projections.Scenario, fits: list[Fit]) -> list[Fit]:
        """The same fits with smaller tagging uncertainties, and thresholds optimised for those."""
        found = []
        for fit in fits:
            scale = projections.flavour_tag_scale(scenario, fit.luminosity)
            with self._warning(f"No '{scenario}' scenario for {fit.workspace}"):
                channels = self.source.regions(name, fit.luminosity, "count", scale)
                found.append(fit if scale == 1 else self._side_fit(name, channels, fit.luminosity))
        return found

    def _shape_gains(self) -> Iterator[ShapeGain]:
        for name in FITS:
            for shape in self.quoted.get(("shape", name), []):
                with self._warning(f"No count to compare with {shape.workspace}"):
                    channels = self.source.count_beside_shape(name, shape.luminosity)
                    count = self._side_fit(name, channels, shape.luminosity)
                    yield ShapeGain(
                        fit=name,
                        luminosity=shape.luminosity,
                        count=count.information.error("mc_stat"),
                        shape=shape.information.error("mc_stat"),
                    )


def _label(data: str, kind: Kind) -> str:
    return f"{data}_shape" if kind == "shape" else data


def _outcome(error: FitError, fit: Fit | None) -> dict[str, Any]:
    if isinstance(error, NoResult):
        return error.outcome
    return NoResult("failed", str(error), fit.workspace if fit else None).outcome


def _bin_records(regions: Regions, kind: Kind, luminosity: float) -> Iterator[BinYields]:
    for index, (one, events) in enumerate(
        zip(regions.bins, regions.background_events, strict=True)
    ):
        yield BinYields(
            kind=kind,
            luminosity=luminosity,
            region=one.region,
            d_bc=one.d_bc,
            score=one.score,
            yields=dict(zip(PROCESSES, regions.nominal[:, index] * luminosity, strict=True)),
            simulation_error=np.sqrt(regions.covariance[index, index]) * luminosity,
            effective_events=events if np.isfinite(events) else None,
        )
