"""The thresholds of the counting fits and the bins of the shape fits, for the least uncertainty."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.config.fit_file import RegionEntry
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.cells import Split, SplitCells
from vcb_coffea.histograms.layout import Array
from vcb_coffea.statistics.binning.axes import axis_of, edge_index
from vcb_coffea.statistics.binning.bands import Band, Binning, boxes_of, d_bc_changes, score_changes
from vcb_coffea.statistics.binning.grid import Boxes, Grid
from vcb_coffea.statistics.model.binned import Bin, Mask
from vcb_coffea.statistics.model.model import Model

#: A change of the shape fit's bins must lower the uncertainty by this fraction.
MIN_GAIN = 0.002


class ThresholdSearch:
    """The quoted events never enter a candidate's precision; they only veto one that is thin."""

    def __init__(
        self,
        model: Model,
        entry: RegionEntry,
        cells: SplitCells,
        allowed: Mask,
        settings: FitSettings,
    ) -> None:
        self.model, self.entry, self.cells, self.settings = model, entry, cells, settings
        self.regions = [entry.Name, entry.Calibration or entry.Name, *entry.Slices]
        pins = settings.thresholds.model_dump()
        # With one threshold, the first axis has a single bin.
        in_bin = [allowed[None]]
        self._pins: list[int | None] = []
        for name, threshold in entry.Thresholds.items():
            axis, index = axis_of(entry, cells.tune.layout, name)
            if not axis.edges:
                raise ConfigError(f"{entry.Name}: a threshold needs an axis of numbers, not {name}")
            in_bin.append((np.arange(axis.size)[:, None] == index) & allowed)
            pin, what = pins.get(threshold), f"fit.thresholds.{threshold}"
            self._pins.append(None if pin is None else edge_index(axis, pin, what))
        self._plane = in_bin[-2][:, None] & in_bin[-1]
        self._chosen: dict[tuple[float, float | None], Binning] = {}

    @property
    def split(self) -> Split:
        """If every threshold is pinned, the count needs no events set aside for tuning."""
        return "quote" if None in self._pins else "all"

    def count(self, luminosity: float, flavour_tag_scale: float = 1.0) -> list[Bin]:
        return self._bins(self._best_count(luminosity, flavour_tag_scale))

    def shape(self, luminosity: float) -> list[Bin]:
        if (luminosity, None) not in self._chosen:
            self._chosen[luminosity, None] = self._best_shape(luminosity)
        return self._bins(self._chosen[luminosity, None])

    def _region_numbers(self, binning: Binning) -> list[int]:
        return [
            1 + band if band else int(low == 0)
            for band, part in enumerate(binning)
            for low in part.score_edges[:-1]
        ]

    def _bins(self, binning: Binning) -> list[Bin]:
        pairs = zip(self._region_numbers(binning), boxes_of(binning), strict=True)
        return [
            Bin(self.regions[number], self._plane[d_low:d_high, low:high].sum(axis=(0, 1)) > 0)
            for number, (d_low, d_high, low, high) in pairs
        ]

    @cached_property
    def _grids(self) -> list[Grid]:
        splits: tuple[Split, ...] = ("tune", "quote")
        plane = self._plane.astype(float)
        return [Grid(self.model, self.cells.of(split), plane, self.regions) for split in splits]

    @cached_property
    def _counts(self) -> list[Binning]:
        """Every counting fit that the pinned thresholds allow."""
        (d_top, top, _), below = self._plane.shape, (0,) if self.entry.Calibration else ()
        d_pin, pin = [0, *self._pins][-2:]
        cuts = range(len(below), top) if pin is None else [pin]
        d_cuts = range(d_top) if d_pin is None else [d_pin]
        return [(Band(d_cut, d_top, (*below, cut, top)),) for d_cut in d_cuts for cut in cuts]

    def _best_count(self, luminosity: float, flavour_tag_scale: float) -> Binning:
        """The best candidate that has enough events; if none has, the one nearest to it."""
        key, candidates = (luminosity, flavour_tag_scale), self._counts
        if len(candidates) == 1:
            return candidates[0]
        if key not in self._chosen:
            boxes, quote = np.array([boxes_of(one) for one in candidates]), self._grids[1]
            errors = self._errors(candidates, luminosity, flavour_tag_scale)
            events = quote.effective_events(boxes)
            best = np.where(quote.is_filled(boxes), events, -1).argmax()
            for allowed in (self._enough(events), self._is_thick(boxes)):
                if np.isfinite(errors[allowed]).any():
                    best = np.where(allowed, errors, np.inf).argmin()
            self._chosen[key] = candidates[int(best)]
        return self._chosen[key]

    def _best_shape(self, luminosity: float) -> Binning:
        """Start from the counting fit's bins, and take the best single change while one helps."""
        best, limits = self._best_count(luminosity, 1.0), self.settings.shape
        bands = min(limits.max_d_bc_slices, 1 + len(self.entry.Slices))
        limits = limits.model_copy(update={"max_d_bc_slices": bands})
        error = self._errors([best], luminosity)[0]
        while True:
            changes = list(score_changes(best, limits))
            if len(self._pins) == 2:
                changes += d_bc_changes(best, limits)
            by_size = defaultdict(list)
            for change in changes:
                by_size[sum(len(part.score_edges) - 1 for part in change)].append(change)
            found = [(error * (1 - MIN_GAIN), best)]
            for group in by_size.values():
                is_thick = self._is_thick(np.array([boxes_of(change) for change in group]))
                if thick := [group[index] for index in np.flatnonzero(is_thick)]:
                    errors = self._errors(thick, luminosity)
                    found.append((errors.min(), thick[errors.argmin()]))
            error, chosen = min(found, key=lambda pair: pair[0])
            if chosen is best:
                return best
            best = chosen

    def _errors(
        self, candidates: Sequence[Binning], luminosity: float, flavour_tag_scale: float = 1.0
    ) -> Array:
        boxes = np.array([boxes_of(one) for one in candidates])
        regions = np.array([self._region_numbers(one) for one in candidates])
        # The simulation error that counts is that of the quoted events, which are more.
        fraction = self.cells.tuning_fraction
        scales = flavour_tag_scale, fraction / (1 - fraction)
        return self._grids[0].error(boxes, regions, luminosity, *scales)

    def _enough(self, events: Array) -> Mask:
        return (events > 0) & (events >= self.settings.min_effective_events)

    def _is_thick(self, boxes: Boxes) -> Mask:
        return self._enough(np.min([grid.effective_events(boxes) for grid in self._grids], axis=0))
