"""What all figures share: mplhep's style, and a footer with the caveats and models."""

import functools
import textwrap
from collections.abc import Callable

import matplotlib.pyplot as plt
import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vcb_coffea.report.result_tables import labels
from vcb_coffea.statistics.results import Results

Plot = Callable[[Results], Figure | None]

COLOURS = {"boosted": "#5790fc", "resolved": "#f89c20", "combined": "#e42536"}
# Petroff's palette for ten series, which readers with colour blindness can tell apart.
PALETTE = (
    "#3f90da",
    "#ffa90e",
    "#94a4a2",
    "#832db6",
    "#a96b59",
    "#92dadd",
    "#b9ac70",
    "#e76300",
    "#717581",
    "#bd1f01",
)
UNCERTAINTY = "Δ|Vcb| / |Vcb|"

_STYLE = mplhep.style.CMS | {
    "font.family": ["TeX Gyre Heros", "DejaVu Sans"],
    "font.size": 12,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.linewidth": 1,
    "axes.unicode_minus": True,
    "mathtext.fontset": "dejavusans",
    **{f"{axis}tick.major.size": 7 for axis in "xy"},
    **{f"{axis}tick.minor.size": 3.5 for axis in "xy"},
    # Minor ticks are a large part of the time that a report takes.
    **{f"{axis}tick.minor.visible": False for axis in "xy"},
}


def as_text(label: str) -> str:
    """Keep matplotlib from reading a user's dollar signs as mathematics."""
    return label.replace("$", r"\$")


def panels(count: int, width: float = 5.0, height: float = 4.4) -> tuple[Figure, list[Axes]]:
    size = max(6.5, width * count), height
    figure, axes = plt.subplots(1, count, figsize=size, layout="constrained")
    return figure, list(np.atleast_1d(axes))


def styled(draw: Plot) -> Plot:
    """A plot gives None where the results hold nothing for it."""

    @functools.wraps(draw)
    def plot(results: Results) -> Figure | None:
        with plt.style.context(_STYLE):
            figure = draw(results)
            if figure is None:
                return None
            width, height = figure.get_size_inches()
            lines = textwrap.wrap(" · ".join(labels(results)), int(width * 17))
            figure.set_size_inches(width, height + 0.14 * len(lines))
            footer = "\n".join(lines)
            figure.supxlabel(footer, x=0.01, ha="left", size=8, color="0.3", parse_math=False)
            # Lay out once, and not again for each format that it is saved in.
            if engine := figure.get_layout_engine():
                engine.execute(figure)
            figure.set_layout_engine(None)
        plt.close(figure)
        return figure

    return plot
