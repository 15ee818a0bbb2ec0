"""What the results say beside the counting fits: projections, checks and cutflows."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, get_args

from vcb_coffea.results.records import Curve
from vcb_coffea.statistics.inference.fit import Fit, NoResult
from vcb_coffea.statistics.inputs import FitInputs
from vcb_coffea.statistics.studies.expected import ExpectedFits
from vcb_coffea.statistics.studies.fitter import Fitter
from vcb_coffea.wcb.paper import premise, projections, summaries


def _summaries(
    inputs: FitInputs, quoted: Mapping[str, list[Fit]]
) -> tuple[dict[str, Any], list[str]]:
    """For each channel, in the first counting fit that has it."""
    settings, luminosities = inputs.settings, inputs.settings.luminosities
    fields: dict[str, Any] = {"quoted_on": {}, "impacts": {}}
    fields |= {name: [] for name in ("weighting_gains", "efficiencies", "scores", "cutflow")}
    warnings: list[str] = []
    for fit, file in inputs.files.items():
        by_luminosity = []
        if set(file.channels).difference(fields["quoted_on"]) and file.regions_of("count"):
            with suppress(NoResult):
                by_luminosity = [inputs.parts(fit, "count", at) for at in luminosities]
        for parts in zip(*by_luminosity, strict=True):
            low, high, entry = parts[0], parts[-1], parts[0].entry
            if fields["quoted_on"].setdefault(entry.channel, None) is not None:
                continue
            channel, path = inputs.histograms.channels[entry.channel], (entry.channel, entry.region)
            cells = inputs.cells(*path).of(high.split)
            fields["quoted_on"][entry.channel] = high.split
            fields["cutflow"] += summaries.cutflow(channel, low, luminosities[0])
            fields["scores"] += summaries.score_distributions(channel, low, cells, luminosities[0])
            fields["efficiencies"] += premise.efficiencies(
                inputs.models[fit, "count"], channel, high
            )
            if luminosities[-1] in (one.luminosity for one in quoted.get(fit, ())):
                fields["impacts"][entry.channel] = summaries.impacts(high, cells)
                warnings += summaries.unseen_warnings(low, luminosities[0])
            if settings.weighting.enabled and low.layout.is_weighted:
                both = inputs.read(*path, False), inputs.read(*path, True)
                for part, at in zip(parts, luminosities, strict=True):
                    fields["weighting_gains"] += summaries.weighting_gains(part, *both, at)
    warnings += [
        f"The D_bc efficiency of {one.process} depends on the classifier score "
        f"(p = {one.p_value:.2g}), so one scale factor may not suit both of its regions."
        for one in fields["efficiencies"]
        if one.p_value is not None and one.p_value < 0.01
    ]
    return fields, warnings


def _in_scenario(fitter: Fitter, fits: list[Fit], scenario: projections.Scenario) -> Iterator[Fit]:
    """The counts with smaller tagging uncertainties, and thresholds optimised for those."""
    for fit in fits:
        name, scale = (
            fit.prediction.model.name,
            projections.flavour_tag_scale(scenario, fit.luminosity),
        )
        with fitter.warning(f"No '{scenario}' scenario for {fit.workspace}"):
            if scale != 1:
                smaller = fitter.predict(name, "count", fit.luminosity, flavour_tag_scale=scale)
                fit = fitter.fit("count", smaller)
            yield fit


def _curves(fitter: Fitter, counts: Mapping[str, list[Fit]]) -> Iterator[Curve]:
    for scenario in get_args(projections.Scenario):
        for name, quoted in counts.items():
            if fits := list(_in_scenario(fitter, quoted, scenario)):
                yield projections.luminosity_curve(name, scenario, fits)


def results_of(fitter: Fitter, expected: ExpectedFits) -> tuple[dict[str, Any], list[str]]:
    """Fields of `Results`, and warnings."""
    counts = expected.quoted["count"]
    fields, warnings = _summaries(fitter.inputs, counts)
    highest = {name: fits[-1] for name, fits in counts.items()}
    fields["curves"] = list(_curves(fitter, counts))
    fields["two_experiments"] = [projections.two_experiments(*pair) for pair in highest.items()]
    fields["premise_shifts"] = [
        shift for pair in highest.items() for shift in projections.premise_shifts(*pair)
    ]
    of_vcb = (fit for fits in counts.values() for fit in fits if fit.prediction.model.measures_vcb)
    if any(fit.information.error() > 0.5 for fit in of_vcb):
        warnings.append(
            "Where the uncertainty is above 0.5, the interval of |Vcb| reaches 0 and the "
            "number is only the linear measure δμ / 2μ."
        )
    return fields, warnings
