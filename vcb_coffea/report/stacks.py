"""Drawing distributions as a stack with its uncertainty band and data, over a ratio panel.

The layout is fixed and regions share one pair of axes: measuring text and making axes are most of
what a figure costs.
"""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator
from scipy.special import gammaincinv

from vcb_coffea.histograms.layout import Array
from vcb_coffea.report.names import SIGNAL, SIGNAL_COLOUR, process_colours, process_label
from vcb_coffea.report.style import as_text
from vcb_coffea.results.records import Distribution
from vcb_coffea.results.results import Results

# In bin widths. A region of few bins still needs room for its title.
_NARROWEST, _GAP = 5, 1.0
_BIN_INCHES, _MOST_INCHES = 0.21, 12.0
_BAND: dict[str, Any] = {"facecolor": "none", "edgecolor": "0.25", "hatch": "////", "lw": 0}


@dataclass(frozen=True)
class _Bins:
    """Where the bins lie along the x axis. They need not touch."""

    left: Array
    right: Array

    def outline(self, *rows: Array) -> list[Any]:
        """x, and then each row, as steps that break at the gaps."""
        gaps = 2 * (1 + np.flatnonzero(~np.isclose(self.left[1:], self.right[:-1])))
        lines = np.column_stack([self.left, self.right]).ravel(), *(r.repeat(2) for r in rows)
        return [np.insert(line, gaps, np.nan) for line in lines]


def room(region: Distribution) -> float:
    """What it takes of a figure's width, in bins."""
    return max(len(region.error), _NARROWEST) + _GAP


def draw_control(results: Results, plot: Distribution) -> Figure:
    """One distribution on its own axis."""
    figure, upper, lower = _frame(4.6, right=0.2, bottom=0.6)
    edges = np.array(plot.edges or range(len(plot.error) + 1), dtype=float)
    legend = _draw(results, [plot], _Bins(edges[:-1], edges[1:]), upper, lower, headroom=0.42)
    upper.legend(*legend, loc="upper center", ncols=2, fontsize=9, labelspacing=0.25)
    upper.set_title(as_text(plot.title))
    if plot.categories:
        names = [as_text(name) for name in plot.categories]
        lower.set_xticks(edges[:-1] + 0.5, names, size=10 if len(names) < 8 else 7)
    else:
        is_count = bool((edges % 1 == 0.5).all())
        lower.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=is_count))
    _set_x(upper, lower, edges[0], edges[-1], plot.axis)
    return figure


def draw_regions(results: Results, regions: Sequence[Distribution], heading: str) -> Figure:
    """Side by side, with bins at equal width, as those of a score crowd near 1."""
    starts = np.cumsum([0, *map(room, regions)])
    inches = float(np.clip(_BIN_INCHES * starts[-1], 3.6, _MOST_INCHES))
    names = [n for one in regions for n in [f"{e:.6g}" for e in one.edges] or one.categories]
    bottom = 0.42 + 0.07 * min(max(map(len, names)), 20)
    figure, upper, lower = _frame(inches, right=2.1, bottom=bottom)
    edges = [
        np.linspace(start, stop - _GAP, len(one.error) + 1)
        for one, start, stop in zip(regions, starts, starts[1:], strict=False)
    ]
    bins = _Bins(np.concatenate([e[:-1] for e in edges]), np.concatenate([e[1:] for e in edges]))
    legend = _draw(results, regions, bins, upper, lower, headroom=0.16)
    upper.legend(*legend, loc="upper left", bbox_to_anchor=(1, 1), fontsize=10)
    shared, titles = _titles([one.title for one in regions])
    upper.set_title(
        as_text(f"{shared}: {heading}" if shared else heading[:1].upper() + heading[1:])
    )
    places: list[float] = []
    for one, own, title in zip(regions, edges, titles, strict=True):
        letters = max(6, int(13 * inches * room(one) / starts[-1]))
        # A region with no label is titled by its name, whose underscores stand for spaces.
        title = title.replace("_", " ") if title.isidentifier() and title.islower() else title
        text = "\n".join(as_text(line) for line in textwrap.wrap(title, letters))
        across = upper.get_xaxis_transform()
        upper.text(own.mean(), 0.97, text, transform=across, ha="center", va="top", size=10)
        places += (own if one.edges else (own[1:] + own[:-1]) / 2).tolist()
    for axes in upper, lower:
        across = axes.get_xaxis_transform()
        axes.vlines(starts[1:-1] - _GAP / 2, 0, 1, transform=across, color="k", linewidth=0.6)
    lower.set_xticks(
        places, map(as_text, names), rotation=90, size=min(9, 60 * inches / starts[-1])
    )
    lower.tick_params(axis="x", top=False, length=3)
    _set_x(upper, lower, -_GAP / 2, starts[-1] - _GAP / 2, regions[0].axis)
    return figure


def _titles(titles: list[str]) -> tuple[str, list[str]]:
    """What they all start with, such as "Boosted, ", and the rest of each."""
    parts = [re.split("[,:] ", title, maxsplit=1) for title in titles]
    if all(len(one) == 2 and one[0] == parts[0][0] for one in parts):
        return parts[0][0], [rest for _, rest in parts]
    return "", titles


def _frame(inches: float, right: float, bottom: float) -> tuple[Figure, Axes, Axes]:
    left, ratio, gap, main, top = 0.85, 1.0, 0.08, 3.2, 0.27
    width, height = left + inches + right, bottom + ratio + gap + main + top
    figure = plt.figure(figsize=(width, height), layout="none")
    upper, lower = (
        figure.add_axes((left / width, start / height, inches / width, size / height))
        for start, size in ((bottom + ratio + gap, main), (bottom, ratio))
    )
    for axes in upper, lower:
        axes.yaxis.set_label_coords(-0.6 / inches, 1)
    lower.xaxis.set_label_coords(1, -(bottom - 0.28) / ratio)
    return figure, upper, lower


def _set_x(upper: Axes, lower: Axes, low: float, high: float, label: str) -> None:
    upper.set(xlim=(low, high), xticks=[])
    lower.set(xlim=(low, high), xlabel=as_text(label))


def _draw(
    results: Results,
    plots: Sequence[Distribution],
    bins: _Bins,
    upper: Axes,
    lower: Axes,
    headroom: float,
) -> tuple[list[Any], list[str]]:
    """Both panels. It returns the legend's artists and labels."""
    names = dict.fromkeys(name for one in plots for name in one.processes)
    rows = {
        name: np.concatenate([one.processes.get(name, [0.0] * len(one.error)) for one in plots])
        for name in names
    }
    error = np.concatenate([one.error for one in plots])
    total, signal = sum(rows.values(), 0 * error), rows.get(SIGNAL, 0 * error)
    data = np.array([n for one in plots for n in one.data or [None] * len(one.error)], float)
    has_data = np.concatenate([[one.data is not None] * len(one.error) for one in plots])

    legend: list[tuple[Any, str]] = []
    colours, stack = process_colours(results), 0 * total
    # The smallest at the bottom, where a logarithmic axis shows it, and the signal on top.
    for name in sorted(rows, key=lambda name: (name == SIGNAL, rows[name].sum())):
        if (rows[name] > 0).any():
            label, top = process_label(results, name), stack + rows[name].clip(min=0)
            area = upper.fill_between(*bins.outline(stack, top), color=colours[label], lw=0)
            legend, stack = [(area, label), *legend], top
    band = upper.fill_between(*bins.outline((total - error).clip(min=0), total + error), **_BAND)

    scale = _set_y(upper, np.fmax(np.fmax(stack, total + error), data), total, signal, headroom)
    if (signal > 0).any():
        (line,) = upper.plot(*bins.outline(scale * signal), color=SIGNAL_COLOUR, lw=1.6)
        note = f" × {scale:.0f}" if scale > 1 else ", unstacked"
        legend.insert(1, (line, process_label(results, SIGNAL) + note))
    legend.append((band, "Uncertainty"))

    per_total = 1 / np.where(total > 0, total, np.nan)
    share, spread = signal * per_total, error * per_total
    lower.fill_between(*bins.outline(1 - share, 1 + 0 * share), color=SIGNAL_COLOUR, lw=0)
    lower.fill_between(*bins.outline(1 - spread, 1 + spread), **_BAND)
    lower.axhline(1, color="k", linewidth=0.6)
    # Where there are data, they set the range, as the signal's share would squash them.
    shown = data * per_total - 1 if np.isfinite(data).any() else share
    reach = np.nanmax([0.02, *spread, *abs(shown)])
    step = next((step for step in (0.02, 0.05, 0.1, 0.2) if reach < 1.8 * step), 0.5)
    lower.set(ylim=(1 - 1.9 * step, 1 + 1.9 * step), yticks=[1 - step, 1, 1 + step])
    lower.set_ylabel("Data / pred." if has_data.any() else "Rel. to pred.", size=11)

    if (seen := np.isfinite(data)).any():
        centres, counts = ((bins.left + bins.right) / 2)[seen], data[seen]
        bars = _poisson_errors(counts)
        style: dict[str, Any] = {"fmt": "o", "color": "k", "ms": 3.5, "lw": 1}
        legend.insert(0, (upper.errorbar(centres, counts, bars, **style), "Data"))
        lower.errorbar(centres, counts * per_total[seen], bars * per_total[seen], **style)
        # A point beyond the panel must not simply vanish.
        for side, marker in (1, "^"), (-1, "v"):
            beyond = centres[side * (counts * per_total[seen] - 1) > 1.9 * step]
            lower.plot(beyond, np.full(len(beyond), 1 + side * 1.7 * step), marker, color="k", ms=4)
    if (blind := has_data & ~seen).any():
        for axes in upper, lower:
            shade = axes.fill_between(
                *bins.outline(np.where(blind, 1.0, np.nan)),
                transform=axes.get_xaxis_transform(),
                color="0.88",
                linewidth=0,
                zorder=0,
            )
        legend.append((shade, "Blind"))
    return [artist for artist, _ in legend], [as_text(label) for _, label in legend]


def _set_y(axes: Axes, tops: Array, total: Array, signal: Array, headroom: float) -> float:
    """It returns the factor that makes the signal's line visible."""
    high, filled = max(tops.max(), 1e-9), total[total > 0]
    axes.set_ylabel("Events / bin")
    if filled.size and filled.max() > 50 * filled.min():
        lowest = min([filled.min(), *np.sort(signal[signal > 0])[-len(signal) * 3 // 4 :][:1]])
        low = max(lowest, 1e-8 * high) / 3
        axes.set(yscale="log", ylim=(low, low * (high / low) ** (1 / (1 - headroom))))
        axes.yaxis.set_minor_locator(NullLocator())
        return 1
    axes.set_ylim(0, high / (1 - headroom))
    # An offset would lie on the title, so the power of ten goes in the label.
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], prune="lower"))
    if high > 5000:
        power = int(np.log10(high))
        axes.yaxis.set_major_formatter(lambda value, _: f"{value / 10**power:g}")
        axes.set_ylabel(rf"$\mathregular{{10^{{{power}}}}}$ events / bin")
    if signal.max() <= 0:
        return 1
    most = max(0.7 * high / signal.max(), 1)
    return float(max(f for f in np.array([1, 2, 5]) * 10 ** np.floor(np.log10(most)) if f <= most))


def _poisson_errors(counts: Array) -> Array:
    """Down and up, to the ends of Garwood's 68% interval."""
    low = np.where(counts > 0, gammaincinv(np.maximum(counts, 1e-9), 0.158655), 0)
    return np.array([counts - low, gammaincinv(counts + 1, 0.841345) - counts]).clip(min=0)
