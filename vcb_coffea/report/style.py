"""What all figures share: mplhep's style, physics symbols, and a line with √s and luminosity."""

import functools
from collections.abc import Callable, Sequence

import matplotlib.pyplot as plt
import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vcb_coffea.results.content import luminosity_key
from vcb_coffea.results.results import Results
from vcb_coffea.results.table import SYMBOL, SYMBOLS

Plot = Callable[[Results], Figure | None]

PER_FB = r"$\mathregular{fb^{-1}}$"
_NO_RESULT = "not a physics result"
_HEADER_INCHES = 0.3

_STYLE = mplhep.style.CMS | {
    "font.family": ["TeX Gyre Heros", "DejaVu Sans"],
    "font.size": 12,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    # With a fixed place, matplotlib need not measure every tick label to find one.
    "axes.titley": 1.0,
    "axes.linewidth": 1,
    "axes.unicode_minus": True,
    "mathtext.fontset": "dejavusans",
    **{f"{axis}tick.major.size": 6 for axis in "xy"},
    **{f"{axis}tick.minor.size": 3 for axis in "xy"},
    # Minor ticks are a large part of the time that a report takes.
    **{f"{axis}tick.minor.visible": False for axis in "xy"},
}


def as_text(label: str) -> str:
    """With the physics symbols set properly, and nothing else read as mathematics."""
    if "$" in label or "\\" in label:
        return label.replace("$", r"\$")
    return SYMBOL.sub(lambda one: r"$\mathregular{{{}_{{{}}}}}$".format(*SYMBOLS[one[0]]), label)


def uncertainty_label(results: Results) -> str:
    if results.quantities:
        return "Relative uncertainty"
    return r"$\mathregular{Δ|V_{cb}|\ /\ |V_{cb}|}$"


def panels(
    count: int, width: float = 5.0, height: float = 4.4, columns: int = 3
) -> tuple[Figure, list[Axes]]:
    """`width` and `height` are of each, in inches."""
    columns = min(count, columns)
    rows = int(np.ceil(count / columns))
    figure = plt.figure(figsize=(max(6.5, width * columns), height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def styled(
    luminosities: Callable[[Results], Sequence[float]] = lambda results: results.luminosities,
) -> Callable[[Plot], Plot]:
    """Decorate a plot, which gives None where the results hold nothing for it."""

    def decorate(draw: Plot) -> Plot:
        @functools.wraps(draw)
        def plot(results: Results) -> Figure | None:
            with plt.style.context(_STYLE):
                if (figure := draw(results)) is None:
                    return None
                # Lay out once, and not again for each format that it is saved in.
                if engine := figure.get_layout_engine():
                    engine.execute(figure)
                figure.set_layout_engine(None)
                _add_header(figure, _mark(results), _conditions(results, luminosities(results)))
            plt.close(figure)
            return figure

        return plot

    return decorate


def _mark(results: Results) -> str:
    marks = ["trial"] if results.is_trial else []
    marks += [_NO_RESULT] if any(_NO_RESULT in line.lower() for line in results.caveats) else []
    return ", ".join(marks).capitalize()


def _conditions(results: Results, luminosities: Sequence[float]) -> str:
    parts = [] if results.energy is None else [rf"$\sqrt{{s}}$ = {results.energy:g} TeV"]
    parts += map(luminosity_key, sorted(set(luminosities or results.luminosities)))
    return f"{', '.join(parts)} {PER_FB}"


def _add_header(figure: Figure, left: str, right: str) -> None:
    """In a strip added to the top, so that it suits any layout, cabinetry's too."""
    width, height = figure.get_size_inches()
    share, inches = height / (height + _HEADER_INCHES), figure.dpi_scale_trans
    for legend in figure.legends:
        anchor = legend.get_bbox_to_anchor().transformed(inches.inverted())
        legend.set_bbox_to_anchor(anchor, inches)
    boxes = [axes.get_position() for axes in figure.axes]
    figure.set_size_inches(width, height + _HEADER_INCHES)
    for axes, box in zip(figure.axes, boxes, strict=True):
        axes.set_position((box.x0, box.y0 * share, box.width, box.height * share))
    level = (height + 0.04) / (height + _HEADER_INCHES)
    end = min(max(box.x1 for box in boxes), 1 - 0.1 / width)
    figure.text(end, level, right, ha="right", size=11)
    if left:
        start = min(0.9 / width, *(box.x0 for box in boxes))
        figure.text(start, level, left, size=10, style="italic", color="#bd1f01")
