"""The figure of a search: its limits and their bands, along the scan."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vcb_coffea.report.style import PER_FB, as_text, panels, styled
from vcb_coffea.results.records import Limit
from vcb_coffea.results.results import Results


def _draw(axes: Axes, limits: dict[str, Limit], is_scan: bool) -> None:
    places = np.array(list(map(float, limits)) if is_scan else range(len(limits)), float)
    rows = list(limits.values())
    if len(rows) == 1:  # a band needs a width
        places, rows = places + np.array([-0.4, 0.4]), rows * 2

    def column(key: str) -> list[float]:
        return [np.nan if (value := getattr(one, key)) is None else value for one in rows]

    for sigmas, colour in ((2, "#f5bb54"), (1, "#607641")):
        ends = column(f"minus_{sigmas}"), column(f"plus_{sigmas}")
        axes.fill_between(places, *ends, color=colour, lw=0, label=f"Expected ± {sigmas}σ")
    axes.plot(places, column("expected"), "k--", label="Expected")
    if data := next((one.data for one in rows if one.data), None):
        label = "Observed" if data == "observed" else "With the injected signal"
        axes.plot(places, column("observed"), "ko-", ms=4, label=label)
    if not is_scan or len(limits) == 1:
        ticks = list(map(float, limits)) if is_scan else range(len(limits))
        axes.set_xticks(ticks, map(as_text, limits))
    axes.set(xlim=(places[0], places[-1]), ylim=(0, 1.45 * axes.dataLim.y1))
    axes.ticklabel_format(axis="y", scilimits=(-4, 4))
    axes.legend(loc="upper left", ncols=2, fontsize=10, reverse=True)


@styled(lambda results: [float(key) for row in results.limits.values() for key in row])
def plot_limits(results: Results) -> Figure | None:
    by_luminosity: dict[str, dict[str, Limit]] = {}
    for point, row in results.limits.items():
        for key in (key for key, one in row.items() if one.expected):
            by_luminosity.setdefault(key, {})[point] = row[key]
    if not by_luminosity or results.scan is None:
        return None
    # A point without a number has its fit's name, which starts with a letter.
    is_scan = not any(point[0].isalpha() for point in results.limits)
    figure, every = panels(len(by_luminosity), width=5.6)
    for axes, (key, limits) in zip(every, by_luminosity.items(), strict=True):
        _draw(axes, limits, is_scan)
        axes.set(xlabel=as_text(results.scan.axis), title=f"95% CL upper limits, {key} {PER_FB}")
        axes.set_ylabel(as_text(results.scan.quantity))
    return figure
