"""Figures of the precision against luminosity."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from vcb_coffea.report.names import fit_colours, titled
from vcb_coffea.report.style import PER_FB, as_text, panels, styled, uncertainty_label
from vcb_coffea.results.content import PrecisionTable, luminosity_key
from vcb_coffea.results.results import Results
from vcb_coffea.wcb.paper import published

Totals = Mapping[str, Mapping[str, float]]


def _totals(table: PrecisionTable) -> Totals:
    found = {fit: {k: p.total for k, p in row.items() if p.total} for fit, row in table.items()}
    return {fit: row for fit, row in found.items() if row}


def _draw_points(axes: Axes, results: Results, totals: Totals, label: str, **style: Any) -> None:
    colours = fit_colours(results)
    for fit, row in totals.items():
        axes.plot(list(map(float, row)), list(row.values()), color=colours[fit], **style)
    if any(totals.values()):
        axes.plot([], [], color="k", label=label, **style)


def _draw_curves(axes: Axes, results: Results, scenario: str) -> None:
    curves, colours = [c for c in results.curves if c.scenario == scenario], fit_colours(results)
    simulated = [one for one in curves if not np.allclose(one.total, one.without_mc_stat)]
    for one in curves:
        axes.plot(one.luminosity, one.total, color=colours[one.fit], lw=1.2)
    for one in simulated:
        axes.plot(one.luminosity, one.without_mc_stat, "--", color=colours[one.fit], lw=1.2)
    if curves:
        axes.plot([], [], "k", lw=1.2, label="Count")
    if simulated:
        axes.plot([], [], "k--", lw=1.2, label="Count, no simulation error")


def _finish_curves(axes: Axes, results: Results) -> None:
    axes.set(xscale="log", xlabel=f"Integrated luminosity [{PER_FB}]")
    axes.set_ylabel(uncertainty_label(results))
    axes.set_xticks(results.luminosities, map(luminosity_key, results.luminosities))
    axes.xaxis.set_minor_locator(NullLocator())
    drawn = {line.get_color() for line in axes.lines if np.size(line.get_xdata())}
    if not drawn:
        return
    low, high = axes.dataLim.intervaly
    if high > 7 * low:
        axes.set(yscale="log", ylim=(low / 1.3, high * (high / low) ** 0.4))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(0, 1.45 * high)
    fits = {*results.measurement, *results.precision, *results.shape_precision}
    for fit, colour in fit_colours(results).items():
        if colour in drawn and fit in fits:
            axes.plot([], [], color=colour, lw=6, label=as_text(titled(fit)))
    axes.legend(loc="upper right", ncols=2, fontsize=10)


@styled()
def plot_luminosity(results: Results) -> Figure | None:
    """Total uncertainty against luminosity, of every kind of fit and of the paper."""
    measured = _totals(results.measurement)
    if not (measured or results.curves):
        return None
    figure, (axes,) = panels(1, width=7.5, height=5)
    _draw_points(axes, results, measured, "Measurement", marker="D", lw=2.5, zorder=3)
    _draw_curves(axes, results, "nominal")
    _draw_points(axes, results, _totals(results.shape_precision), "Shape fit", marker="s", ls="")
    paper = {
        fit: {k: p["total"] for k, p in published.PRECISION.get(fit, {}).items() if k in row}
        for fit, row in (results.measurement | results.precision).items()
        if fit not in results.quantities
    }
    _draw_points(axes, results, paper, "Paper", marker="o", mfc="none", ls="")
    _finish_curves(axes, results)
    return figure


@styled()
def plot_scenarios(results: Results) -> Figure | None:
    """The counting fits with smaller flavour-tagging uncertainties."""
    if not results.curves:
        return None
    titles = {"halved": "halved", "inverse_sqrt": rf"falling as $1/\sqrt{{L}}$ from 140 {PER_FB}"}
    figure, both = panels(2, width=5.8)
    for axes, (scenario, title) in zip(both, titles.items(), strict=True):
        _draw_curves(axes, results, scenario)
        axes.set_title(f"Flavour-tagging errors {title}")
        _finish_curves(axes, results)
    return figure
