"""The bins of one entry of a fit file's Regions, with all that a fit needs of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.fit_file import RegionEntry
from vcb_coffea.histograms.cells import Cells, Split, SplitCells
from vcb_coffea.histograms.layout import (
    BACKGROUND,
    CLOSURE_PREFIX,
    FLAVOUR_TAG_PREFIX,
    NOMINAL,
    RESPONSE_PREFIX,
    Array,
    RegionLayout,
)
from vcb_coffea.statistics.binning.axes import axis_of
from vcb_coffea.statistics.model.model import Model
from vcb_coffea.statistics.model.smoothing import Smoother
from vcb_coffea.statistics.model.templates import Template, make_templates

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Bin:
    region: str
    """The fit region. Its bins stand together, and in order."""
    cells: Mask

    def span(self, layout: RegionLayout, axis: str | None) -> tuple[float, float] | None:
        """The edges between which it lies on an axis, if the region has that axis."""
        for position, one in enumerate(layout.axes):
            if one.name == axis and one.edges and self.cells.any():
                index = np.unravel_index(np.flatnonzero(self.cells), layout.shape)[position]
                return one.edges[index.min()], one.edges[index.max() + 1]
        return None


def region_slices(bins: Sequence[Bin]) -> dict[str, slice]:
    found, start = {}, 0
    for region, own in groupby(bins, lambda one: one.region):
        found[region] = slice(start, start := start + len(list(own)))
    return found


def used_groups(model: Model, cells: Cells) -> tuple[list[str], list[str]]:
    """The groups that the measured factor scales, and the others that the fit has."""
    signal, every = set(), set()
    for labels, group in zip(cells.labels, cells.groups, strict=True):
        if model.sample_of(labels):
            every.add(group)
            signal |= {group} if model.is_measured(labels) else set()
    # A factor on a part of the background, such as tt+b, leaves that group a background too.
    return sorted(signal), sorted(every - signal | every & {BACKGROUND})


def main_background(others: list[str]) -> list[str]:
    """The groups by whose effective events a bin is thick or thin.

    In a search, W → bc is a background too. Its many light events must not hide that a bin has
    none of the heavy ones.
    """
    return [BACKGROUND] if BACKGROUND in others else others


def response_shifts(cells: Cells, groups: Sequence[str]) -> Array:
    """Replica × cell. In quadrature, these are the error of the tag response."""
    total = cells.values[np.isin(cells.groups, groups)].sum(axis=0)
    is_replica = [name.startswith(RESPONSE_PREFIX) for name in cells.variations]
    return np.asarray(total[is_replica] - total[cells.variations.index(NOMINAL)])


@dataclass(frozen=True)
class SliceSize:
    """Of a background slice, for 1/fb."""

    event_weight: float
    share: float
    """Of all preselected background, or what one event would be if it has none."""


def _unseen(
    model: Model, cells: Cells, members: Array, sizes: Mapping[str, SliceSize], scale: float
) -> Iterator[tuple[str, Array]]:
    """What each slice could have given in the bins where it has no simulated event.

    That is its share of the background in the most signal-like cells where it has events, times
    the bin's background, but no more than one of its events would weigh. `scale` is how much
    the events of `cells` have been scaled up to stand for all.
    """
    signal, background = cells.total(*model.sought), cells.total(BACKGROUND)
    purity = np.divide(signal, background, np.zeros_like(signal), where=background > 0)
    for name, size in sizes.items():
        own = cells.slices.get(name, np.zeros_like(background))
        share = size.share
        if (seen := (own != 0) & (background != 0)).any():
            tighter = purity >= purity[seen].max()
            share = min(share, np.abs(own[tighter]).sum() / np.abs(background[tighter]).sum())
        could_give = np.minimum(scale * size.event_weight, share * np.abs(members @ background))
        yield name, could_give * (members @ np.abs(own) == 0)


def _positions(entry: RegionEntry, layout: RegionLayout) -> Array:
    """Each cell's place, from 0 to 1, on the axis that an entry's bins follow."""
    axis, index = axis_of(entry, layout, entry.Variable or layout.axes[-1].name)
    return (index + 0.5) / axis.size


@dataclass(frozen=True)
class Binned:
    """Yields are for 1/fb."""

    entry: RegionEntry
    layout: RegionLayout
    split: Split
    bins: Sequence[Bin]
    templates: list[Template]
    covariance: Array
    """Between the bins' totals, from the finite number of simulated events."""
    response: Array
    """Replica × bin."""
    signal_errors: tuple[Array, Array]
    """The signal's part of `covariance` and of `response`."""
    unseen: dict[str, Array]
    """By slice: the error that it adds to each bin in which it has no event."""
    background_events: Array
    """Effective simulated events, in each bin."""
    signal_events: float
    """The same in all bins together."""

    @classmethod
    def of(
        cls,
        model: Model,
        entry: RegionEntry,
        both: SplitCells,
        split: Split,
        bins: Sequence[Bin],
        sizes: Mapping[str, SliceSize],
        elsewhere: Sequence[SplitCells] = (),
    ) -> Self:
        """`elsewhere` are the events of the fit's other regions, which help to smooth."""
        cells, members = both.of(split), np.array([one.cells for one in bins], float)
        (signal, others), regions = used_groups(model, cells), region_slices(bins)
        numbers = np.array([list(regions).index(one.region) for one in bins])
        positions = _positions(entry, cells.layout)
        smoother = Smoother(model, both, split, members, numbers, positions, elsewhere)
        templates = make_templates(model, regions, cells, members, smoother)
        whole, groups = members.sum(axis=0, keepdims=True), sorted({*signal, *others})
        return cls(
            entry=entry,
            layout=cells.layout,
            split=split,
            bins=bins,
            templates=templates,
            covariance=cells.covariance(members, *groups),
            response=response_shifts(cells, groups) @ members.T,
            signal_errors=(
                cells.covariance(members, *signal),
                response_shifts(cells, signal) @ members.T,
            ),
            unseen=dict(_unseen(model, cells, members, sizes, max(both.scales(split)))),
            background_events=cells.effective_events(members, *main_background(others)),
            signal_events=float(cells.effective_events(whole, *signal)[0]),
        )

    @property
    def own_variance(self) -> Array:
        """The part of the simulation's error that no two bins share."""
        return sum((error**2 for error in self.unseen.values()), np.zeros(len(self.bins)))

    def with_closure_terms(self, model: Model, biased: Cells) -> Self:
        """`biased` are the same events, with those terms for their variations."""
        members = np.array([one.cells for one in self.bins], float)
        others = make_templates(model, region_slices(self.bins), biased, members)
        templates = []
        for own, other in zip(self.templates, others, strict=True):
            terms = {n: v for n, v in other.variations.items() if n.startswith(CLOSURE_PREFIX)}
            templates.append(replace(own, variations=own.variations | terms))
        return replace(self, templates=templates)

    def with_signal_errors_scaled(self, strength: float) -> Self:
        covariance, response = self.signal_errors
        return replace(
            self,
            covariance=self.covariance + (strength**2 - 1) * covariance,
            response=self.response + (strength - 1) * response,
            signal_errors=(strength**2 * covariance, strength * response),
        )

    def with_flavour_tag_scaled(self, scale: float) -> Self:
        def scaled(template: Template) -> Template:
            variations = {
                name: (up**scale, down**scale)
                if name.startswith(FLAVOUR_TAG_PREFIX)
                else (up, down)
                for name, (up, down) in template.variations.items()
            }
            return replace(template, variations=variations)

        return replace(self, templates=list(map(scaled, self.templates)))
