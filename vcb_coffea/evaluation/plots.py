"""Figures of one evaluation or of several together, drawn from their tables."""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib.style
import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import NDArray

from vcb_coffea.evaluation.results import Evaluation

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
_LINES, _MARKERS = ("-", "--", ":", "-."), "osD^v"
_PANELS_A_ROW = 3


class _Tagger(NamedTuple):
    """An evaluation, and what tells it from the others in a figure."""

    evaluation: Evaluation
    name: str
    """Empty if there are no others."""
    colour: str
    line: str
    marker: str

    def label(self, text: str) -> str:
        return f"{text}, {self.name}" if self.name else text


def _taggers(evaluations: Sequence[Evaluation]) -> list[_Tagger]:
    # Between two dollar signs, matplotlib would read a path as a formula.
    names = [each.name.replace("$", r"\$") if len(evaluations) > 1 else "" for each in evaluations]
    return list(map(_Tagger, evaluations, names, cycle(PALETTE), cycle(_LINES), cycle(_MARKERS)))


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


def _band(axes: Axes, rows: Rows, x: str, y: str, **style: Any) -> None:
    rows = [row for row in rows if row[y]]
    (line,) = axes.plot(_column(rows, x), _column(rows, y), **style)
    # A rejection with no upper bound has a band that leaves the figure.
    bounds = _column(rows, "low"), np.nan_to_num(_column(rows, "high"), nan=1e9)
    axes.fill_between(_column(rows, x), *bounds, color=line.get_color(), alpha=0.25, linewidth=0)


def _bins(axes: Axes, rows: Rows, tagger: _Tagger, label: str, colour: str) -> None:
    start, stop, value = (_column(rows, name) for name in ("from", "to", "efficiency"))
    errors = [value - _column(rows, "low"), _column(rows, "high") - value]
    centre, half_width = (start + stop) / 2, (stop - start) / 2
    style: dict[str, Any] = {"ms": 4, "color": colour, "label": tagger.label(label)}
    if tagger.line != "-":
        style |= {"ms": 6, "markerfacecolor": "none", "elinewidth": 0.6}
    axes.errorbar(centre, value, errors, half_width, tagger.marker, **style)


def _roc(taggers: Sequence[_Tagger]) -> Figure:
    """One tagger's curves share a few panels. Several taggers meet in a panel for each curve."""
    curves: dict[str, list[tuple[Rows, dict[str, str]]]] = {}
    for tagger in taggers:
        for row in tagger.evaluation.rows("auc"):
            names = {key: row[key] for key in ("discriminant", "signal", "background")}
            contest = "{signal} vs {background}, {discriminant}".format(**names)
            area = f"AUC {row['AUC']:.3f} ± {(row['high'] - row['low']) / 2:.3f}"
            if tagger.name:
                title, style = contest, {"label": tagger.label(area), "color": tagger.colour}
                style["linestyle"] = tagger.line
            else:
                title = f"{_family(tagger.evaluation.kind, row['signal'])} jets"
                style = {"label": f"{contest}: {area}"}
            curves.setdefault(title, []).append((tagger.evaluation.rows("roc", **names), style))
    figure, panels = _panels(min(len(curves), _PANELS_A_ROW), -(-len(curves) // _PANELS_A_ROW))
    for axes, (title, drawn) in zip(panels, curves.items(), strict=False):
        for rows, style in drawn:
            _band(axes, rows, "signal efficiency", "mistag", **style)
        axes.set(xlabel="Signal efficiency", ylabel="Background efficiency", title=title)
        # Room above the curves for the legend.
        axes.set(yscale="log", xlim=(0, 1), ylim=(1e-4, 10 ** (0.35 * len(drawn))))
        axes.set_yticks(10.0 ** np.arange(-4, 1))
        axes.legend(loc="upper left", fontsize=8)
    for unused in panels[len(curves) :]:
        unused.remove()
    return figure


def _family(kind: str, signal: str) -> str:
    if kind == "large_r":
        return "HVV" if signal == "HVV" else "Two-prong"
    return signal if signal in ("b", "c") else "Other"


def _efficiency(taggers: Sequence[_Tagger]) -> Figure:
    figure, panels = _panels(2, 2)
    places = [(variable, flavour) for variable in ("pt", "abs_eta") for flavour in ("b", "light")]
    for axes, (variable, flavour) in zip(panels, places, strict=True):
        for tagger in taggers:
            rows = tagger.evaluation.rows("efficiency", variable=variable, flavour=flavour)
            points = _grouped(rows, "working point").items()
            for colour, ((point,), bins) in zip(cycle(PALETTE), points):
                _bins(axes, bins, tagger, f"Working point {point}", colour)
        axes.set(xlabel="Jet |η|", ylabel=f"Efficiency, {flavour} jets")
        if variable == "pt":
            ticks = (20, 50, 100, 200, 500, 1000)
            axes.set(xlabel="Jet pT [GeV]", xscale="log", xlim=(ticks[0], ticks[-1]))
            axes.set_xticks(ticks, map(str, ticks))
            axes.tick_params(axis="x", which="minor", labelbottom=False)
        axes.set(**{"ylim": (0, 1.05)} if flavour == "b" else {"yscale": "log", "ylim": (1e-4, 1)})
        if axes.has_data() and flavour == "b":
            axes.legend(loc="lower center")
    return figure


def _regions(taggers: Sequence[_Tagger]) -> Figure:
    figure, panels = _panels(1, len(taggers))
    for axes, tagger in zip(panels, taggers, strict=True):
        _region_table(axes, _grouped(tagger.evaluation.rows("regions"), "flavour"))
        axes.set(xlabel="Tag region", title=tagger.name)
    return figure


def _region_table(axes: Axes, by_flavour: dict[tuple[Any, ...], Rows]) -> None:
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


def _kc_scan(taggers: Sequence[_Tagger]) -> Figure:
    figure, (axes,) = _panels(1)
    for tagger in taggers:
        backgrounds = _grouped(tagger.evaluation.rows("kc_scan"), "background").items()
        for colour, ((flavour,), rows) in zip(cycle(PALETTE), backgrounds):
            label = tagger.label(f"{flavour} jets")
            _band(axes, rows, "k_c", "rejection", label=label, color=colour, linestyle=tagger.line)
        for best in tagger.evaluation.rows("kc_best"):
            label = tagger.label("Highest product")
            axes.axvline(best["k_c"], color="0.4", linestyle=tagger.line, label=label)
    axes.set(xlabel="k_c", ylabel="Rejection at 70% b efficiency", ylim=(1, 1e5))
    axes.set(yscale="log")
    axes.legend()
    return figure


def _d_bc_mass(taggers: Sequence[_Tagger]) -> Figure:
    names = dict.fromkeys(row["jets"] for t in taggers for row in t.evaluation.rows("d_bc_mass"))
    figure, panels = _panels(len(names))
    for axes, name in zip(panels, names, strict=True):
        for tagger in taggers:
            cuts = _grouped(
                tagger.evaluation.rows("d_bc_mass", jets=name), "QCD mistag", "threshold"
            )
            for colour, ((mistag, cut), bins) in zip(cycle(PALETTE), cuts.items()):
                _bins(axes, bins, tagger, f"D_bc ≥ {cut:.3g} ({mistag:.1%} of QCD)", colour)
        axes.set(xlabel="Soft-drop mass [GeV]", ylabel=f"Efficiency, {name} jets")
        axes.set(**{"yscale": "log", "ylim": (1e-4, 3)} if name == "QCD" else {"ylim": (0, 1.3)})
        axes.legend(loc="upper left")
    return figure


_PLOTS: dict[str, Callable[[Sequence[_Tagger]], Figure]] = {
    "roc": _roc,
    "efficiency": _efficiency,
    "regions": _regions,
    "kc_scan": _kc_scan,
    "d_bc_mass": _d_bc_mass,
}


def figures(*evaluations: Evaluation) -> Iterator[tuple[str, Figure]]:
    """Each figure that there is a table for, by its name. Taggers of one kind share figures."""
    if len({evaluation.kind for evaluation in evaluations}) > 1:
        raise ValueError("small-R and large-R taggers cannot share figures")
    for name, draw in _PLOTS.items():
        if taggers := [t for t in _taggers(evaluations) if name in t.evaluation.tables]:
            with matplotlib.style.context(STYLE):
                figure = draw(taggers)
                names = "; ".join(tagger.evaluation.name for tagger in taggers)
                footer = f"{names}; 68% statistical intervals"
                figure.supxlabel(footer, x=0.01, ha="left", size=8, color="0.3", parse_math=False)
                # Still within the style, which saving needs too.
                yield name, figure
