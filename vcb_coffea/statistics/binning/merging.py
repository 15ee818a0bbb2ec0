"""The measurement's bins: a region's fine bins, merged until each is worth having."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.config.fit_file import RegionEntry
from vcb_coffea.histograms.cells import Cells, SplitCells, effective_events
from vcb_coffea.statistics.binning.axes import axis_of, edge_index
from vcb_coffea.statistics.model.binned import Bin, Mask, main_background, used_groups
from vcb_coffea.statistics.model.model import Model

#: Along a score, each bin's signal over background is at least this far below the last's.
_PURITY_STEP = 1.7


def fit_regions(entry: RegionEntry, cells: Cells, allowed: Mask) -> Iterator[tuple[str, Mask]]:
    if entry.Split is None:
        yield entry.Name, allowed
        return
    axis, index = axis_of(entry, cells.layout, entry.Split)
    for number in range(axis.size):
        label = axis.categories[number] if axis.categories else number + 1
        yield f"{entry.Name}_{label}", allowed & (index == number)


def _edges(
    model: Model, both: SplitCells, fine: Mask, rises: bool, settings: FitSettings
) -> list[int]:
    """From the top down. Empty if even all of the bins together have too few events."""
    others = main_background(used_groups(model, both.tune)[1])
    members, limits = fine.astype(float), settings.measurement
    needed = [limits.min_effective_events, settings.min_effective_events]
    sums = [
        (members @ c.total(*others), c.covariance(members, *others))
        for c in (both.tune, both.quote)
    ]
    # A POI on a part of the background, such as ttbar, leaves that in the bins' thickness.
    tune = both.tune
    is_measured = np.array(list(map(model.is_measured, tune.labels)), bool)
    signal, background = (
        members @ tune.nominal[chosen].sum(axis=0)
        for chosen in (is_measured, ~is_measured & np.isin(tune.groups, others))
    )

    def is_thick(own: slice, among: slice = slice(None)) -> bool:
        events = [effective_events(y[own].sum(), c[own, own].sum()) for y, c in sums[among]]
        return all(n > 0 and n >= least for n, least in zip(events, needed[among], strict=True))

    def purity(own: slice) -> float:
        return float(signal[own].sum() / max(background[own].sum(), 1e-9 * sums[0][0][own].sum()))

    edges = [len(fine)]
    for low in range(len(fine) - 1, 0, -1):
        own = slice(low, edges[-1])
        if rises and len(edges) == limits.max_bins:
            break
        if not (is_thick(own) and is_thick(slice(low))):
            continue
        last = purity(slice(edges[-1], edges[-2])) if rises and len(edges) > 1 else np.inf
        if purity(own) <= last / _PURITY_STEP:
            edges.append(low)
        elif purity(own) > last:
            # The last bin was impure by chance. Left alone, it would forbid every purer one.
            edges[-1] = low
    # A single bin is no choice, so it needs no tuning events.
    return [0, *edges[::-1]] if is_thick(slice(edges[-1]), slice(1, None)) else []


def merged_bins(
    model: Model, entry: RegionEntry, cells: SplitCells, allowed: Mask, settings: FitSettings
) -> list[Bin]:
    """A fit region with too few simulated events is left out, unless its Binning is given."""
    bins = []
    for region, inside in fit_regions(entry, cells.tune, allowed):
        fine, rises = inside[None], False
        if entry.Variable is not None:
            axis, index = axis_of(entry, cells.tune.layout, entry.Variable)
            fine, rises = (np.arange(axis.size)[:, None] == index) & inside, axis.rises
        if entry.Binning is not None:
            edges = [edge_index(axis, edge, f"{entry.Name}: Binning") for edge in entry.Binning]
        else:
            edges = _edges(model, cells, fine, rises, settings)
        bins += [
            Bin(region, np.asarray(fine[low:high].any(axis=0))) for low, high in pairwise(edges)
        ]
    return bins
