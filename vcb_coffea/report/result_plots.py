"""Figures of the precision. Each takes `Results` and returns a matplotlib figure."""

from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from vcb_coffea.report.names import PALETTE, fit_colours, titled
from vcb_coffea.report.style import PER_FB, as_text, panels, styled, uncertainty_label
from vcb_coffea.results.results import Results
from vcb_coffea.results.summary import KINDS, parts_of

_PARTS = {
    "stat": ("Data statistics", "#1b3a57"),
    "flavour_tag": ("Flavour tagging", "#2a9d8f"),
    "d_bc": ("D_bc calibration", "#e9c46a"),
    "mc_stat": ("Simulation statistics", "#9c9ca1"),
    "other_syst": ("Other systematics", "#c849a9"),
}


@styled()
def plot_breakdown(results: Results) -> Figure | None:
    """The parts of the uncertainty, of the measurement and of the count."""
    tables = {"Measurement": results.measurement, "The paper's count": results.precision}
    rows = {
        title: found
        for title, table in tables.items()
        if (found := [(f, key, p) for f, row in table.items() for key, p in row.items() if p.total])
    }
    if not rows:
        return None
    quoted = [one for row in rows.values() for _, _, one in row]
    used = [part for part in parts_of(quoted)[1:] if any(one.part(part) for one in quoted)]
    styles = {part: (part, colour) for part, colour in zip(used, cycle(PALETTE))} | _PARTS
    inches = min(3.2 + 0.95 * max(map(len, rows.values())), 16)
    figure, every = panels(len(rows), width=inches, height=3.3, columns=1)
    width = 0.8 / len(used)
    for axes, (title, row) in zip(every, rows.items(), strict=True):
        starts = np.arange(len(row)) - 0.4
        totals = [one.total or 0.0 for _, _, one in row]
        axes.hlines(totals, starts, starts + 0.8, color="k", label="Total")
        for index, part in enumerate(used):
            heights, (label, colour) = [one.part(part) or 0 for *_, one in row], styles[part]
            places = starts + width * (index + 0.5)
            axes.bar(places, heights, width, color=colour, label=as_text(label))
        names = [f"{as_text(titled(fit))}\n{key} {PER_FB}" for fit, key, _ in row]
        axes.set_xticks(range(len(row)), names, size=10)
        axes.tick_params(axis="x", length=0)
        axes.set(title=title, ylabel=uncertainty_label(results), ylim=(0, 1.1 * max(totals)))
    every[0].legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=10)
    return figure


@styled(lambda results: [one.luminosity for one in results.toys])
def plot_toys(results: Results) -> Figure | None:
    """The pulls of the pseudo-experiments."""
    if not results.toys:
        return None
    figure, (axes,) = panels(1)
    for one in results.toys:
        axes.stairs(
            np.array(one.pull_counts) / one.toys / np.diff(one.pull_edges),
            one.pull_edges,
            color=fit_colours(results)[one.fit],
            linewidth=2.5 if one.kind == "measurement" else 1,
            label=f"{as_text(titled(one.fit))} {KINDS[one.kind]}: "
            f"covers {one.coverage:.3f} ± {one.coverage_error:.3f}",
        )
    pull = np.linspace(-4, 4, 101)
    axes.plot(pull, np.exp(-(pull**2) / 2) / np.sqrt(2 * np.pi), "k:", label="Unit Gaussian")
    axes.set(xlabel="Signed √(−2 Δ ln L) at the true μ", ylabel="Density", xlim=(-4, 4))
    axes.set_ylim(0, (1.2 + 0.1 * len(results.toys)) * axes.get_ylim()[1])
    axes.legend(loc="upper left", fontsize=10)
    return figure
