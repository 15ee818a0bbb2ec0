"""The regions of the three fits, from an analysis's histograms."""

from collections.abc import Mapping

import numpy as np

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.channel import ChannelHistograms, overlap_limit
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.statistics.channel import Channel, box_of
from vcb_coffea.statistics.closure import closure_test
from vcb_coffea.statistics.fit import NoResult
from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.records import Kind, Tagging
from vcb_coffea.statistics.regions import Bin, Regions

CHANNELS = ("boosted", "resolved")


class HistogramSource:
    def __init__(self, histograms: AnalysisHistograms, settings: FitSettings) -> None:
        self._settings = settings
        self._counts = settings.observed.counts if settings.observed else None
        self._absent = dict(histograms.absent)
        self.channels: dict[str, Channel] = {}
        self.tagging: dict[str, Tagging] = {}
        present = {
            name: histograms.channels[name] for name in CHANNELS if name in histograms.channels
        }
        _check_observed(settings, any("observed" in channel for channel in present.values()))
        for name, channel in present.items():
            if "direct" in channel and channel.cells("direct").nominal.any():
                self.channels[name], self.tagging[name] = self._choose_method(name, channel)
            else:
                self._absent[name] = "no simulated event passes its selection"
        self.variations = frozenset(
            name.rpartition("_")[0]
            for channel in present.values()
            if "direct" in channel
            for name in channel.cells("direct").variations
        )

    def regions(
        self, fit: str, luminosity: float, kind: Kind, flavour_tag_scale: float = 1.0
    ) -> list[Regions]:
        return [
            channel.regions(bins, channel.split(kind)).with_flavour_tag_scaled(flavour_tag_scale)
            for channel, bins in self.bins(fit, luminosity, kind, flavour_tag_scale)
        ]

    def count_beside_shape(self, fit: str, luminosity: float) -> list[Regions]:
        return [
            channel.regions(bins, channel.split("shape"))
            for channel, bins in self.bins(fit, luminosity, "count")
        ]

    def observed(self, channels: list[Regions]) -> Mapping[str, Array]:
        data = {}
        for regions in channels:
            histograms = self.channels[regions.channel].histograms
            for region, columns in regions.columns.items():
                counts = histograms.observed([box_of(regions.bins[column]) for column in columns])
                if self._counts and (given := getattr(self._counts, region)) is not None:
                    counts = np.array([float(given)])
                if counts is None:
                    raise NoResult("absent", f"there are no observed events or counts for {region}")
                data[region] = counts
        return data

    def bins(
        self, fit: str, luminosity: float, kind: Kind, flavour_tag_scale: float = 1.0
    ) -> list[tuple[Channel, tuple[Bin, ...]]]:
        if fit != "combined":
            channel = self._channel(fit)
            return [(channel, channel.bins(luminosity, kind, flavour_tag_scale))]
        boosted, resolved = map(self._channel, CHANNELS)
        bins = boosted.bins(luminosity, kind, flavour_tag_scale)
        # Counts were made by a rule that cannot depend on the outcome of the closure test.
        loosest = 0.0 if self._counts else min(box_of(one).d_bc[0] for one in bins)
        limit = overlap_limit(self._settings.overlap, loosest, resolved.method)
        return [
            (boosted, bins),
            (resolved, resolved.bins(luminosity, kind, flavour_tag_scale, limit)),
        ]

    def _channel(self, name: str) -> Channel:
        if name not in self.channels:
            why = self._absent.get(name, "the analysis has no such processor")
            raise NoResult("absent", f"no {name} channel: {why}")
        return self.channels[name]

    def _choose_method(self, name: str, histograms: ChannelHistograms) -> tuple[Channel, Tagging]:
        settings = self._settings
        tagging = Tagging(method="direct", reason="efficiency weighting is off")
        if settings.weighting.enabled and "weighted" in histograms:
            weighted = Channel(name, histograms, "weighted", settings)
            kind: Kind = "shape" if settings.shape.enabled else "count"
            bins = weighted.bins(settings.luminosities[0], kind)
            tagging = closure_test(histograms, bins, settings.weighting)
            if tagging.method == "weighted":
                return weighted, tagging
        return Channel(name, histograms, "direct", settings), tagging


def _check_observed(settings: FitSettings, has_sample: bool) -> None:
    if settings.observed is None:
        if has_sample:
            raise ConfigError("a data sample needs its luminosity: set fit.observed.luminosity")
    elif has_sample == (settings.observed.counts is not None):
        raise ConfigError("fit.observed needs either counts or a data sample, and not both")
