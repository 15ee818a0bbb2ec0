"""From an analysis's histograms to the bins of each of its fits."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from vcb_coffea.config.fit import ClosureForm, FitSettings
from vcb_coffea.config.fit_file import FitFile, Method, RegionEntry
from vcb_coffea.config.systematics import Systematic
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.cells import Split, SplitCells, read_cells
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.layout import (
    CLOSURE_PREFIX,
    METHODS,
    OUTSIDE_WINDOW,
    SIGNAL,
    Array,
    Labels,
)
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.results.records import Kind, Tagging
from vcb_coffea.statistics.binning.axes import axis_of, filtered_cells
from vcb_coffea.statistics.binning.merging import fit_regions, merged_bins
from vcb_coffea.statistics.binning.thresholds import ThresholdSearch
from vcb_coffea.statistics.inference.fit import NoResult
from vcb_coffea.statistics.model.binned import Bin, Binned, Mask, SliceSize
from vcb_coffea.statistics.model.model import Model
from vcb_coffea.statistics.model.sharing import Used, refuse_sharing
from vcb_coffea.statistics.model.validation import (
    blaming,
    check_fit_files,
    check_settings,
    refuse_lost_signal,
)
from vcb_coffea.statistics.studies.closure import Bias, as_variations, closure_test


def method_of(kind: Kind) -> Method:
    return "measurement" if kind == "measurement" else "count"


def _treatment(model: Model, entry: RegionEntry) -> Hashable:
    """Equal in all fits that treat an entry's events alike, and so can share its bins."""
    others: dict[str, Any] = {"Regions": True, "Include": True, "General": {"Measurement"}}
    return model.file.model_dump_json(exclude=others), entry.model_dump_json()


def slice_sizes(channel: ChannelHistograms) -> dict[str, SliceSize]:
    if "slice_totals" not in channel:
        return {}
    totals = channel["slice_totals"]
    (every, passed), variances = totals.values().T, totals.variances().T
    # A slice with no preselected event still shows what one of its events weighs.
    weights = np.where(passed > 0, variances[1], variances[0])
    weights /= np.where(passed > 0, passed, np.where(every > 0, every, np.inf))
    shares = np.maximum(passed, weights) / max(passed.sum(), 1e-300)
    sizes = map(SliceSize, weights, shares.clip(max=1))
    return dict(zip(totals.axes["slice"], sizes, strict=True))


class FitInputs:
    """Everything is read and chosen once, when it is first asked for."""

    def __init__(
        self,
        histograms: AnalysisHistograms,
        files: Mapping[str, FitFile],
        settings: FitSettings,
        systematics: Mapping[str, Systematic],
        samples: Sequence[str] = (),
    ) -> None:
        self.histograms, self.files, self.settings = histograms, files, settings
        channels = histograms.channels.values()
        samples = samples or sorted({name for channel in channels for name in channel.samples})
        searched = {name for channel in channels for name in channel.layout.searched}
        self.models = {
            (name, method): Model(
                name, file, method, systematics, settings.vcb_sm, samples, searched
            )
            for name, file in files.items()
            for method in ("count", "measurement")
        }
        self._layouts = {name: channel.layout for name, channel in histograms.channels.items()}
        check_fit_files(files, self._layouts, histograms.absent, systematics)
        check_settings(settings, files)
        self.tagging: dict[str, Tagging] = {}
        """By channel for its first region, and as `channel/region` for any other."""
        self.read, self.cells = cache(self._read), cache(self._cells)
        self._biases: dict[tuple[str, str], list[Bias]] = {}
        self._searches: dict[Hashable, ThresholdSearch] = {}
        self._binned: dict[Hashable, Binned] = {}
        self._merged: dict[Hashable, list[Bin]] = {}
        self.left_out: dict[str, set[str]] = {}
        """By fit: the measurement's regions that have too few simulated events."""
        self._counts = settings.observed.counts if settings.observed else None

    def _models_of(self, channel: str) -> list[Model]:
        return [model for model in self.models.values() if channel in model.file.channels]

    def _distinguish(self, channel: str, labels: Labels) -> Hashable:
        return tuple(model.distinguish(labels) for model in self._models_of(channel))

    def _process_of(self, channel: str, region: str, labels: Labels) -> str:
        """Its name in each fit of this region, where those differ."""
        names = (
            model.sample_of(labels)
            for model in reversed(self._models_of(channel))
            if any(e.path == (channel, region) for e in model.file.regions_of(model.method))
        )
        return "_".join(dict.fromkeys(filter(None, names)))

    def _read(self, channel: str, region: str, weighted: bool) -> SplitCells:
        histograms, method = self.histograms.channels[channel], METHODS[weighted]
        cells = read_cells(histograms, region, method, partial(self._distinguish, channel))
        for model in self._models_of(channel):
            if model.file.regions_of(model.method):
                refuse_lost_signal(model, cells.tune)
        return cells

    def _cells(self, channel: str, region: str) -> SplitCells:
        """By efficiency weighting where that passes its closure test, or else by direct tagging."""
        if channel not in self.histograms.channels:
            why = self.histograms.absent.get(channel, "the analysis has no such processor")
            raise NoResult("absent", f"no {channel} channel: {why}")
        histograms, direct = self.histograms.channels[channel], self.read(channel, region, False)
        if not (direct.tune.nominal.any() or direct.quote.nominal.any()):
            raise NoResult(
                "absent", f"no simulated event passes the selection of {channel}/{region}"
            )
        name = channel if region == next(iter(histograms.layout.regions)) else f"{channel}/{region}"
        self.tagging[name] = Tagging(method="direct", reason="efficiency weighting is off")
        if self.settings.weighting.enabled and histograms.layout.regions[region].is_weighted:
            weighted, settings = self.read(channel, region, True), self.settings.weighting
            models, process_of = (
                self._models_of(channel),
                partial(self._process_of, channel, region),
            )
            sought = {group for model in models if model.measures_vcb for group in model.sought}
            is_measured = models[0].is_measured if models and not sought else None
            self.tagging[name], biases = closure_test(
                histograms,
                region,
                direct,
                weighted,
                settings,
                sought or {SIGNAL},
                process_of,
                is_measured,
            )
            if biases:
                self._biases[channel, region] = biases
                return weighted
        return direct

    def _has_events(self, channel: str, region: str) -> bool:
        try:
            self.cells(channel, region)
        except NoResult:
            return False
        return True

    def _allowed(self, entry: RegionEntry, cells: SplitCells, earlier: Sequence[Binned]) -> Mask:
        layout = cells.tune.layout
        allowed = filtered_cells(entry, layout)
        if entry.Exclusive is None:
            return allowed
        axis, index = axis_of(entry, layout, entry.Exclusive)
        limit = 0.0
        if self.settings.overlap == "w_candidate":
            limit = OUTSIDE_WINDOW
        elif cells.tune.method == "direct" and not self._counts:
            # Weighted tags have lost their correlation with D_bc, and typed counts follow a fixed
            # rule. Otherwise only the events that the other regions really take need to go.
            others = (part for part in earlier if part.entry.Exclusive is None)
            spans = (b.span(part.layout, entry.Exclusive) for part in others for b in part.bins)
            limit = min((span[0] for span in spans if span and span[0] >= 0), default=0.0)
        return allowed & (np.array(axis.edges[1:]) <= limit + 1e-9)[index]

    def _search(self, model: Model, entry: RegionEntry, allowed: Mask) -> ThresholdSearch:
        if (key := (_treatment(model, entry), allowed.tobytes())) not in self._searches:
            cells = self.cells(entry.channel, entry.region)
            self._searches[key] = ThresholdSearch(model, entry, cells, allowed, self.settings)
        return self._searches[key]

    def _measured_bins(self, model: Model, entry: RegionEntry, allowed: Mask) -> list[Bin]:
        unavailable = self.histograms.channels[entry.channel].layout.unavailable
        for name, problem in unavailable.items():
            remedy = f"Tag again, or drop it with `{name}: null` under `systematics`"
            raise NoResult("absent", f"{problem}. {remedy}")
        cells = self.cells(entry.channel, entry.region)
        if (key := (_treatment(model, entry), allowed.tobytes())) not in self._merged:
            self._merged[key] = merged_bins(model, entry, cells, allowed, self.settings)
        wanted = {name for name, inside in fit_regions(entry, cells.tune, allowed) if inside.any()}
        if missing := wanted - {one.region for one in self._merged[key]}:
            self.left_out.setdefault(model.name, set()).update(missing)
        return self._merged[key]

    def in_bins(
        self,
        model: Model,
        entry: RegionEntry,
        split: Split,
        bins: Sequence[Bin],
        closure_form: ClosureForm | None = None,
    ) -> Binned:
        paths = dict.fromkeys(other.path for other in model.file.regions_of(model.method))
        others = tuple(path for path in paths if path != entry.path and self._has_events(*path))
        layout = tuple((one.region, one.cells.tobytes()) for one in bins)
        key = _treatment(model, entry), split, others, layout
        cells, form = self.cells(*entry.path), closure_form or self.settings.weighting.closure_form
        if key not in self._binned:
            sizes = slice_sizes(self.histograms.channels[entry.channel])
            elsewhere = [self.cells(*path) for path in others]
            self._binned[key] = Binned.of(model, entry, cells, split, bins, sizes, elsewhere)
        if entry.path not in self._biases:
            return self._binned[key]
        if (key, form) not in self._binned:
            prefix = CLOSURE_PREFIX + "_".join(entry.path)
            biased = as_variations(cells.of(split), self._biases[entry.path], form, prefix)
            self._binned[key, form] = self._binned[key].with_closure_terms(model, biased)
        return self._binned[key, form]

    def parts(
        self,
        fit: str,
        kind: Kind,
        luminosity: float,
        flavour_tag_scale: float = 1.0,
        closure_form: ClosureForm | None = None,
    ) -> list[Binned]:
        """A fit's entries, in their bins. Raises `NoResult`."""
        model = self.models[fit, method_of(kind)]
        found: list[Binned] = []
        for entry in model.file.regions_of(model.method):
            allowed = self._allowed(entry, self.cells(entry.channel, entry.region), found)
            self._require_signals(model, entry)
            split: Split = "quote"
            if kind == "measurement":
                bins = self._measured_bins(model, entry, allowed)
            else:
                search = self._search(model, entry, allowed)
                bins, split = search.count(luminosity, flavour_tag_scale), search.split
            if bins:
                part = self.in_bins(model, entry, split, bins, closure_form)
                found.append(part.with_flavour_tag_scaled(flavour_tag_scale))
        if not found:
            least = self.settings.min_effective_events
            raise NoResult("too_thin", f"no region has {least:g} effective background events")
        used = [
            Used(
                part.entry,
                self._layouts[part.entry.channel],
                np.any([b.cells for b in part.bins], axis=0),
            )
            for part in found
        ]
        with blaming(fit):
            refuse_sharing(self.histograms, used)
        return found

    def _require_signals(self, model: Model, entry: RegionEntry) -> None:
        filled = self.histograms.channels[entry.channel].samples
        for name in (n for one in model.file.Samples for n in one.SamplePath if n not in filled):
            raise ConfigError(
                f"the {model.name} fit: {name} has no events for the {entry.channel} channel; "
                f"add them, or take {entry.Name} out of this fit"
            )

    def observed(self, parts: Sequence[Binned]) -> Array:
        """The data in each bin, which are NaN where it is blind."""
        data, given = [], self._counts.model_dump() if self._counts else {}
        for part in parts:
            counts = self.histograms.channels[part.entry.channel].observed(part.entry.region)
            for one in part.bins:
                typed = given.get(one.region)
                if typed is None and counts is None:
                    raise NoResult(
                        "absent", f"there are no observed events or counts for {one.region}"
                    )
                data.append(typed if counts is None else counts[one.cells].sum())
        return np.array(data, float)
