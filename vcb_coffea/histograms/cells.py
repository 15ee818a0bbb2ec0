"""A region's yields in every cell, with their errors, as the fits read them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.layout import (
    BACKGROUND,
    FLAVOUR_TAG_PREFIX,
    METHODS,
    NOMINAL,
    RESPONSE_PREFIX,
    SIGNAL,
    SPLITS,
    Array,
    Labels,
    Method,
    RegionLayout,
    entry_name,
)

Split = Literal["tune", "quote", "all"]


def effective_events(total: Array, variance: Array | float) -> Array:
    """(sum of w)² / sum of w². It is 0 where the sum is not positive, and infinite where exact."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(total > 0, total**2 / variance, 0.0)


def differ(varied: Array, nominal: Array) -> NDArray[np.bool_]:
    """Whether they differ by more than rounding, anywhere along the last axis."""
    size = np.abs(nominal)
    # A shift runs the networks again, whose last digits depend on the other events in a batch.
    rounding = 1e-6 * size + 1e-10 * size.sum(axis=-1, keepdims=True)
    return np.asarray((np.abs(varied - nominal) > rounding).any(axis=-1))


@dataclass(frozen=True)
class Cells:
    """Yields for 1/fb. Events that no fit and no systematic tells apart are one class."""

    layout: RegionLayout
    method: Method
    labels: list[Labels]
    """Of one member of each class."""
    groups: list[str]
    """Of each class."""
    variations: list[str]
    values: Array
    """Class × variation × cell."""
    squares: Array
    """Class × cell: Σ w² of the nominal yields with direct tagging, and otherwise zero."""
    moments: dict[str, Array]
    """By group: the covariance of the nominal yields within each block, as block × cell × cell.
    With direct tagging it is diagonal, and given as block × cell."""
    slices: dict[str, Array]
    """The nominal yield of each slice."""

    @property
    def nominal(self) -> Array:
        """Class × cell."""
        return self.values[:, self.variations.index(NOMINAL)]

    def total(self, *groups: str) -> Array:
        total: Array = self.nominal[np.isin(self.groups, groups)].sum(axis=0)
        return total

    def total_of(self, chosen: Callable[[Labels], bool]) -> Array:
        total: Array = self.nominal[np.array(list(map(chosen, self.labels)), bool)].sum(axis=0)
        return total

    def _spread(self, members: Array, groups: Sequence[str]) -> Array:
        """`members` times the covariance of the cells."""
        blocks = members.reshape(len(members), self.layout.blocks, -1).swapaxes(0, 1)
        total = np.zeros(blocks.shape)
        for moments in (self.moments[group] for group in groups if group in self.moments):
            total += blocks @ moments if moments.ndim == 3 else blocks * moments[:, None]
        return total.swapaxes(0, 1).reshape(members.shape)

    def covariance(self, members: Array, *groups: str) -> Array:
        """Between the yields of some groups in sums of cells. `members` is sums × cells."""
        return self._spread(members, groups) @ members.T

    def variances(self, members: Array, *groups: str) -> Array:
        return np.asarray((self._spread(members, groups) * members).sum(axis=1))

    def effective_events(self, members: Array, *groups: str) -> Array:
        return effective_events(members @ self.total(*groups), self.variances(members, *groups))


@dataclass(frozen=True)
class SplitCells:
    """The tuning and the quoted events, each as it was filled."""

    tune: Cells
    quote: Cells
    tuning_fraction: float

    def scales(self, split: Split) -> tuple[float, float]:
        """On the tuning and the quoted events. A single split is scaled up to stand for all."""
        return {
            "tune": (1 / self.tuning_fraction, 0.0),
            "quote": (0.0, 1 / (1 - self.tuning_fraction)),
            "all": (1.0, 1.0),
        }[split]

    def of(self, split: Split) -> Cells:
        (a, b), tune, quote = self.scales(split), self.tune, self.quote
        return replace(
            tune,
            values=a * tune.values + b * quote.values,
            squares=a**2 * tune.squares + b**2 * quote.squares,
            moments={g: a**2 * m + b**2 * quote.moments[g] for g, m in tune.moments.items()},
            slices={name: a * own + b * quote.slices[name] for name, own in tune.slices.items()},
        )


def own_group(sample: str) -> str:
    """Of a sample that is neither signal nor background."""
    return f"sample {sample}"


def group_of(labels: Labels, apart: Sequence[str]) -> str:
    """`apart` are the samples with a group of their own."""
    if labels["sample"] in apart:
        return own_group(str(labels["sample"]))
    return SIGNAL if labels["is_wcb"] else BACKGROUND


def read_cells(
    channel: ChannelHistograms,
    region: str,
    method: Method,
    distinguish: Callable[[Labels], Hashable] = lambda labels: None,
) -> SplitCells:
    """Read one sample at a time. Events that `distinguish` gives one value share a class."""
    layout, searched = channel.layout.regions[region], channel.layout.searched
    alternatives = channel.layout.alternatives
    variations = [*channel.layout.variations, *(f"{name}_up" for name in alternatives)]
    filled = len(channel.layout.variations)
    is_declared = [
        not name.startswith((FLAVOUR_TAG_PREFIX, RESPONSE_PREFIX)) for name in variations
    ]
    shape = len(SPLITS), len(variations), layout.cells
    classes: dict[Hashable, tuple[Labels, Array, Array]] = {}
    moments: dict[str, Array] = {}

    def add(labels: Labels, sums: Array, squares: Array) -> None:
        # A systematic on some samples or some truth must not spread to the rest of their class.
        moved_by = differ(sums[:, is_declared], sums[:, :1]).any(axis=0).tobytes()
        key = group_of(labels, searched), distinguish(labels), moved_by
        first, *earlier = classes.get(key, (labels, 0 * sums, 0 * squares))
        classes[key] = first, earlier[0] + sums, earlier[1] + squares

    for column, (sample, replaced) in enumerate(alternatives.values(), filled):
        for labels, values, variances in channel.parts(region, method, sample):
            sums = np.zeros(shape)
            sums[:, column] = values[:, 0]
            add(labels | {"sample": replaced}, sums, 0 * variances[:, 0])
    standing_in = [sample for sample, _ in alternatives.values()]
    for sample in (name for name in channel.samples if name not in standing_in):
        stays = np.array([sample != replaced for _, replaced in alternatives.values()], bool)
        for labels, values, variances in channel.parts(region, method, sample):
            add(labels, np.hstack([values, values[:, :1] * stays[:, None]]), variances[:, 0])
            group = group_of(labels, searched)
            squares = variances[:, 0].reshape(len(SPLITS), layout.blocks, -1)
            moments[group] = moments.get(group, 0) + squares
    if method == "weighted":
        names = {group: entry_name(region, "covariance", group) for group in moments}
        moments = {g: channel.entries[n].values() for g, n in names.items() if n in channel.entries}

    slices = {}
    if (by_slice := channel.entries.get(entry_name(region, "slices"))) is not None:
        yields = by_slice.values()[:, METHODS.index(method)].reshape(-1, len(SPLITS), layout.cells)
        slices = dict(zip(by_slice.axes["slice"], yields, strict=True))
    labels_list = [labels for labels, _, _ in classes.values()]
    values = np.reshape([sums for _, sums, _ in classes.values()], (-1, *shape))
    squares = np.reshape([own for _, _, own in classes.values()], (-1, len(SPLITS), layout.cells))
    tune, quote = (
        Cells(
            layout=layout,
            method=method,
            labels=labels_list,
            groups=[group_of(labels, searched) for labels in labels_list],
            variations=variations,
            values=values[:, split],
            squares=squares[:, split],
            moments={group: both[split] for group, both in moments.items()},
            slices={name: both[split] for name, both in slices.items()},
        )
        for split in range(len(SPLITS))
    )
    return SplitCells(tune, quote, channel.layout.tuning_fraction)
