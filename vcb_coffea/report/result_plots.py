"""Figures of the precision. Each takes `Results` and returns a matplotlib figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from vcb_coffea.report.style import COLOURS, PALETTE, UNCERTAINTY, panels, styled
from vcb_coffea.statistics import published
from vcb_coffea.statistics.results import Results, luminosity_key

_PARTS = {
    "stat": "Data statistics",
    "flavour_tag": "Flavour tagging",
    "d_bc": "D_bc calibration",
    "mc_stat": "Simulation statistics",
    "other_syst": "Other systematics",
}


def _draw_curves(axes: Axes, results: Results, scenario: str) -> None:
    has_simulation = False
    for curve in results.curves:
        if curve.scenario == scenario:
            colour = COLOURS[curve.fit]
            axes.plot(curve.luminosity, curve.total, color=colour, label=curve.fit.capitalize())
            if not np.allclose(curve.total, curve.without_mc_stat):
                axes.plot(curve.luminosity, curve.without_mc_stat, "--", color=colour)
                has_simulation = True
    if has_simulation:
        axes.plot([], [], "k--", label="No simulation statistics")
    axes.set(xscale="log", xlabel="Integrated luminosity (1/fb)", ylabel=UNCERTAINTY)
    axes.set_xticks(results.luminosities, map(luminosity_key, results.luminosities))
    axes.xaxis.set_minor_locator(NullLocator())


def _finish_curves(axes: Axes) -> None:
    low, high = axes.dataLim.intervaly
    if high > 7 * low:
        axes.set(yscale="log", ylim=(low / 1.3, high * (high / low) ** 0.3))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(0, 1.35 * high)
    axes.legend(loc="upper right", ncols=2)


@styled
def plot_luminosity(results: Results) -> Figure | None:
    """Total uncertainty against luminosity, with the shape fits and the paper's values."""
    if not results.curves:
        return None
    figure, (axes,) = panels(1, width=7.5, height=5)
    _draw_curves(axes, results, "nominal")
    for fit, colour in COLOURS.items():
        shapes = {k: p.total for k, p in results.shape_precision.get(fit, {}).items() if p.total}
        paper = {
            k: p["total"]
            for k, p in published.PRECISION[fit].items()
            if k in results.precision[fit]
        }
        axes.plot(list(map(float, shapes)), list(shapes.values()), "s", color=colour)
        axes.plot(list(map(float, paper)), list(paper.values()), "o", color=colour, mfc="none")
    if results.shape_gains:
        axes.plot([], [], "ks", label="Shape fit")
    axes.plot([], [], "ko", mfc="none", label="Paper")
    _finish_curves(axes)
    return figure


@styled
def plot_scenarios(results: Results) -> Figure | None:
    """The same with smaller flavour-tagging uncertainties."""
    if not results.curves:
        return None
    titles = {"halved": "halved", "inverse_sqrt": "falling as 1/√L from 140/fb"}
    figure, both = panels(2, width=5.8)
    for axes, (scenario, title) in zip(both, titles.items(), strict=True):
        _draw_curves(axes, results, scenario)
        axes.set_title(f"Flavour-tagging uncertainties {title}")
        _finish_curves(axes)
    return figure


@styled
def plot_breakdown(results: Results) -> Figure | None:
    """The parts of each counting fit's uncertainty."""
    fits = {
        fit: row for fit, row in results.precision.items() if any(p.total for p in row.values())
    }
    if not fits:
        return None
    used = [
        part for part in _PARTS if any(getattr(p, part) for r in fits.values() for p in r.values())
    ]
    figure, every = panels(len(fits), width=4, height=4)
    width = 0.8 / len(used)
    for axes, (fit, row) in zip(every, fits.items(), strict=True):
        quoted = {key: one for key, one in row.items() if one.total}
        starts = np.arange(len(quoted)) - 0.4
        for index, part in enumerate(used):
            heights = [getattr(one, part) for one in quoted.values()]
            places = starts + width * (index + 0.5)
            axes.bar(places, heights, width, color=PALETTE[index], label=_PARTS[part])
        totals = [one.total or 0.0 for one in quoted.values()]
        axes.hlines(totals, starts, starts + 0.8, color="k", label="Total")
        axes.set_xticks(range(len(quoted)), [f"{key}/fb" for key in quoted])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set(title=fit.capitalize(), ylabel=UNCERTAINTY, ylim=(0, 1.1 * max(totals)))
    figure.legend(
        *every[0].get_legend_handles_labels(), loc="outside upper left", ncols=2 * len(fits)
    )
    return figure


@styled
def plot_toys(results: Results) -> Figure | None:
    """The pulls of the pseudo-experiments."""
    if not results.toys:
        return None
    figure, (axes,) = panels(1)
    for study in results.toys:
        density = np.array(study.pull_counts) / study.toys / np.diff(study.pull_edges)
        label = (
            f"{study.fit.capitalize()}: covers {study.coverage:.3f} ± {study.coverage_error:.3f}"
        )
        axes.stairs(density, study.pull_edges, color=COLOURS[study.fit], linewidth=1.5, label=label)
    pull = np.linspace(-4, 4, 101)
    axes.plot(pull, np.exp(-(pull**2) / 2) / np.sqrt(2 * np.pi), "k:", label="Unit Gaussian")
    axes.set(xlabel="Signed √(−2 Δ ln L) at the true μ", ylabel="Density", xlim=(-4, 4))
    axes.set_ylim(0, 1.45 * axes.get_ylim()[1])
    axes.legend(loc="upper left")
    return figure
