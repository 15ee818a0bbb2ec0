"""What the report stacks: control plots, and each fit region before and after its fit."""

from collections.abc import Iterable, Iterator
from math import prod
from typing import Any

import numpy as np

from vcb_coffea.config.fit_file import RegionEntry
from vcb_coffea.histograms.cells import Cells, SplitCells, read_cells
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.layout import Array
from vcb_coffea.results.records import Distribution, Kind, Stage
from vcb_coffea.statistics.inference.fit import Fit
from vcb_coffea.statistics.inference.likelihood import Likelihood
from vcb_coffea.statistics.inference.minimise import best_covariance
from vcb_coffea.statistics.model.binned import Bin, Binned, region_slices
from vcb_coffea.statistics.model.model import Model
from vcb_coffea.statistics.model.prediction import Prediction
from vcb_coffea.statistics.model.templates import linearised

#: A control plot's systematics are worked out in no more bins than this, as finer ones add noise.
_MOST_VARIED_BINS = 50


def _stack(model: Model, parts: Iterable[tuple[str, Array]], data: Array | None) -> dict[str, Any]:
    yields: dict[str, Array] = {}
    for name, values in parts:
        yields[name] = yields.get(name, 0) + values
    order = [entry.Name for entry in model.file.Samples]
    return {
        "processes": {name: yields[name].tolist() for name in order if name in yields},
        "data": None if data is None else [None if np.isnan(n) else float(n) for n in data],
    }


def _systematic_variance(model: Model, channel: str, plot: str, cells: SplitCells) -> Array:
    """Relative, for each bin of a control plot."""
    fine = cells.tune.layout.cells
    size = min(fine, _MOST_VARIED_BINS)
    coarse = np.arange(fine) * size // fine
    bins = [Bin(plot, coarse == number) for number in range(size)]
    entry = RegionEntry(Name="control", RegionPath=f"{channel}/control")
    templates = Binned.of(model, entry, cells, "all", bins, {}).templates
    linear = linearised(model, templates, {plot: slice(size)}, size)
    variance = sum((shift**2 for shift in linear.shifts.values()), np.zeros(size))
    return np.divide(variance, linear.total**2, np.zeros(size), where=linear.total != 0)[coarse]


def _expected(
    model: Model, plot: str, cells: Cells, luminosity: float
) -> Iterator[tuple[str, Array]]:
    """Each class's process, and its yields with the free factors at their nominal values."""
    for labels, yields in zip(cells.labels, cells.nominal, strict=True):
        if model.sample_of(labels) and yields.any():
            part = model.scaling(plot, labels)
            scale = prod(model.nominal[name] for name in part.factors)
            for name, r in part.depleted_by:
                scale *= (1 - r * model.nominal[name]) / (1 - r * model.in_simulation(name))
            yield part.sample, luminosity * scale * yields


def control_plots(
    name: str, channel: ChannelHistograms, model: Model, luminosity: float
) -> Iterator[Distribution]:
    """With direct tags, on all events. The band has every uncertainty but the free factors."""
    for plot, layout in channel.layout.regions.items():
        if not layout.is_control_plot:
            continue
        cells = read_cells(channel, plot, "direct", model.distinguish)
        if not cells.tune.labels:
            continue
        (axis,), every = layout.axes, cells.of("all")
        yields = list(_expected(model, plot, every, luminosity))
        total = sum((own for _, own in yields), np.zeros(layout.cells))
        used = np.array([model.sample_of(labels) is not None for labels in every.labels])
        variance = every.squares[used].sum(axis=0) * luminosity**2
        variance += total**2 * (model.floor**2 + _systematic_variance(model, name, plot, cells))
        yield Distribution(
            name=f"{name}_{plot}",
            stage="control",
            title=layout.label or f"{name.capitalize()} preselection",
            channel=name,
            luminosity=luminosity,
            axis=axis.label or axis.name,
            edges=list(axis.edges),
            categories=list(axis.categories),
            error=np.sqrt(variance).tolist(),
            **_stack(model, yields, channel.observed(plot)),
        )


def _axis(part: Binned, region: str) -> dict[str, Any]:
    name = part.entry.Variable or [None, *part.entry.Thresholds][-1]
    axis = next((axis for axis in part.layout.axes if axis.name == name), None)
    bins = part.bins[region_slices(part.bins)[region]]
    spans = [one.span(part.layout, name) for one in bins]
    if axis is None or None in spans:
        numbers = [str(number) for number in range(1, len(bins) + 1)]
        return {"axis": axis.label if axis else "Bin", "categories": numbers}
    edges = [span[0] for span in spans if span] + [span[1] for span in spans[-1:] if span]
    return {"axis": axis.label or axis.name, "edges": edges}


def plots_before_and_after(
    prediction: Prediction,
    likelihood: Likelihood,
    stage: Stage,
    fitted: tuple[Array, Array] | None,
    data: Array | None,
    kind: Kind,
) -> Iterator[Distribution]:
    """Each region before its fit, and at the `fitted` point with its covariance, if any."""
    before, spread = likelihood.initial.copy(), np.diag(likelihood.prior * ~likelihood.fixed)
    if prediction.model.file.General.Limit:
        before[likelihood.poi] = 1.0  # its fit starts at no signal, which would draw none
    yield from _fit_plots(prediction, likelihood, "prefit", before, spread, data, kind)
    if fitted is not None:
        yield from _fit_plots(prediction, likelihood, stage, *fitted, data, kind)


def plots_of(fit: Fit, data: Array | None) -> Iterator[Distribution]:
    fitted = fit.best.points[0], best_covariance(fit.likelihood, fit.best)
    return plots_before_and_after(fit.prediction, fit.likelihood, "postfit", fitted, data, fit.kind)


def _fit_plots(
    prediction: Prediction,
    likelihood: Likelihood,
    stage: Stage,
    point: Array,
    covariance: Array,
    data: Array | None,
    kind: Kind,
) -> Iterator[Distribution]:
    """Each region at one point of the parameters, in events. `data` is NaN where it is blind."""
    model, scale = prediction.model, prediction.scale
    (total,), (slopes,) = likelihood.expected(point[None])
    variance = ((slopes @ covariance) * slopes).sum(axis=1) + prediction.own_variance * total**2
    samples = {template.name: template.sample for template in prediction.templates}
    for part in prediction.parts:
        for region in region_slices(part.bins):
            bins, entry = prediction.regions[region], part.entry
            by_template = likelihood.by_sample(point, prediction.channel_names[region]).items()
            yields = [(samples[name], values / scale[bins]) for name, values in by_template]
            title = entry.Label or entry.Name
            if region != entry.Name:
                title = (
                    f"{title}: {region.removeprefix(f'{entry.Name}_')}" if entry.Split else region
                )
            yield Distribution(
                name=region,
                stage=stage,
                title=title,
                channel=entry.channel,
                fit=model.name,
                kind=kind,
                luminosity=prediction.luminosity,
                error=(np.sqrt(variance) / scale)[bins].tolist(),
                **_axis(part, region),
                **_stack(model, yields, None if data is None else data[bins]),
            )
