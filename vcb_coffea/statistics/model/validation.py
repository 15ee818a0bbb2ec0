"""Whether fit files name things that exist. A mistyped name would otherwise do nothing."""

from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase

from vcb_coffea.config.fit_file import FitFile, RegionEntry
from vcb_coffea.errors import SEE_UPGRADING, ConfigError
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.histograms.layout import NO_CANDIDATE, ChannelLayout
from vcb_coffea.statistics.binning.axes import axis_of, edge_index, filtered_cells
from vcb_coffea.statistics.inference.likelihood import MOST_SIGMAS

#: Parameters that only exist once the bins are chosen.
GENERATED = ("closure_", "mc_stat_")


def _region_names(entry: RegionEntry, layouts: Mapping[str, ChannelLayout]) -> Iterator[str]:
    """Of an entry's fit regions, whose use of the processor's region is checked on the way."""
    if entry.channel not in layouts:
        yield from (entry.Name, f"{entry.Name}_*", entry.Calibration or "", *entry.Slices)
        return
    regions = {n: r for n, r in layouts[entry.channel].regions.items() if not r.is_control_plot}
    if not layouts[entry.channel].regions:
        raise ConfigError(f"the histograms are of release 0.1.0; {SEE_UPGRADING}")
    if entry.region not in regions:
        raise ConfigError(
            f"{entry.Name}: the {entry.channel} channel has no region '{entry.region}'; "
            f"it has {', '.join(regions)}"
        )
    layout = regions[entry.region]
    filtered_cells(entry, layout)
    for name in filter(None, (entry.Variable, entry.Exclusive, *entry.Thresholds)):
        axis_of(entry, layout, name)
    if entry.Exclusive and NO_CANDIDATE not in axis_of(entry, layout, entry.Exclusive)[0].edges[:1]:
        raise ConfigError(f"{entry.Name}: Exclusive needs an Overlap axis, not {entry.Exclusive}")
    for edge in entry.Binning or ():
        edge_index(axis_of(entry, layout, str(entry.Variable))[0], edge, f"{entry.Name}: Binning")
    if entry.Split is None:
        yield from filter(None, (entry.Name, entry.Calibration, *entry.Slices))
    else:
        axis = axis_of(entry, layout, entry.Split)[0]
        yield from (f"{entry.Name}_{label}" for label in axis.categories or range(1, axis.size + 1))


def _require(pattern: str, names: Collection[str], what: str) -> None:
    if not any(fnmatchcase(name, pattern) or fnmatchcase(pattern, name) for name in names):
        raise ConfigError(f"no '{pattern}' in {what}; use {', '.join(filter(None, names))}")


def check_fit_files(
    files: Mapping[str, FitFile],
    layouts: Mapping[str, ChannelLayout],
    absent: Collection[str],
    systematics: Collection[str],
) -> None:
    """`layouts` are of the channels that ran, and `absent` names the analysis's others."""
    variations = {v.rpartition("_")[0] for layout in layouts.values() for v in layout.variations}
    variations = variations - {""} | set(systematics)
    searched = {name for layout in layouts.values() for name in layout.searched}
    regions: dict[str, list[str]] = {}
    try:
        for fit, file in files.items():
            for entry in file.Regions:
                # The shipped files also serve an analysis that has only one of their channels.
                if entry.channel not in TOPOLOGIES:
                    _require(entry.channel, [*layouts, *absent], "the analysis's processors")
            regions[fit] = [
                name for entry in file.Regions for name in _region_names(entry, layouts)
            ]
            if twice := [name for name in regions[fit] if name and regions[fit].count(name) > 1]:
                raise ConfigError(f"two regions are named {twice[0]}")
        # An included file may name the regions of any fit that includes it.
        every = list(dict.fromkeys(name for names in regions.values() for name in names))
        for fit, file in files.items():  # noqa: B007
            _check_modifiers(file, every, variations, searched if layouts else None)
    except ConfigError as error:
        raise ConfigError(f"the {fit} fit: {error}") from error


def _check_modifiers(
    file: FitFile, regions: list[str], variations: set[str], searched: set[str] | None
) -> None:
    for entry in (*file.NormFactors, *file.Systematics):
        for pattern in entry.Regions:
            _require(pattern, regions, "Regions")
        for pattern in entry.Samples:
            _require(pattern, [sample.Name for sample in file.Samples], "Samples")
    for name in (name for sample in file.Samples for name in sample.SamplePath):
        if searched is not None and name not in searched:
            raise ConfigError(f"SamplePath: no sample with `role: search` is named '{name}'")
    for one in file.Systematics:
        if (one.Type == "NormPlusShape") != (one.Name in variations):
            problem = "have no" if one.Type == "NormPlusShape" else "already have a"
            raise ConfigError(f"the histograms {problem} variation {one.Name}")
    free = {factor.Name: factor.Bounds for factor in file.NormFactors}
    renamed = {one.Name for one in file.Systematics if one.ModifierName}
    constrained = variations - renamed | {one.ModifierName or one.Name for one in file.Systematics}
    if both := constrained.intersection(free):
        raise ConfigError(f"{min(both)} names both a NormFactor and a systematic")
    for held in file.General.Fixed:
        if held.Name == file.General.POI:
            raise ConfigError("General.Fixed: the POI cannot be held")
        if not held.Name.startswith(GENERATED):
            _require(held.Name, sorted(constrained.union(free)), "its parameters")
        low, high = free.get(held.Name, (-MOST_SIGMAS, MOST_SIGMAS))
        if not low <= held.Value <= high:
            raise ConfigError(f"General.Fixed: {held.Name} must be between {low:g} and {high:g}")
