"""What blinding takes for signal, and whether enough of it is simulated to say where it is."""

from dataclasses import dataclass
from typing import Any, Self

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.setup import Dataset
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.events.arrays import flat
from vcb_coffea.histograms.cells import effective_events
from vcb_coffea.histograms.layout import Array

NO_SIGNAL = -1
_MIN_EFFECTIVE_EVENTS = 10
# Below this share of what the background implies, a main part of the signal is not simulated.
_MIN_SIMULATED_SHARE = 1 / 3


class TooThinError(Exception):
    pass


@dataclass(frozen=True)
class Signals:
    """W → bc, and then each sample of a search. Their sum is held below the limit."""

    searched: tuple[str, ...]
    w_to_bc: float | None
    """Its share of the hadronic W decays, or None if no fit measures it."""
    unknown: tuple[str, ...] = ()
    """What other fits measure. Nothing says where that shows, so no data do."""

    @classmethod
    def of_analysis(cls, analysis: Analysis) -> Self:
        searched = tuple(name for name, own in analysis.samples.items() if own.role == "search")
        fits = read_fit_files(analysis.fit.configurations).values()
        only_searches = searched and all(fit.General.Limit for fit in fits)
        unknown = [
            fit.General.Quantity.Name
            for fit in fits
            if fit.General.Quantity and not any(entry.SamplePath for entry in fit.Samples)
        ]
        share = None if only_searches else analysis.fit.vcb_sm**2 / 2
        return cls(searched, share, tuple(dict.fromkeys(unknown)))

    def of(self, events: ak.Array, dataset: Dataset) -> tuple[NDArray[Any], Array]:
        """Each event's signal, by its number, and how much of the first one the event implies."""
        if dataset.sample in self.searched:
            number = 1 + self.searched.index(dataset.sample)
            return np.full(len(events), number), np.zeros(len(events))
        signal = np.where(flat(events.is_wcb), 0, NO_SIGNAL)
        return signal, flat(events.has_hadronic_w) * (self.w_to_bc or 0.0)

    def event_weight(self, weight: Array, signal: NDArray[Any], implied: Array) -> float:
        """What a simulated event of the most coarsely simulated signal weighs, in one channel."""
        if self.unknown:
            raise TooThinError(f"any bin may tell of {' and '.join(self.unknown)}")
        weights = []
        for number, name in enumerate(("W → bc", *self.searched)):
            if number == 0 and self.w_to_bc is None:
                continue
            own = weight[signal == number]
            if (events := effective_events(own.sum(), own @ own)) < _MIN_EFFECTIVE_EVENTS:
                raise TooThinError(
                    f"it has {events:.0f} effective simulated events of {name}, and "
                    f"{_MIN_EFFECTIVE_EVENTS} are needed to say where that signal is"
                )
            if number == 0 and own.sum() < _MIN_SIMULATED_SHARE * (weight @ implied):
                raise TooThinError(
                    f"the samples hold only {own.sum() / (weight @ implied):.0%} of the {name} "
                    "that their hadronic W decays imply"
                )
            weights.append(float(own @ own / own.sum()))
        return max(weights)
