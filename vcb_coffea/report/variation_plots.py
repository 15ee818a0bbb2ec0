"""Each systematic's effect on each process, as it was filled and as the fit has it."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vcb_coffea.report.names import file_name, process_label
from vcb_coffea.report.style import as_text, styled
from vcb_coffea.results.records import ProcessVariation, Variation
from vcb_coffea.results.results import Results
from vcb_coffea.results.summary import KINDS

_UP, _DOWN = "#e42536", "#1845fb"


def _draw_process(axes: Axes, process: ProcessVariation) -> None:
    """In per cent. The range is the fit's own and most of the raw points', not a lone outlier's."""
    edges, reach = np.arange(len(process.up) + 1), 0.1
    for label, colour, used, raw in (
        ("+1σ", _UP, process.up, process.raw_up),
        ("−1σ", _DOWN, process.down, process.raw_down),
    ):
        change = 100 * (np.array(used) - 1)
        axes.stairs(change, edges, baseline=None, color=colour, label=f"{label} in the fit")
        reach = max(reach, np.abs(change).max())
        if raw is not None:
            change = 100 * (np.array(raw) - 1)
            axes.plot(edges[1:] - 0.5, change, ".", color=colour, ms=4, label=f"{label} as filled")
            reach = max(reach, np.quantile(np.abs(change), 0.95))
    axes.axhline(0, color="k", lw=0.5)
    axes.set(xlim=(0, edges[-1]), ylim=(-1.4 * reach, 1.4 * reach))
    axes.locator_params(axis="y", nbins=3)


@dataclass(frozen=True)
class VariationFigure:
    variation: Variation

    @property
    def was_changed(self) -> bool:
        return any(process.raw_up for process in self.variation.processes.values())

    @property
    def caption(self) -> str:
        own = self.variation
        return f"{own.parameter} in the bins of the {own.fit} {KINDS[own.kind]}."

    def __call__(self, results: Results) -> Figure | None:
        return styled()(self._draw)(results)

    def _draw(self, results: Results) -> Figure:
        own, rows = self.variation, len(self.variation.processes)
        height = 2.0 + 1.05 * rows
        figure = Figure(figsize=(10, height))
        margins = {"left": 0.08, "right": 0.99, "top": 1 - 0.4 / height, "bottom": 1.5 / height}
        every = figure.subplots(rows, squeeze=False, gridspec_kw=margins | {"hspace": 0})[:, 0]
        ends = np.cumsum(list(own.regions.values()))
        for axes, (name, process) in zip(every, own.processes.items(), strict=True):
            _draw_process(axes, process)
            axes.vlines(ends[:-1], *axes.get_ylim(), color="#999", lw=0.5)
            label = as_text(process_label(results, name))
            axes.text(0.005, 0.95, label, transform=axes.transAxes, va="top", size=10)
            axes.set_xticks([])
        centres = ends - np.array(list(own.regions.values())) / 2
        every[-1].set_xticks(centres, list(own.regions), rotation=45, ha="right", size=10)
        every[-1].tick_params(axis="x", length=0)
        every[0].set_title(as_text(own.parameter))
        handles = max((axes.get_legend_handles_labels() for axes in every), key=lambda h: len(h[0]))
        every[0].legend(
            *handles,
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=4,
            fontsize=10,
            borderaxespad=0,
        )
        every[rows // 2].set_ylabel("Change [%]", loc="center")
        return figure


def variation_figures(results: Results) -> dict[str, VariationFigure]:
    """By the name of the PDF file."""
    return {
        file_name(f"systematic_{variation.parameter}"): VariationFigure(variation)
        for variation in results.variations
    }
