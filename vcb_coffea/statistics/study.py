"""The whole statistical study: every fit of an analysis's histograms, gathered into `Results`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from vcb_coffea import extensions
from vcb_coffea.config.fit import FitSettings
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.config.systematics import Systematic
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.results.records import Diagnostics, Distribution, Quantity
from vcb_coffea.results.results import Results
from vcb_coffea.statistics.inference.diagnostics import diagnose
from vcb_coffea.statistics.inputs import FitInputs, method_of
from vcb_coffea.statistics.model.validation import GENERATED
from vcb_coffea.statistics.studies import distributions
from vcb_coffea.statistics.studies.bins import thresholds_of
from vcb_coffea.statistics.studies.declarations import declarations, unused_warnings, variations
from vcb_coffea.statistics.studies.expected import ExpectedFits
from vcb_coffea.statistics.studies.fitter import Fitter
from vcb_coffea.statistics.studies.observed import ObservedFits, fit_observed
from vcb_coffea.statistics.studies.searches import Searches


def run_fits(
    histograms: AnalysisHistograms,
    settings: FitSettings,
    out: Path,
    systematics: Mapping[str, Systematic] | None = None,
) -> Results:
    """Choose the bins, write workspaces/ and fit_inputs/ in `out`, and fit. Draws nothing.

    Args:
        histograms: Of every channel.
        settings: The analysis's `fit` section.
        out: A local folder.
        systematics: The analysis's `all_systematics`, for their floors, smoothing and `only`.
    """
    files = read_fit_files(settings.configurations)
    inputs = FitInputs(histograms, files, settings, systematics or {})
    fitter = Fitter(inputs, Path(out))
    observed, expected = fit_observed(fitter), ExpectedFits(fitter)
    searches = Searches(fitter, has_data=observed.has_data_sample and not observed.blind)
    bins = sorted(fitter.bins.values(), key=lambda b: (fitter.kinds.index(b.kind), b.luminosity))
    beside: dict[str, Any] = {}
    warnings = [
        f"The {name} channel uses direct tagging: {tagging.reason}."
        for name, tagging in inputs.tagging.items()
        if tagging.method == "direct" and not tagging.reason.endswith("is off")
    ]
    for study in extensions.modules("study"):
        fields, more = study.results_of(fitter, expected)
        beside, warnings = beside | fields, warnings + more
    fullest_first = sorted(
        fitter.predictions.values(),
        key=lambda own: (own[0].model.method == "count", -len(own[0].parts)),
    )
    declared = [d for own in fitter.predictions.values() for d in declarations(inputs, own)]
    warnings += unused_warnings(inputs, declared)
    return Results(
        luminosities=list(settings.luminosities),
        vcb_sm=settings.vcb_sm,
        injected={
            "vcb": settings.inject.vcb or settings.vcb_sm,
            "lambda_bc": settings.inject.lambda_bc,
            **settings.inject.factors,
        },
        quantities={
            name: Quantity(name=own.Name, unit=own.Unit, value=own.Value, power=own.Power)
            for name, file in files.items()
            if (own := file.General.Quantity) and not file.General.Limit
        },
        precision=expected.tables["count"],
        measurement=expected.tables["measurement"],
        limits=searches.limits,
        scan=searches.scan,
        observed=observed.measurements,
        blind=observed.blind,
        background_only=observed.background_only,
        asimov=expected.measurements,
        thresholds=thresholds_of(inputs, bins),
        bins=bins,
        declarations=declared,
        variations=list(variations([own[0] for own in fullest_first])),
        diagnostics=_diagnostics(fitter, expected, observed),
        toys=list(expected.toys()),
        distributions=[
            *_control_plots(fitter, observed),
            *_fit_plots(fitter, expected, observed, searches),
        ],
        labels={one.Name: one.Label or one.Name for f in files.values() for one in f.Samples},
        tagging=inputs.tagging,
        warnings=[*warnings, *_warnings(inputs, expected, observed), *fitter.warnings],
        **beside,
    )


def _control_plots(fitter: Fitter, observed: ObservedFits) -> Iterator[Distribution]:
    inputs, settings = fitter.inputs, fitter.settings
    luminosity = settings.luminosities[0]
    if observed.has_data_sample and settings.observed:
        luminosity = settings.observed.luminosity
    for name, channel in inputs.histograms.channels.items():
        using = [fit for fit, file in inputs.files.items() if name in file.channels]
        model = inputs.models[[*using, *inputs.files][0], method_of(fitter.kinds[-1])]
        yield from distributions.control_plots(name, channel, model, luminosity)


def _fit_plots(
    fitter: Fitter, expected: ExpectedFits, observed: ObservedFits, searches: Searches
) -> list[Distribution]:
    """A region that is in several fits is drawn for the fullest."""
    plots = observed.plots
    if fitter.settings.observed is None:
        lowest = (fits[0] for fits in reversed(expected.fullest_last()))
        plots = [plot for fit in lowest for plot in distributions.plots_of(fit, None)]
    first: dict[tuple[str, str, str], Distribution] = {}
    for plot in (*plots, *(() if observed.blind else searches.plots)):
        first.setdefault((plot.channel, plot.name, plot.stage), plot)
    return list(first.values())


def _diagnostics(
    fitter: Fitter, expected: ExpectedFits, observed: ObservedFits
) -> Diagnostics | None:
    """Of the fullest fit: on data if there are any, and else at the highest luminosity."""
    for fit in (observed.fits or [fits[-1] for fits in expected.fullest_last()])[-1:]:
        with fitter.warning(f"No ranking, pulls or scan of {fit.workspace}"):
            found = diagnose(fit)
            fitter.warnings += [
                f"The ranking lacks {n}, whose fits failed." for n in found.unranked
            ]
            return found
    return None


def _warnings(inputs: FitInputs, expected: ExpectedFits, observed: ObservedFits) -> Iterator[str]:
    for result in (one for one in observed.measurements if one.at_bounds):
        yield (
            f"The {result.fit} {result.kind} of the data ends with {', '.join(result.at_bounds)} "
            "at a bound. Its interval is that of the likelihood within the Bounds."
        )
    for name, regions in inputs.left_out.items():
        yield (
            f"The {name} measurement leaves out {', '.join(sorted(regions))}, for too few "
            "simulated events."
        )
    for name, file in inputs.files.items():
        fits = [fit for by_name in expected.quoted.values() for fit in by_name.get(name, ())]
        used = {parameter for fit in fits for parameter in fit.likelihood.names}
        for held in file.General.Fixed:
            if fits and held.Name.startswith(GENERATED) and held.Name not in used:
                yield f"The {name} fit holds {held.Name}, but has no such parameter."
