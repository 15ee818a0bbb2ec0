"""The records of a fit's bins, and of the cuts that made them."""

from collections.abc import Iterator, Sequence

import numpy as np

from vcb_coffea.results.content import luminosity_key
from vcb_coffea.results.records import BinYields, Kind
from vcb_coffea.statistics.inputs import FitInputs
from vcb_coffea.statistics.model.binned import Binned, region_slices
from vcb_coffea.statistics.model.model import Model
from vcb_coffea.statistics.model.prediction import simulation_covariance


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
