"""One channel's regions, chosen and filled from its histograms."""

from collections.abc import Sequence

import numpy as np

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.histograms.channel import Box, ChannelHistograms, Split, edge_index
from vcb_coffea.histograms.layout import Method
from vcb_coffea.statistics.binning import Binning, Slice, boxes_of
from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.optimise import Optimiser
from vcb_coffea.statistics.records import Kind
from vcb_coffea.statistics.regions import Bin, Regions, variation_factors


class Channel:
    def __init__(
        self, name: str, histograms: ChannelHistograms, method: Method, settings: FitSettings
    ) -> None:
        self.name, self.histograms, self.method = name, histograms, method
        self._boosted = name == "boosted"
        pins = settings.thresholds
        self._d_bc_pin = pins.d_bc if self._boosted else None
        self._score_pin = pins.boosted_score if self._boosted else pins.resolved_score
        self._optimiser = Optimiser(histograms, method, self._boosted, settings)
        self._chosen: dict[tuple[float, Kind, float, float | None], Binning] = {}

    def split(self, kind: Kind) -> Split:
        """All events can be quoted where they chose nothing."""
        pinned = self._score_pin is not None and (self._d_bc_pin is not None or not self._boosted)
        return "all" if pinned and kind == "count" else "quote"

    def bins(
        self,
        luminosity: float,
        kind: Kind = "count",
        flavour_tag_scale: float = 1.0,
        overlap_limit: float | None = None,
    ) -> tuple[Bin, ...]:
        """With `overlap_limit`, the resolved channel keeps only events below that d_bc."""
        d_bc, score = self.histograms.d_bc_edges.tolist(), self.histograms.score_edges.tolist()
        binning = self._binning(luminosity, kind, flavour_tag_scale, overlap_limit)
        slices = [part.d_low for part in binning]
        bins = []
        for d_low, d_high, low, high in boxes_of(binning):
            if not self._boosted:
                region = "resolved_signal" if overlap_limit is None else "resolved_exclusive"
            elif d_low != slices[0]:
                region = f"boosted_slice_{slices.index(d_low) + 1}"
            else:
                region = "boosted_signal" if low else "boosted_calibration"
            d_range = None if region == "resolved_signal" else (d_bc[d_low], d_bc[d_high])
            bins.append(Bin(region, d_range, (score[low], score[high])))
        return tuple(bins)

    def regions(self, bins: Sequence[Bin], split: Split) -> Regions:
        found = self.histograms.yields([box_of(one) for one in bins], self.method, split)
        nominal = self._merged(found.nominal)
        variance = self._merged(np.diagonal(found.covariance, axis1=1, axis2=2))
        factors = {
            name: variation_factors(nominal, variance, self._merged(varied))
            for name, varied in found.variations.items()
        }
        ups = {name[: -len("_up")]: up for name, up in factors.items() if name.endswith("_up")}
        return Regions(
            channel=self.name,
            bins=tuple(bins),
            nominal=nominal,
            variance=variance,
            signal_variance=found.covariance[0].sum(),
            covariance=found.covariance.sum(axis=0) + map_covariance(found.map_toys.sum(axis=1)),
            variations={
                name: (up, factors.get(f"{name}_down", 1 / up)) for name, up in ups.items()
            },
        )

    def _merged(self, by_process: Array) -> Array:
        """Without a D_bc cut, top_bc is a background with a hadronic W like any other."""
        if self._boosted:
            return by_process
        signal, top_bc, hadronic_w, no_hadronic_w = by_process
        return np.stack([signal, 0 * top_bc, top_bc + hadronic_w, no_hadronic_w])

    def _binning(self, luminosity: float, kind: Kind, scale: float, limit: float | None) -> Binning:
        key = luminosity, kind, scale, limit
        if key not in self._chosen:
            if kind == "shape":
                count = self._binning(luminosity, "count", scale, limit)
                self._chosen[key] = self._optimiser.best_shape(count, luminosity)
            else:
                self._chosen[key] = self._optimiser.best_count(
                    self._counts(limit), luminosity, scale
                )
        return self._chosen[key]

    def _counts(self, limit: float | None) -> list[Binning]:
        """Every counting fit that the pinned thresholds allow."""
        d_bc, score = self.histograms.d_bc_edges, self.histograms.score_edges
        d_top, top = len(d_bc) - 1, len(score) - 1

        def options(edges: Array, pin: float | None, name: str, first: int) -> Sequence[int]:
            return range(first, len(edges) - 1) if pin is None else [edge_index(edges, pin, name)]

        cuts = options(score, self._score_pin, f"{self.name}_score", int(self._boosted))
        if self._boosted:
            d_cuts = options(d_bc, self._d_bc_pin, "d_bc", 0)
            return [(Slice(d_cut, d_top, (0, cut, top)),) for d_cut in d_cuts for cut in cuts]
        d_high = d_top if limit is None else edge_index(d_bc, limit, "the resolved channel's d_bc")
        return [(Slice(0, d_high, (cut, top)),) for cut in cuts]


def box_of(one: Bin) -> Box:
    return Box(one.d_bc or Box.d_bc, one.score or Box.score)


def map_covariance(toys: Array) -> Array:
    """The covariance between bins that the efficiency maps' own errors cause."""
    if len(toys) < 2:
        return np.zeros((toys.shape[1], toys.shape[1]))
    return np.atleast_2d(np.cov(toys, rowvar=False))
