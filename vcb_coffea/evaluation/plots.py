"""Figures of an evaluation, drawn from its tables."""

from collections.abc import Callable, Iterator
from typing import Any

import matplotlib.style
import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import NDArray

from vcb_coffea.evaluation.results import Evaluation
from vcb_coffea.report.style import PALETTE

STYLE = mplhep.style.CMS | {
    "font.family": ["TeX Gyre Heros", "DejaVu Sans"],
    "font.size": 12,
    "mathtext.fontset": "dejavusans",
    "axes.linewidth": 1,
    "axes.prop_cycle": cycler(color=PALETTE),
    "legend.fontsize": 9,
    **{f"{axis}tick.major.size": 7 for axis in "xy"},
    **{f"{axis}tick.minor.size": 3.5 for axis in "xy"},
}
Rows = list[dict[str, Any]]


def _column(rows: Rows, name: str) -> NDArray[np.float64]:
    return np.array([row[name] for row in rows], dtype=np.float64)


def _grouped(rows: Rows, *names: str) -> dict[tuple[Any, ...], Rows]:
    groups: dict[tuple[Any, ...], Rows] = {}
    for row in rows:
        groups.setdefault(tuple(row[name] for name in names), []).append(row)
    return groups


def _panels(columns: int, rows: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(max(5.2 * columns, 6.5), 4.4 * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).ravel())


def _band(axes: Axes, rows: Rows, x: str, y: str, label: str) -> None:
    rows = [row for row in rows if row[y]]
    (line,) = axes.plot(_column(rows, x), _column(rows, y), label=label)
    # A rejection with no upper bound has a band that leaves the figure.
    bounds = _column(rows, "low"), np.nan_to_num(_column(rows, "high"), nan=1e9)
    axes.fill_between(_column(rows, x), *bounds, color=line.get_color(), alpha=0.25, linewidth=0)


def _bins(axes: Axes, rows: Rows, label: str) -> None:
    start, stop, value = (_column(rows, name) for name in ("from", "to", "efficiency"))
    errors = [value - _column(rows, "low"), _column(rows, "high") - value]
    axes.errorbar((start + stop) / 2, value, errors, (stop - start) / 2, "o", ms=4, label=label)


def _roc(evaluation: Evaluation) -> Figure:
    def panel_of(row: dict[str, Any]) -> str:
        if evaluation.kind == "large_r":
            return "HVV" if row["signal"] == "HVV" else "Two-prong"
        return str(row["signal"]) if row["signal"] in ("b", "c") else "Other"

    areas = _grouped([row | {"panel": panel_of(row)} for row in evaluation.rows("auc")], "panel")
    figure, panels = _panels(len(areas))
    for axes, ((name,), rows) in zip(panels, areas.items(), strict=True):
        for row in rows:
            names = {key: row[key] for key in ("discriminant", "signal", "background")}
            error = (row["high"] - row["low"]) / 2
            label = "{signal} vs {background}, {discriminant}".format(**names)
            label += f": AUC {row['AUC']:.3f} ± {error:.3f}"
            _band(axes, evaluation.rows("roc", **names), "signal efficiency", "mistag", label)
        axes.set(xlabel="Signal efficiency", ylabel="Background efficiency", title=f"{name} jets")
        # Room above the curves for the legend.
        axes.set(yscale="log", xlim=(0, 1), ylim=(1e-4, 10 ** (0.35 * len(rows))))
        axes.set_yticks(10.0 ** np.arange(-4, 1))
        axes.legend(loc="upper left", fontsize=8)
    return figure


def _efficiency(evaluation: Evaluation) -> Figure:
    figure, panels = _panels(2, 2)
    places = [(variable, flavour) for variable in ("pt", "abs_eta") for flavour in ("b", "light")]
    for axes, (variable, flavour) in zip(panels, places, strict=True):
        rows = evaluation.rows("efficiency", variable=variable, flavour=flavour)
        for (point,), bins in _grouped(rows, "working point").items():
            _bins(axes, bins, f"Working point {point}")
        axes.set(xlabel="Jet |η|", ylabel=f"Efficiency, {flavour} jets")
        if variable == "pt":
            ticks = (20, 50, 100, 200, 500, 1000)
            axes.set(xlabel="Jet pT [GeV]", xscale="log", xlim=(ticks[0], ticks[-1]))
            axes.set_xticks(ticks, map(str, ticks))
            axes.tick_params(axis="x", which="minor", labelbottom=False)
        axes.set(**{"ylim": (0, 1.05)} if flavour == "b" else {"yscale": "log", "ylim": (1e-4, 1)})
        if rows and flavour == "b":
            axes.legend(loc="lower center")
    return figure


def _regions(evaluation: Evaluation) -> Figure:
    figure, (axes,) = _panels(1)
    by_flavour = _grouped(evaluation.rows("regions"), "flavour")
    table = np.array([_column(rows, "efficiency") for rows in by_flavour.values()])
    axes.imshow(table, cmap="Blues", norm=LogNorm(1e-4, 1, clip=True), aspect="auto")
    for y, rows in enumerate(by_flavour.values()):
        for x, row in enumerate(rows):
            value, low, high = (100 * row[name] for name in ("efficiency", "low", "high"))
            text = f"{value:.3g}%\n+{high - value:.2g}\n−{value - low:.2g}"
            axes.text(x, y, text, ha="center", va="center", color="w" if value > 5 else "k")
        axes.set_xticks(range(len(rows)), [row["region"] for row in rows])
    axes.set_yticks(range(len(by_flavour)), [f"{flavour} jets" for (flavour,) in by_flavour])
    axes.tick_params(which="both", length=0)
    axes.set(xlabel="Tag region")
    return figure


def _kc_scan(evaluation: Evaluation) -> Figure:
    figure, (axes,) = _panels(1)
    for (flavour,), rows in _grouped(evaluation.rows("kc_scan"), "background").items():
        _band(axes, rows, "k_c", "rejection", f"{flavour} jets")
    for best in evaluation.rows("kc_best"):
        axes.axvline(best["k_c"], color="0.4", linestyle="--", label="Highest product")
    axes.set(xlabel="k_c", ylabel="Rejection at 70% b efficiency", ylim=(1, 1e5))
    axes.set(yscale="log")
    axes.legend()
    return figure


def _d_bc_mass(evaluation: Evaluation) -> Figure:
    by_jets = _grouped(evaluation.rows("d_bc_mass"), "jets")
    figure, panels = _panels(len(by_jets))
    for axes, ((name,), rows) in zip(panels, by_jets.items(), strict=True):
        for (mistag, cut), bins in _grouped(rows, "QCD mistag", "threshold").items():
            _bins(axes, bins, f"D_bc ≥ {cut:.3g} ({mistag:.1%} of QCD)")
        axes.set(xlabel="Soft-drop mass [GeV]", ylabel=f"Efficiency, {name} jets")
        axes.set(**{"yscale": "log", "ylim": (1e-4, 3)} if name == "QCD" else {"ylim": (0, 1.3)})
        axes.legend(loc="upper left")
    return figure


_PLOTS: dict[str, Callable[[Evaluation], Figure]] = {
    "roc": _roc,
    "efficiency": _efficiency,
    "regions": _regions,
    "kc_scan": _kc_scan,
    "d_bc_mass": _d_bc_mass,
}


def figures(evaluation: Evaluation) -> Iterator[tuple[str, Figure]]:
    """Each figure that the evaluation has a table for, by the table's name."""
    for name, draw in _PLOTS.items():
        if name in evaluation.tables:
            with matplotlib.style.context(STYLE):
                figure = draw(evaluation)
                footer = f"{evaluation.name}; 68% statistical intervals"
                figure.supxlabel(footer, x=0.01, ha="left", size=8, color="0.3", parse_math=False)
                # Still within the style, which saving needs too.
                yield name, figure
