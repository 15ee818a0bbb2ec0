"""The cuts of the counting fits, chosen on the paper's terms."""

from functools import cached_property

import numpy as np

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.config.fit_file import RegionEntry
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.cells import Split, SplitCells
from vcb_coffea.histograms.layout import Array
from vcb_coffea.statistics.binning.axes import axis_of, edge_index
from vcb_coffea.statistics.binning.grid import Boxes, Grid
from vcb_coffea.statistics.model.binned import Bin, Mask
from vcb_coffea.statistics.model.model import Model


class ThresholdSearch:
    """The cuts that give the least uncertainty from the data and the declared systematics.

    The simulation's error has no say, as it has none in the paper. The tuning events choose. The
    quoted events only veto cuts that leave too few of them.
    """

    def __init__(
        self,
        model: Model,
        entry: RegionEntry,
        cells: SplitCells,
        allowed: Mask,
        settings: FitSettings,
    ) -> None:
        self.model, self.entry, self.cells, self.settings = model, entry, cells, settings
        self.regions = [*filter(None, [entry.Calibration]), entry.Name]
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

    @property
    def split(self) -> Split:
        """If every threshold is pinned, the count needs no events set aside for tuning."""
        return "quote" if None in self._pins else "all"

    def count(self, luminosity: float, flavour_tag_scale: float = 1.0) -> list[Bin]:
        boxes = self._candidates[self._best(luminosity, flavour_tag_scale)]
        return [
            Bin(region, self._plane[first:first_end, second:second_end].sum(axis=(0, 1)) > 0)
            for region, (first, first_end, second, second_end) in zip(
                self.regions, boxes, strict=True
            )
        ]

    @cached_property
    def _grids(self) -> list[Grid]:
        splits: tuple[Split, ...] = ("tune", "quote")
        plane = self._plane.astype(float)
        return [Grid(self.model, self.cells.of(split), plane, self.regions) for split in splits]

    @cached_property
    def _candidates(self) -> Boxes:
        """Every pair of cuts that the pinned thresholds allow, as a box for each region."""
        first_end, second_end, _ = self._plane.shape
        first_pin, second_pin = [0, *self._pins][-2:]
        loosest = 1 if self.entry.Calibration else 0
        boxes = [
            [(first, first_end, 0, second), (first, first_end, second, second_end)]
            for first in (range(first_end) if first_pin is None else [first_pin])
            for second in (range(loosest, second_end) if second_pin is None else [second_pin])
        ]
        return np.array(boxes)[:, -len(self.regions) :]

    @cached_property
    def _effective_events(self) -> list[Array]:
        return [grid.effective_events(self._candidates) for grid in self._grids]

    def _best(self, luminosity: float, flavour_tag_scale: float) -> int:
        """The best candidate that has enough events; if none has, the one nearest to it."""
        if len(self._candidates) == 1:
            return 0
        (tune, quote), (tuning_events, quoted_events) = self._grids, self._effective_events
        errors = tune.error(self._candidates, luminosity, flavour_tag_scale)
        for events in (np.minimum(tuning_events, quoted_events), quoted_events):
            is_thick = (events > 0) & (events >= self.settings.min_effective_events)
            if np.isfinite(errors[is_thick]).any():
                return int(np.where(is_thick, errors, np.inf).argmin())
        return int(np.where(quote.is_filled(self._candidates), quoted_events, -1).argmax())
