"""Whether two regions of one fit hold the same events, which would then count twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from vcb_coffea.config.fit_file import RegionEntry
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.layout import (
    NO_CANDIDATE,
    OUTSIDE_WINDOW,
    AxisLayout,
    ChannelLayout,
    entry_name,
)
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.statistics.binning.axes import axis_of, filtered_cells
from vcb_coffea.statistics.model.binned import Mask

_TOLERANCE = 1e-9


def is_overlap_axis(axis: AxisLayout) -> bool:
    return axis.edges[:1] == (NO_CANDIDATE,)


@dataclass(frozen=True)
class Used:
    """The cells that one entry of a fit's Regions takes."""

    entry: RegionEntry
    channel: ChannelLayout
    cells: Mask

    @classmethod
    def at_least(cls, entry: RegionEntry, channel: ChannelLayout) -> "Used":
        """Those that it takes whatever bins are chosen, or that its cuts choose among."""
        layout = channel.regions[entry.region]
        cells = filtered_cells(entry, layout)
        if entry.Exclusive:
            axis, index = axis_of(entry, layout, entry.Exclusive)
            cells &= (np.array(axis.edges[1:]) <= OUTSIDE_WINDOW)[index]
        if entry.Binning:
            axis, index = axis_of(entry, layout, str(entry.Variable))
            centres = np.convolve(axis.edges, [0.5, 0.5], "valid")[index]
            cells &= (centres > entry.Binning[0]) & (centres < entry.Binning[-1])
        return cls(entry, channel, cells)

    @property
    def has_overlap_axis(self) -> bool:
        return any(map(is_overlap_axis, self.channel.regions[self.entry.region].axes))

    @property
    def needs_candidate(self) -> bool:
        axes = (axis for region in self.channel.regions.values() for axis in region.axes)
        return any(axis.kind == "d_bc" for axis in axes)

    def spans(self) -> list[tuple[float, float]]:
        """Where its events can be on the axis by which channels tell their events apart."""
        layout = self.channel.regions[self.entry.region]
        for axis in layout.axes:
            if axis.kind == "d_bc" or is_overlap_axis(axis):
                bins = np.unique(axis_of(self.entry, layout, axis.name)[1][self.cells])
                return [(axis.edges[number], axis.edges[number + 1]) for number in bins]
        return [(0.0 if self.needs_candidate else NO_CANDIDATE, 1.0)]

    def can_meet(self, other: "Used") -> bool:
        return any(
            max(low, other_low) < min(high, other_high) - _TOLERANCE
            for low, high in self.spans()
            for other_low, other_high in other.spans()
        )


def _shared(first: Used, second: Used, remedy: str) -> ConfigError:
    names = f"{first.entry.Name} and {second.entry.Name}"
    return ConfigError(f"{names} share events, which would count twice. {remedy}")


def refuse_declared_sharing(used: Sequence[Used]) -> None:
    """What the regions' axes show, before any event is read."""
    for first, second in combinations(used, 2):
        if first.entry.path == second.entry.path and (first.cells & second.cells).any():
            raise _shared(first, second, "Make their Filters exclusive.")
        for one, other in ((first, second), (second, first)):
            is_apart = one.has_overlap_axis and not one.needs_candidate and other.needs_candidate
            if is_apart and one.can_meet(other):
                raise _shared(first, second, f"Give {one.entry.Name} the key Exclusive.")


def _read_other_files(histograms: AnalysisHistograms, first: Used, second: Used) -> bool:
    """Slices with `channels` give two channels different simulated events of one process."""
    slices = []
    for used in (first, second):
        entries = histograms.channels[used.entry.channel].entries
        stored = entries.get(entry_name(used.entry.region, "slices"))
        slices.append(set(stored.axes["slice"]) if stored else set())
    samples = [{name.partition("/")[0] for name in own} for own in slices]
    return any(name.partition("/")[0] in samples[0] & samples[1] for name in slices[0] ^ slices[1])


def refuse_sharing(histograms: AnalysisHistograms, used: Sequence[Used]) -> None:
    """The same with what the filling saw, which is only where two channels read one file."""
    refuse_declared_sharing(used)
    for first, second in combinations(sorted(used, key=lambda one: "/".join(one.entry.path)), 2):
        paths = " ".join("/".join(one.entry.path) for one in (first, second))
        pairs = histograms.shared_events.get(paths, [])
        if any(first.cells[cell] and second.cells[other] for cell, other in pairs):
            raise _shared(first, second, "Make their cuts or Filters exclusive.")
        if _read_other_files(histograms, first, second) and first.can_meet(second):
            raise ConfigError(
                f"{first.entry.Name} and {second.entry.Name} are filled from different slices, so "
                "nothing shows that they share no events. Give the resolved one an Overlap axis, "
                "and name that under Exclusive."
            )
