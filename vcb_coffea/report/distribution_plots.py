"""Which distributions share a figure, and each figure's name and caption."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib.figure import Figure

from vcb_coffea.report import stacks
from vcb_coffea.report.names import file_name
from vcb_coffea.report.style import styled
from vcb_coffea.results.records import Distribution, Stage
from vcb_coffea.results.results import Results
from vcb_coffea.results.summary import KINDS

#: In bins. More regions than fit in this go on to another figure.
MOST_ROOM = 48
_STAGES = {"prefit": "pre-fit", "postfit": "post-fit", "background_only": "background-only fit"}


@dataclass(frozen=True)
class StackFigure:
    """A control plot, or some regions of one fit and channel at one stage."""

    plots: list[Distribution]

    @property
    def stage(self) -> Stage:
        return self.plots[0].stage

    @property
    def caption(self) -> str:
        first = self.plots[0]
        if self.stage == "control":
            return f"{first.title}: {first.axis}."
        text = f"Regions of the {first.fit} {KINDS[first.kind or 'measurement']}"
        text += f" in the {first.channel} channel, {_STAGES[self.stage]}."
        if self.stage == "postfit" and first.data is None:
            text += " The fit is to Asimov data."
        return text

    def __call__(self, results: Results) -> Figure | None:
        first = self.plots[0]

        def draw(results: Results) -> Figure:
            if self.stage == "control":
                return stacks.draw_control(results, first)
            return stacks.draw_regions(results, self.plots, _STAGES[self.stage])

        return styled(lambda _: [first.luminosity])(draw)(results)


def stack_figures(results: Results) -> dict[str, StackFigure]:
    """By the name of the PDF file: control_NAME, or STAGE_CHANNEL[_KIND], numbered if need be."""
    groups: dict[tuple[object, ...], list[Distribution]] = {}
    for one in results.distributions:
        alone = one.name if one.stage == "control" else None
        key = one.channel, one.fit, one.kind, one.luminosity, one.axis, alone, one.stage
        groups.setdefault(key, []).append(one)
    figures: dict[str, StackFigure] = {}
    for plots in groups.values():
        first = plots[0]
        stem = f"{first.stage}_{first.name if first.stage == 'control' else first.channel}"
        stem = file_name(stem if first.kind in (None, "measurement") else f"{stem}_{first.kind}")
        for some in _rows(plots):
            names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
            figures[next(name for name in names if name not in figures)] = StackFigure(some)
    return figures


def _rows(plots: list[Distribution]) -> Iterator[list[Distribution]]:
    """Of about equal width, so that the last is not left with a single region."""
    rooms = [stacks.room(one) for one in plots]
    most = min(MOST_ROOM, sum(rooms) / math.ceil(sum(rooms) / MOST_ROOM) + max(rooms))
    row: list[Distribution] = []
    for one in plots:
        if row and sum(map(stacks.room, [*row, one])) > most:
            yield row
            row = []
        row.append(one)
    yield row
