"""Choosing thresholds and bins for the smallest total uncertainty on the tuning events."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.layout import Method
from vcb_coffea.statistics.binning import Binning, boxes_of, d_bc_changes, score_changes
from vcb_coffea.statistics.grid import Boxes, Grid
from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.minimise import Mask

#: A change of the shape fit's bins must lower the uncertainty by this fraction.
MIN_GAIN = 0.002


@dataclass(frozen=True)
class Optimiser:
    """The quoted events never enter a candidate's precision; they only veto one that is thin."""

    histograms: ChannelHistograms
    method: Method
    calibrated: bool
    settings: FitSettings

    @cached_property
    def _tune(self) -> Grid:
        return Grid(self.histograms.cells(self.method, "tune"))

    @cached_property
    def _quote(self) -> Grid:
        return Grid(self.histograms.cells(self.method, "quote"))

    def best_count(
        self, candidates: Sequence[Binning], luminosity: float, flavour_tag_scale: float
    ) -> Binning:
        """The best candidate that has enough events; if none has, the one nearest to it."""
        boxes = np.array([boxes_of(candidate) for candidate in candidates])
        errors = self._errors(boxes, luminosity, flavour_tag_scale)
        events = self._quote.effective_events(boxes)
        for allowed in (self._is_thick(boxes), self._enough(events)):
            if np.isfinite(errors[allowed]).any():
                return candidates[int(np.where(allowed, errors, np.inf).argmin())]
        return candidates[int(np.where(self._quote.is_filled(boxes), events, -1).argmax())]

    def best_shape(self, count: Binning, luminosity: float) -> Binning:
        """Start from the counting fit's bins, and take the best single change while one helps."""
        best, error = count, self._errors(np.array([boxes_of(count)]), luminosity)[0]
        while True:
            changes = list(score_changes(best, self.settings.shape))
            if self.calibrated:
                changes += d_bc_changes(best, self.settings.shape)
            by_size = defaultdict(list)
            for change in changes:
                by_size[sum(len(part.score_edges) - 1 for part in change)].append(change)
            found = [(error * (1 - MIN_GAIN), best)]
            for group in by_size.values():
                boxes = np.array([boxes_of(change) for change in group])
                thick = np.flatnonzero(self._is_thick(boxes))
                if thick.size:
                    errors = self._errors(boxes[thick], luminosity)
                    found.append((errors.min(), group[thick[errors.argmin()]]))
            error, chosen = min(found, key=lambda pair: pair[0])
            if chosen is best:
                return best
            best = chosen

    def _errors(self, boxes: Boxes, luminosity: float, flavour_tag_scale: float = 1.0) -> Array:
        # The simulation error that counts is that of the quoted events, which are more.
        fraction = self.histograms.tuning_fraction
        r, simulation_scale = self.settings.vcb_sm**2 / 2, fraction / (1 - fraction)
        return self._tune.error(
            boxes, luminosity, r, self.calibrated, flavour_tag_scale, simulation_scale
        )

    def _enough(self, events: Array) -> Mask:
        return (events > 0) & (events >= self.settings.min_effective_events)

    def _is_thick(self, boxes: Boxes) -> Mask:
        fewest = np.minimum(self._tune.effective_events(boxes), self._quote.effective_events(boxes))
        return self._enough(fewest)
