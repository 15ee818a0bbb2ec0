"""What the histograms say beside a counting fit: cutflow, scores, impacts and gains."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

import numpy as np

from vcb_coffea.histograms.cells import Cells, SplitCells, effective_events
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.layout import BACKGROUND, FLAVOUR_TAG_PREFIX, SIGNAL, Array
from vcb_coffea.results.records import CutflowEntry, ScoreDistribution, WeightingGain
from vcb_coffea.statistics.binning.axes import axis_of
from vcb_coffea.statistics.model.binned import Binned, Mask, response_shifts


def past_thresholds(part: Binned) -> dict[str, Mask]:
    """By axis, the cells of a counting fit's entry that have passed its cut and those before."""
    cells, passing = np.ones(part.layout.cells, bool), {}
    for name in part.entry.Thresholds:
        index = axis_of(part.entry, part.layout, name)[1]
        passing[name] = cells = cells & np.isin(index, index[part.bins[-1].cells])
    return passing


def cutflow(channel: ChannelHistograms, part: Binned, luminosity: float) -> Iterator[CutflowEntry]:
    """The processor's steps, then the counting fit's cuts, all with direct tagging."""
    flow, entry = channel["cutflow"], part.entry
    sums: dict[tuple[str, str, bool, str], Array] = defaultdict(lambda: np.zeros(2))
    samples = [name for name in channel.samples if name not in channel.layout.apart]
    values, variances = (np.moveaxis(both, 3, 0) for both in (flow.values(), flow.variances()))
    for place in map(tuple, np.argwhere(variances > 0).tolist()):
        step, sample, category = (
            flow.axes[n][place[i]] for i, n in ((0, "step"), (1, "dataset"), (3, "category"))
        )
        if sample in samples:
            sums[step, sample, bool(place[2]), category] += values[place], variances[place]
    kinds = {axis.name: axis.kind for axis in part.layout.axes}
    for axis, cells in past_thresholds(part).items():
        step = "classifier" if kinds[axis] == "score" else axis
        for sample in samples:
            for labels, *both in channel.parts(entry.region, "direct", sample):
                key = step, sample, bool(labels["is_wcb"]), str(labels["category"])
                sums[key] += np.array(both)[:, :, 0].sum(axis=1) @ cells
    for (step, sample, is_wcb, category), (total, variance) in sums.items():
        if variance > 0:
            yield CutflowEntry(
                channel=entry.channel,
                step=step,
                sample=sample,
                is_wcb=is_wcb,
                category=category,
                events=total * luminosity,
                error=np.sqrt(variance) * luminosity,
            )


def score_distributions(
    channel: ChannelHistograms, part: Binned, cells: Cells, luminosity: float
) -> Iterator[ScoreDistribution]:
    """Before and after any first cut: by truth category if there is one, and else by sample."""
    entry, (*first, last) = part.entry, part.entry.Thresholds
    axis, index = axis_of(entry, part.layout, last)
    fine = np.array(axis.edges)
    kept = np.unique(np.abs(fine[:, None] - np.linspace(fine[0], fine[-1], 21)).argmin(axis=0))
    title = entry.channel.capitalize()
    views = {title: np.ones(part.layout.cells, bool)}
    for name in first:
        label, span = (
            axis_of(entry, part.layout, name)[0].label,
            part.bins[-1].span(part.layout, name),
        )
        views = {
            f"{title}, before {label}": views[title],
            f"{title}, {label} ≥ {span[0] if span else 0:.4g}": past_thresholds(part)[name],
        }
    sums: dict[str | None, Array] = defaultdict(lambda: np.zeros(part.layout.cells))
    for sample in (name for name in channel.samples if name not in channel.layout.apart):
        for labels, values, _ in channel.parts(entry.region, cells.method, sample):
            process = None if labels["is_wcb"] else str(labels["category" if first else "sample"])
            sums[process] += values[:, 0].sum(axis=0) * luminosity
    threshold = part.bins[-1].span(part.layout, last)
    for title, inside in views.items():
        rows = {
            name: np.add.reduceat(np.bincount(index, values * inside), kept[:-1]).tolist()
            for name, values in ({None: sums[None]} | sums).items()
        }
        yield ScoreDistribution(
            title=title,
            luminosity=luminosity,
            edges=fine[kept].tolist(),
            signal=rows.pop(None),
            backgrounds={str(name): row for name, row in rows.items() if any(row)},
            threshold=threshold[0] if threshold else None,
        )


def impacts(part: Binned, cells: Cells) -> dict[str, float]:
    """The relative rise of the signal region's background for each flavour-tagging source."""
    values = cells.values[np.array(cells.groups) == BACKGROUND].sum(axis=0) @ part.bins[-1].cells
    return {
        name.removesuffix("_up"): float(value / values[0] - 1)
        for name, value in zip(cells.variations, values, strict=True)
        if name.startswith(FLAVOUR_TAG_PREFIX)
    }


def weighting_gains(
    part: Binned, direct: SplitCells, weighted: SplitCells, luminosity: float
) -> Iterator[WeightingGain]:
    members, every = part.bins[-1].cells[None].astype(float), weighted.of("all")
    groups: dict[Literal["background", "signal"], str] = {
        "background": BACKGROUND,
        "signal": SIGNAL,
    }
    for process, group in groups.items():
        (total,), (variance,) = members @ every.total(group), every.variances(members, group)
        of_response = ((response_shifts(every, [group]) @ members.T) ** 2).sum()
        yield WeightingGain(
            channel=part.entry.channel,
            luminosity=luminosity,
            process=process,
            direct=float(direct.of("all").effective_events(members, group)[0]),
            weighted=float(effective_events(total, variance)),
            weighted_with_maps=float(effective_events(total, variance + of_response)),
        )


def unseen_warnings(part: Binned, luminosity: float) -> Iterator[str]:
    """Slices with no simulated event in the signal region, where one would matter."""
    last = len(part.bins) - 1
    region = part.bins[last].region
    total = sum(template.yields[-1] for template in part.templates if template.region == region)
    for name, errors in part.unseen.items():
        if errors[last] > 0.1 * total:
            yield (
                f"{name} has no simulated event in {region}. At {luminosity:g}/fb it could give "
                f"{errors[last] * luminosity:.1f} events there, beside {total * luminosity:.1f} "
                "expected, and that is part of `mc_stat`."
            )
