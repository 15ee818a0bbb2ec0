"""Figures of what goes into the fits. Each takes `Results` and returns a matplotlib figure."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from vcb_coffea.histograms.layout import FLAVOUR_TAG_PREFIX, PROCESSES
from vcb_coffea.report.style import COLOURS, PALETTE, as_text, panels, styled
from vcb_coffea.statistics.results import Results

_SIGNAL = "#e42536"


@styled
def plot_scores(results: Results) -> Figure | None:
    """Classifier scores of the stacked backgrounds and of the signal."""
    if not results.scores:
        return None
    figure, every = panels(len(results.scores), width=4.4, height=4.6)
    colours: dict[str, str] = {}
    for axes, one in zip(every, results.scores, strict=True):
        stack, handles = np.zeros(len(one.signal)), []
        if colours.keys().isdisjoint(one.backgrounds):
            colours = {}
        for name, row in sorted(one.backgrounds.items(), key=lambda item: sum(item[1])):
            colour = colours.setdefault(name, PALETTE[len(colours) % len(PALETTE)])
            top = stack + np.clip(row, 0, None)
            handles.append(
                (axes.stairs(top, one.edges, baseline=stack, fill=True, color=colour), name)
            )
            stack = top
        handles.append((axes.stairs(one.signal, one.edges, color=_SIGNAL, linewidth=2), "signal"))
        positive = np.array([value for value in (*stack, *one.signal) if value > 0] or [1.0])
        low, high = max(positive.min(), 1e-7 * positive.max()) / 2, positive.max()
        axes.set(
            yscale="log", ylim=(low, high * (high / low) ** 0.45), xlim=(0, 1), title=one.title
        )
        axes.set(xlabel="Classifier score", ylabel=f"Events at {one.luminosity:g}/fb")
        axes.yaxis.set_minor_locator(NullLocator())
        if one.threshold is not None:
            axes.vlines(one.threshold, low, high, color="k", linestyle="--", linewidth=1)
        artists, names = zip(*handles[::-1], strict=True)
        axes.legend(artists, [as_text(name) for name in names], loc="upper center", ncols=2)
    return figure


@styled
def plot_impacts(results: Results) -> Figure | None:
    """How much each flavour-tagging source raises the signal region's background."""
    sources = list(dict.fromkeys(name for found in results.impacts.values() for name in found))
    if not sources:
        return None
    figure, (axes,) = panels(1, width=9, height=4.2)
    width = 0.8 / len(results.impacts)
    for index, (channel, found) in enumerate(results.impacts.items()):
        places = np.arange(len(sources)) - 0.4 + width * (index + 0.5)
        heights = [100 * found[name] for name in sources]
        axes.bar(places, heights, width, color=COLOURS[channel], label=channel.capitalize())
    axes.axhline(0, color="k", linewidth=0.8)
    names = [name.removeprefix(FLAVOUR_TAG_PREFIX).replace("_", "\n") for name in sources]
    axes.set_xticks(range(len(sources)), map(as_text, names))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlabel="Jet flavour and tag region", ylabel="Rise of the background (%)")
    axes.legend()
    return figure


@styled
def plot_shape_bins(results: Results) -> Figure | None:
    """The bins of the shape fits at the highest luminosity."""
    bins = [
        b for b in results.bins if b.kind == "shape" and b.luminosity == results.luminosities[-1]
    ]
    groups = {
        name: found
        for name, start in (("Boosted", "boosted"), ("Resolved", "resolved_signal"))
        if (found := [one for one in bins if one.region.startswith(start)])
    }
    if not groups:
        return None
    figure, every = panels(len(groups), width=6, height=5)
    for axes, (name, found) in zip(every, groups.items(), strict=True):
        edges, stack = np.arange(len(found) + 1.0), np.zeros(len(found))
        for process, colour in reversed(list(zip(PROCESSES[1:], PALETTE, strict=False))):
            top = stack + np.clip([one.yields[process] for one in found], 0, None)
            if (top > stack).any():
                axes.stairs(top, edges, baseline=stack, fill=True, color=colour, label=process)
            stack = top
        signal = [one.yields["signal"] for one in found]
        axes.stairs(signal, edges, color=_SIGNAL, linewidth=2, label="signal")
        errors = [one.simulation_error for one in found]
        axes.errorbar(
            edges[:-1] + 0.5, stack, errors, fmt="none", color="k", label="Simulation error"
        )
        positive = np.array([value for value in (*stack, *signal) if value > 0] or [1.0])
        low, high = positive.min() / 2, positive.max()
        for index, one in enumerate(found):
            if one.d_bc and (index == 0 or one.d_bc != found[index - 1].d_bc):
                axes.vlines(index, low, 4 * high, color="k", linewidth=0.8)
                axes.text(index + 0.15, 1.7 * high, f"D_bc from {one.d_bc[0]:g}", size=9)
        labels = [f"{one.score[0]:g}" if one.score else "" for one in found]
        axes.set_xticks(edges[:-1], labels, rotation=90)
        axes.set(yscale="log", ylim=(low, 4 * high * (high / low) ** 0.3), xlim=(0, len(found)))
        axes.set(title=name, xlabel="Lower edge of the score bin")
        axes.set_ylabel(f"Events at {results.luminosities[-1]:g}/fb")
        axes.minorticks_off()
        axes.legend(loc="upper center", ncols=3, columnspacing=1)
    return figure


@styled
def plot_closure(results: Results) -> Figure | None:
    """Direct tagging over efficiency weighting, in the cells of the closure test."""
    tested = {name: one for name, one in results.tagging.items() if one.p_value is not None}
    if not tested:
        return None
    figure, every = panels(len(tested), width=5.8, height=4)
    for axes, (name, tagging) in zip(every, tested.items(), strict=True):
        for process, colour in zip(PROCESSES, (_SIGNAL, *PALETTE), strict=False):
            points = [
                (index, cell.direct / cell.weighted, cell.error / cell.weighted)
                for index, cell in enumerate(tagging.cells)
                if cell.process == process and cell.weighted > 0
            ]
            if points:
                places, ratios, errors = np.transpose(points)
                axes.errorbar(places, ratios, errors, fmt="o", color=colour, label=process, ms=4)
        axes.axhline(1, color="k", linewidth=0.8)
        axes.set(title=f"{name.capitalize()}: p = {tagging.p_value:.2g}", xticks=[])
        axes.set(xlabel="Cells, from tight to loose", ylabel="Direct / weighted")
        axes.margins(y=0.3)
        axes.legend(loc="upper center", ncols=4, columnspacing=0.6, handletextpad=0)
    return figure


@styled
def plot_efficiency(results: Results) -> Figure | None:
    """The D_bc efficiency against classifier score, which the calibration takes to be flat."""
    if not results.efficiencies:
        return None
    figure, (axes,) = panels(1)
    for one, colour in zip(results.efficiencies, (PALETTE[0], _SIGNAL, PALETTE[2]), strict=False):
        edges = np.array(one.edges)
        values, errors = np.array([one.values, one.errors], dtype=float)
        flatness = "" if one.p_value is None else f" (flat: p = {one.p_value:.2g})"
        centres, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
        axes.errorbar(
            centres, values, errors, widths, "o", color=colour, label=one.process + flatness, ms=4
        )
    axes.set(xlabel="Classifier score", xlim=(0, 1), ylim=(0, 1.4 * axes.get_ylim()[1]))
    axes.set_ylabel(f"Efficiency of D_bc ≥ {results.efficiencies[0].d_bc:g}")
    axes.legend(loc="upper left")
    return figure
