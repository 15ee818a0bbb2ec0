"""Picking a region's cells by their place on its axes."""

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.conditions import holds
from vcb_coffea.config.fit_file import RegionEntry
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.layout import AxisLayout, RegionLayout


def axis_of(
    entry: RegionEntry, layout: RegionLayout, name: str
) -> tuple[AxisLayout, NDArray[np.int64]]:
    """An axis that an entry names, and each cell's bin on it."""
    names = [axis.name for axis in layout.axes]
    if name not in names:
        raise ConfigError(f"{entry.Name}: {entry.RegionPath} has {', '.join(names)}, not '{name}'")
    index = np.unravel_index(np.arange(layout.cells), layout.shape)[names.index(name)]
    return layout.axes[names.index(name)], index


def filtered_cells(entry: RegionEntry, layout: RegionLayout) -> NDArray[np.bool_]:
    """Those whose centres meet the entry's Filter."""
    if entry.Filter is None:
        return np.ones(layout.cells, bool)
    centres = {}
    for one in layout.axes:
        edges = np.array(one.edges)
        values = np.array(one.categories) if one.categories else (edges[1:] + edges[:-1]) / 2
        centres[one.name] = values[axis_of(entry, layout, one.name)[1]]
    words = {axis.name: axis.categories for axis in layout.axes if axis.categories}
    return np.array(np.broadcast_to(holds(entry.Filter, centres, words), layout.cells))


def edge_index(axis: AxisLayout, value: float, what: str) -> int:
    edges = np.array(axis.edges)
    index = int(np.abs(edges - value).argmin()) if len(edges) else 0
    if not len(edges) or abs(edges[index] - value) > 1e-9:
        near = [f"{edge:g}" for edge in (*edges[edges < value][-1:], *edges[edges > value][:1])]
        raise ConfigError(
            f"{what}: {value:g} is not a bin edge of the histograms. Take {' or '.join(near)}, or "
            "set it in the analysis file and use `vcb run`."
        )
    return index
