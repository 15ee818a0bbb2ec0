"""Whether fit files name things that exist. A mistyped name would otherwise do nothing."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.config.fit_file import METHODS, FitFile, RegionEntry, refuse_repeated
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.histograms.cells import Cells
from vcb_coffea.histograms.layout import CLOSURE_PREFIX, SIGNAL, ChannelLayout
from vcb_coffea.statistics.binning.axes import axis_of, edge_index, filtered_cells
from vcb_coffea.statistics.inference.likelihood import MOST_SIGMAS
from vcb_coffea.statistics.model.model import DEPLETION_SUFFIX, Model
from vcb_coffea.statistics.model.prediction import SIMULATION_PREFIX
from vcb_coffea.statistics.model.sharing import Used, is_overlap_axis, refuse_declared_sharing

#: Parameters that only exist once the bins are chosen.
GENERATED = (CLOSURE_PREFIX, SIMULATION_PREFIX)


@contextmanager
def blaming(fit: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"the {fit} fit: {error}") from error


def _region_names(entry: RegionEntry, layouts: Mapping[str, ChannelLayout]) -> Iterator[str]:
    """Of an entry's fit regions, whose use of the processor's region is checked on the way."""
    if entry.channel not in layouts:
        yield from (entry.Name, f"{entry.Name}_*", entry.Calibration or "", *entry.Slices)
        return
    regions = {n: r for n, r in layouts[entry.channel].regions.items() if not r.is_control_plot}
    if entry.region not in regions:
        raise ConfigError(
            f"{entry.Name}: the {entry.channel} channel has no region '{entry.region}'; "
            f"it has {', '.join(regions)}"
        )
    layout = regions[entry.region]
    filtered_cells(entry, layout)
    for name in filter(None, (entry.Variable, entry.Exclusive, *entry.Thresholds)):
        axis_of(entry, layout, name)
    if entry.Exclusive and not is_overlap_axis(axis_of(entry, layout, entry.Exclusive)[0]):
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
    for fit, file in files.items():
        with blaming(fit):
            for entry in file.Regions:
                # The shipped files also serve an analysis that has only one of their channels.
                if entry.channel not in TOPOLOGIES:
                    _require(entry.channel, [*layouts, *absent], "the analysis's processors")
            regions[fit] = [n for entry in file.Regions for n in _region_names(entry, layouts)]
            refuse_repeated(filter(None, regions[fit]), "regions", ConfigError)
            for method in METHODS:
                present = (entry for entry in file.regions_of(method) if entry.channel in layouts)
                refuse_declared_sharing([Used.at_least(e, layouts[e.channel]) for e in present])
    # An included file may name the regions of any fit that includes it.
    every = list(dict.fromkeys(name for names in regions.values() for name in names))
    for fit, file in files.items():
        with blaming(fit):
            _check_modifiers(file, every, variations, searched if layouts else None)


def check_settings(settings: FitSettings, files: Mapping[str, FitFile]) -> None:
    """Whether what the analysis file pins, counts and injects is in the fit files."""
    counting = [entry for file in files.values() for entry in file.regions_of("count")]
    pinned = settings.thresholds.model_dump(exclude_none=True)
    for name in set(pinned).difference(*(entry.Thresholds.values() for entry in counting)):
        raise ConfigError(f"fit.thresholds.{name}: no fit file has it in its Thresholds")
    counts = settings.observed.counts if settings.observed else None
    for name in (counts.model_extra or {}) if counts else ():
        own = [entry for entry in counting if name in (entry.Name, entry.Calibration)]
        if not own:
            raise ConfigError(f"fit.observed.counts.{name}: no fit file has that counting region")
        for cut in set(own[0].Thresholds.values()).difference(pinned):
            raise ConfigError(f"fit.observed.counts needs thresholds.{cut}, the cut that made them")
    bounds = {factor.Name: factor.Bounds for file in files.values() for factor in file.NormFactors}
    for name, value in settings.inject.factors.items():
        if name not in bounds or not bounds[name][0] < value < bounds[name][1]:
            raise ConfigError(
                f"fit.inject.factors.{name}: needs a NormFactor with that in its Bounds"
            )
    for file in files.values():
        general = file.General
        if general.POI in settings.inject.factors and (general.Limit or not general.Quantity):
            other = "signals" if general.Limit else "vcb"
            raise ConfigError(f"fit.inject.factors.{general.POI}: use fit.inject.{other} for it")
        if settings.inject.factors.get(general.POI, 1) <= 0:
            raise ConfigError(f"fit.inject.factors.{general.POI}: the POI must be positive")
    if settings.inject.vcb and all(file.General.Quantity for file in files.values()):
        raise ConfigError("fit.inject.vcb: no fit measures |Vcb|; use fit.inject.factors")


def refuse_lost_signal(model: Model, cells: Cells) -> None:
    """In a fit of the signal, signal events among a background would pass for a known rate."""
    classes = list(zip(cells.labels, cells.groups, strict=True))
    if {group for labels, group in classes if model.would_measure(labels)} != {SIGNAL}:
        return
    backgrounds = {model.sample_of(labels) for labels, group in classes if group != SIGNAL}
    for labels, group in classes:
        process = model.sample_of(labels)
        if group == SIGNAL and process in backgrounds and not model.is_measured(labels):
            raise ConfigError(
                f"the {model.name} fit: the background {process} takes signal events of "
                f"{labels['sample']}, which {model.poi} then does not scale. Put the signal first "
                "among the Samples with a Filter that takes them, or add `and not is_wcb` to the "
                "background's."
            )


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
    refuse_repeated([*constrained, *free], "parameters", ConfigError)
    shapes = tuple(
        f"{e.ModifierName or e.Name}_" for e in file.Systematics if e.Type == "FreeShape"
    )

    def is_generated(name: str) -> bool:
        return name.startswith(GENERATED) or name.rstrip("0123456789") in shapes

    for name in filter(is_generated, (*constrained, *free)):
        raise ConfigError(f"{name}: the fit makes parameters of that name itself; choose another")
    for sample in (one for one in file.Samples if one.Name.endswith(DEPLETION_SUFFIX)):
        raise ConfigError(f"{sample.Name}: the fit makes Samples with that ending itself")
    generated = [f"{prefix}*" for prefix in (CLOSURE_PREFIX, *shapes)]
    for pattern in (pattern for own in (file.General.Groups or {}).values() for pattern in own):
        _require(pattern, [*sorted(constrained.union(free)), *generated], "its parameters")
    for held in file.General.Fixed:
        if held.Name == file.General.POI:
            raise ConfigError("General.Fixed: the POI cannot be held")
        if not is_generated(held.Name):
            _require(held.Name, sorted(constrained.union(free)), "its parameters")
        low, high = free.get(held.Name, (-MOST_SIGMAS, MOST_SIGMAS))
        if not low <= held.Value <= high:
            raise ConfigError(f"General.Fixed: {held.Name} must be between {low:g} and {high:g}")
