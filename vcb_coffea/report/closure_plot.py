"""The figure of the closure test."""

import numpy as np
from matplotlib.figure import Figure

from vcb_coffea.report.names import (
    PALETTE,
    process_colours,
    process_label,
    titled,
)
from vcb_coffea.report.style import as_text, panels, styled
from vcb_coffea.results.results import Results


@styled()
def plot_closure(results: Results) -> Figure | None:
    """Direct tagging over efficiency weighting, in the tiers of the closure test."""
    tested = {name: one for name, one in results.tagging.items() if one.p_value is not None}
    if not tested:
        return None
    figure, every = panels(len(tested), width=4.4, height=4)
    colours = process_colours(results)
    for axes, (name, tagging) in zip(every, tested.items(), strict=True):
        processes, most = list(dict.fromkeys(cell.process for cell in tagging.cells)), 1
        spare = (colour for colour in ("k", *PALETTE) if colour not in colours.values())
        for index, process in enumerate(processes):
            cells = [cell for cell in tagging.cells if cell.process == process]
            aside = 0.12 * (index - (len(processes) - 1) / 2)
            points = [
                (tier + aside, cell.direct / cell.weighted, cell.error / cell.weighted)
                for tier, cell in enumerate(cells, 1)
                if cell.weighted > 0
            ]
            label, most = process_label(results, process), max(most, len(cells))
            places, ratios, errors = np.reshape(points, (-1, 3)).T
            colour = colours.get(label) or next(spare, "k")
            text = as_text(label if label != process else titled(label).replace("_", " "))
            axes.errorbar(places, ratios, errors, fmt="o", color=colour, label=text, ms=4)
        axes.axhline(1, color="k", linewidth=0.8)
        axes.set_title(as_text(f"{titled(name)}: p = {tagging.p_value:.2g}"))
        axes.set(xticks=range(1, most + 1, 1 + most // 12), xlim=(0.5, most + 0.5))
        axes.set(xlabel="Tier, from tight to loose", ylabel="Direct / weighted")
        axes.margins(y=0.3)
        if processes:
            axes.legend(loc="upper center", ncols=2, columnspacing=0.6, handletextpad=0)
    return figure
