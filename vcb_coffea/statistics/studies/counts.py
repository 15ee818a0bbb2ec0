"""The records of a fit's bins, and all that the results say about the counting fits' regions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from vcb_coffea.results.records import BinYields, Kind
from vcb_coffea.results.results import luminosity_key
from vcb_coffea.statistics.inference.fit import Fit, NoResult
from vcb_coffea.statistics.inputs import FitInputs
from vcb_coffea.statistics.model.binned import Binned, region_slices
from vcb_coffea.statistics.model.model import Model
from vcb_coffea.statistics.model.prediction import simulation_covariance
from vcb_coffea.statistics.studies import premise, summaries


def bin_records(
    model: Model, parts: Sequence[Binned], kind: Kind, luminosity: float
) -> Iterator[BinYields]:
    samples = [entry.Name for entry in model.file.Samples if entry.Only in (None, model.method)]
    for part in parts:
        errors, axes = np.sqrt(np.diag(simulation_covariance([part]))), part.layout.axes
        for region, bins in region_slices(part.bins).items():
            yields = {name: np.zeros(bins.stop - bins.start) for name in samples}
            for template in (one for one in part.templates if one.region == region):
                yields[template.sample] += template.expected(model.nominal) * luminosity
            for number, index in enumerate(range(bins.start, bins.stop)):
                spans = {axis.name: part.bins[index].span(part.layout, axis.name) for axis in axes}
                # An axis that the entry neither cuts on nor fits is only summed over.
                whole = {
                    a.name for a in axes if a.edges and spans[a.name] == (a.edges[0], a.edges[-1])
                }
                whole -= {*part.entry.Thresholds, part.entry.Variable or ""}
                cut = {name: span for name, span in spans.items() if span and name not in whole}
                events = part.background_events[index]
                yield BinYields(
                    kind=kind,
                    fit=model.name if kind == "measurement" else None,
                    luminosity=luminosity,
                    region=region,
                    number=number,
                    spans=cut,
                    d_bc=cut.get("d_bc"),
                    score=cut.get("score"),
                    yields={name: values[number] for name, values in yields.items()},
                    simulation_error=errors[index] * luminosity,
                    effective_events=events if np.isfinite(events) else None,
                )


def thresholds_of(inputs: FitInputs, bins: Sequence[BinYields]) -> dict[str, dict[str, float]]:
    """The counting fits' cuts by luminosity, under their names in the fit files."""
    entries = {e.Name: e for file in inputs.files.values() for e in file.regions_of("count")}
    found: dict[str, dict[str, float]] = {}
    for one in (one for one in bins if one.kind == "count" and one.region in entries):
        entry = entries[one.region]
        for axis in set(entry.Thresholds).intersection(one.spans):
            name = entry.Thresholds[axis] + ("_in_combination" if entry.Exclusive else "")
            found.setdefault(luminosity_key(one.luminosity), {})[name] = one.spans[axis][0]
    order = [name for entry in entries.values() for name in entry.Thresholds.values()]
    return {
        key: dict(sorted(cuts.items(), key=lambda cut: [*order, cut[0]].index(cut[0])))
        for key, cuts in found.items()
    }


def count_summaries(
    inputs: FitInputs, quoted: Mapping[str, list[Fit]]
) -> tuple[dict[str, Any], list[str]]:
    """Fields of `Results`, and warnings, for each channel in the first counting fit that has it."""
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
    fallen_back = [
        f"The {name} channel uses direct tagging: {tagging.reason}."
        for name, tagging in inputs.tagging.items()
        if tagging.method == "direct" and not tagging.reason.endswith("is off")
    ]
    return fields, fallen_back + warnings
