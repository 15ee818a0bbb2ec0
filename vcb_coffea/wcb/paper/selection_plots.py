"""Figures of what goes into the counting fits."""

import itertools

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from vcb_coffea.histograms.layout import FLAVOUR_TAG_PREFIX
from vcb_coffea.report import stacks
from vcb_coffea.report.names import (
    PALETTE,
    SIGNAL,
    SIGNAL_COLOUR,
    fit_colours,
    process_colours,
    process_label,
    score_labels,
    titled,
)
from vcb_coffea.report.style import as_text, panels, styled
from vcb_coffea.results.records import BinYields, Distribution
from vcb_coffea.results.results import Results


@styled(lambda results: [one.luminosity for one in results.scores])
def plot_scores(results: Results) -> Figure | None:
    """Classifier scores of the stacked backgrounds and of the signal."""
    if not results.scores:
        return None
    figure, every = panels(len(results.scores), width=4.4, height=4.6)
    colours = process_colours(results)
    for axes, one in zip(every, results.scores, strict=True):
        stack, handles, labels = np.zeros(len(one.signal)), [], score_labels(results, one)
        for name, row in sorted(one.backgrounds.items(), key=lambda item: sum(item[1])):
            top, label = stack + np.clip(row, 0, None), labels[name]
            area = axes.stairs(top, one.edges, baseline=stack, fill=True, color=colours[label])
            handles.append((area, label))
            stack = top
        line = axes.stairs(one.signal, one.edges, color=SIGNAL_COLOUR, linewidth=2)
        handles.append((line, process_label(results, SIGNAL)))
        positive = np.array([value for value in (*stack, *one.signal) if value > 0] or [1.0])
        low, high = max(positive.min(), 1e-7 * positive.max()) / 2, positive.max()
        axes.set(yscale="log", ylim=(low, high * (high / low) ** 0.45), title=as_text(one.title))
        axes.set(xlabel="Classifier score", ylabel="Events / bin")
        axes.set_xlim(one.edges[0], one.edges[-1])
        axes.yaxis.set_minor_locator(NullLocator())
        if one.threshold is not None:
            axes.vlines(one.threshold, low, high, color="k", linestyle="--", linewidth=1)
        artists, names = zip(*handles[::-1], strict=True)
        texts = [as_text(name) for name in names]
        axes.legend(artists, texts, loc="upper center", ncols=2, fontsize=9, columnspacing=1)
    return figure


@styled(lambda results: results.luminosities[-1:])
def plot_impacts(results: Results) -> Figure | None:
    """How much each flavour-tagging source raises the signal region's background."""
    sources = list(dict.fromkeys(name for found in results.impacts.values() for name in found))
    if not sources:
        return None
    figure, (axes,) = panels(1, width=9, height=4.2)
    width, colours = 0.8 / len(results.impacts), fit_colours(results)
    for index, (channel, found) in enumerate(results.impacts.items()):
        places = np.arange(len(sources)) - 0.4 + width * (index + 0.5)
        heights = [100 * found.get(name, 0) for name in sources]
        axes.bar(places, heights, width, color=colours[channel], label=as_text(titled(channel)))
    axes.axhline(0, color="k", linewidth=0.8)
    names = [name.removeprefix(FLAVOUR_TAG_PREFIX).replace("_", "\n") for name in sources]
    axes.set_xticks(range(len(sources)), map(as_text, names))
    axes.set(xlabel="Jet flavour and tag region", ylabel="Rise of the background [%]")
    axes.legend()
    return figure


@styled(lambda results: results.luminosities[-1:])
def plot_shape_bins(results: Results) -> Figure | None:
    """The bins of the shape fits at the highest luminosity."""
    regions: dict[str, list[BinYields]] = {}
    for one in results.bins:
        if one.kind == "shape" and one.luminosity == results.luminosities[-1]:
            regions.setdefault(one.region, []).append(one)
    if not regions:
        return None
    plots = [_as_distribution(bins) for bins in regions.values()]
    return stacks.draw_regions(results, plots, "shape fits, with the simulation's error")


def _as_distribution(bins: list[BinYields]) -> Distribution:
    spans = [one.score for one in bins if one.score]
    has_edges = len(spans) == len(bins)
    return Distribution(
        name=bins[0].region,
        stage="prefit",
        title=titled(bins[0].region.replace("_", " ")),
        channel="",
        luminosity=bins[0].luminosity,
        axis="Classifier score",
        edges=[*(low for low, _ in spans), spans[-1][1]] if has_edges else [],
        categories=[] if has_edges else [str(number + 1) for number in range(len(bins))],
        processes={name: [one.yields[name] for one in bins] for name in bins[0].yields},
        error=[one.simulation_error for one in bins],
        data=None,
    )


@styled()
def plot_efficiency(results: Results) -> Figure | None:
    """The D_bc efficiency against classifier score, which the calibration takes to be flat."""
    if not results.efficiencies:
        return None
    figure, (axes,) = panels(1)
    colours, spare = process_colours(results), itertools.cycle(reversed(PALETTE[:-1]))
    for one in results.efficiencies:
        # A name such as "signal, W matched" is a part of a process.
        process, comma, part = one.process.partition(",")
        label = process_label(results, process)
        edges = np.array(one.edges)
        values, errors = np.array([one.values, one.errors], dtype=float)
        flatness = "" if one.p_value is None else f" (flat: p = {one.p_value:.2g})"
        centres, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
        colour, text = colours.get(label) or next(spare), as_text(label + comma + part + flatness)
        axes.errorbar(centres, values, errors, widths, "o", color=colour, label=text, ms=4)
    axes.set(xlabel="Classifier score", xlim=(0, 1), ylim=(0, 1.4 * axes.get_ylim()[1]))
    axes.set_ylabel(as_text(f"Efficiency of D_bc ≥ {results.efficiencies[0].d_bc:g}"))
    axes.legend(loc="upper left")
    return figure
