"""What a processor declares its regions and control plots with."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.tags import EVERY_COUNT, TagCounts
from vcb_coffea.config.base import refuse_twins
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.arrays import flat
from vcb_coffea.histograms.fill import OUTSIDE, Indices
from vcb_coffea.histograms.layout import AxisLayout, RegionLayout

TagCut = Callable[[TagCounts], Any]
_MAX_CELLS, _MAX_BLOCK_CELLS = 20_000, 2600
_MAX_NAME = 60
_LEADING_AXES = {
    *("dataset", "is_wcb", "category", "truth", "split", "variation", "slice", "method")
}


def require_names(kind: str, names: Collection[str], taken: Collection[str] = ()) -> None:
    """They become the names of files, of histograms and of a workspace's regions."""
    for name in names:
        if not (isinstance(name, str) and name.isidentifier() and len(name) <= _MAX_NAME):
            raise ConfigError(
                f"{kind} {name!r} needs a name of up to {_MAX_NAME} letters, digits and _"
            )
        if name.lower() in taken:
            raise ConfigError(f"{kind} '{name}' has a name that the histograms use themselves")
    try:
        refuse_twins(names)
    except ValueError as error:
        raise ConfigError(f"{kind} names {error}") from error


def bin_index(edges: Sequence[float] | NDArray[Any], values: NDArray[Any]) -> Indices:
    """Bins include their lower edge. Values beyond the ends are in the first or last bin."""
    return np.asarray(np.searchsorted(edges[1:-1], np.asarray(values, np.float64), side="right"))


def checked_edges(edges: Iterable[float], pinned: float | None = None) -> tuple[float, ...]:
    typed = [float(edge) for edge in edges]
    if len(typed) < 2 or typed != sorted(set(typed)) or not np.isfinite(typed).all():
        raise ConfigError(f"an axis needs two or more finite edges that rise, not {typed}")
    return tuple(sorted({*typed, *(() if pinned is None else (pinned,))}))


class Axis:
    layout: AxisLayout


class Observable(Axis):
    """An axis of any quantity with one value for each event.

    Args:
        values: Takes preselected events. An event for which it gives None is left out.
        edges: Of the bins. In a region, events beyond them are left out. In a control plot, they
            are in the first or last bin.
        label: For plots.

    >>> Observable(lambda events: events.met.pt, range(0, 301, 100), "Missing pT [GeV]").layout.size
    3
    """

    def __init__(self, values: Callable[[ak.Array], Any], edges: Iterable[float], label: str = ""):
        self.values = values
        self.layout = AxisLayout(
            name="", label=label, kind="observable", edges=checked_edges(edges)
        )

    def bins(self, events: ak.Array, keeps_overflow: bool) -> Indices:
        found = ak.Array(self.values(events))
        if found.ndim != 1 or len(found) != len(events):
            raise ValueError(f"'{self.layout.label}' must have one value for each event")
        values, edges = flat(ak.fill_none(found, 0), np.float64), self.layout.edges
        if not np.isfinite(values).all():
            raise ValueError(f"'{self.layout.label}' is not finite for some events")
        inside = ~flat(ak.is_none(found))
        if not keeps_overflow:
            inside &= (values >= edges[0]) & (values <= edges[-1])
        return np.where(inside, bin_index(edges, values), OUTSIDE)


class Score(Axis):
    """The score of the channel's classifier, from 0 to 1. `pinned` is one more edge."""

    def __init__(self, edges: Iterable[float], pinned: float | None = None) -> None:
        label = "Classifier score"
        self.layout = AxisLayout(
            name="", label=label, kind="score", edges=checked_edges(edges, pinned)
        )


class TagPattern(Axis):
    """Named patterns of tags. An event is in the first that it meets, or else in none.

    >>> TagPattern(three_b=lambda n: n.B1 >= 3, two_b=lambda n: n.B1 == 2).layout.categories
    ('three_b', 'two_b')
    """

    def __init__(self, **patterns: TagCut) -> None:
        require_names("the tag pattern", patterns)
        self.patterns = patterns
        self.layout = AxisLayout(name="", label="Tags", kind="tags", categories=tuple(patterns))


@dataclass(frozen=True)
class Region:
    """Some of a channel's preselected events, in bins."""

    axes: Mapping[str, Axis] = field(default_factory=dict)
    """By name: any `Observable`s, then at most one each of `DBc`, `TagPattern` and `Score`."""
    where: Callable[[ak.Array], Any] | None = None
    """A cut on the events that does not involve their tags."""
    tags: Mapping[str, TagCut] = field(default_factory=dict)
    """Named cuts on the numbers of tags, as `lambda n: n.tagged >= 3`."""
    label: str = ""
    weighted: bool = True
    """Also fill it by efficiency weighting. `where` and the observables then cannot read the
    scores that the weighting replaces."""

    def __post_init__(self) -> None:
        require_names("the axis", self.axes, _LEADING_AXES)
        order = [("observable", "d_bc", "tags", "score").index(a.kind) for a in self._layouts()]
        if order != sorted(order) or any(order.count(kind) > 1 for kind in (1, 2, 3)):
            raise ConfigError("axes must be Observables, then one DBc, TagPattern, Score at most")
        for axis in self._layouts():
            if axis.rises and (axis.edges[0], axis.edges[-1]) != (0, 1):
                raise ConfigError(f"the edges of {axis.name} must run from 0 to 1")
        layout = self.layout()
        if layout.cells > _MAX_CELLS or layout.cells > _MAX_BLOCK_CELLS * layout.blocks:
            raise ConfigError(
                f"a region has {layout.cells} bins; the limit is {_MAX_CELLS}, and "
                f"{_MAX_BLOCK_CELLS} for D_bc, tag pattern and score together"
            )

    def _layouts(self) -> tuple[AxisLayout, ...]:
        named = (axis.layout.model_copy(update={"name": name}) for name, axis in self.axes.items())
        return tuple(named) or (AxisLayout(name="all", label="", kind="observable", edges=(0, 1)),)

    def layout(self, **flags: bool) -> RegionLayout:
        return RegionLayout(label=self.label, axes=self._layouts(), **flags)

    def edges_of(self, kind: str) -> tuple[float, ...] | None:
        return next((axis.edges for axis in self._layouts() if axis.kind == kind), None)

    def holds(self, events: ak.Array) -> NDArray[np.bool_]:
        """Which events pass `where`."""
        if self.where is None:
            return np.ones(len(events), bool)
        return flat(ak.fill_none(ak.Array(self.where(events)), False), bool)

    def block_of(self, events: ak.Array, keeps_overflow: bool) -> Indices:
        """Each event's bin of the observables together, or `OUTSIDE`."""
        block, inside = np.zeros(len(events), np.int64), self.holds(events)
        for axis in self.axes.values():
            if isinstance(axis, Observable):
                bins = axis.bins(events, keeps_overflow)
                block, inside = block * axis.layout.size + bins, inside & (bins != OUTSIDE)
        return np.where(inside, block, OUTSIDE)

    def pattern_of_counts(self) -> Indices:
        """For `EVERY_COUNT` of tags, the bin of the `TagPattern`, or `OUTSIDE`."""
        pattern = np.zeros(len(EVERY_COUNT.B1), np.int64)
        for axis in self.axes.values():
            if isinstance(axis, TagPattern):
                met = [
                    np.broadcast_to(c(EVERY_COUNT), pattern.shape) for c in axis.patterns.values()
                ]
                pattern = np.select(met, range(len(met)), OUTSIDE)
        for cut in self.tags.values():
            pattern = np.where(cut(EVERY_COUNT), pattern, OUTSIDE)
        return pattern
