"""The base of the processors: a channel's declaration, as a coffea processor."""

from collections.abc import Callable, MutableMapping
from contextvars import ContextVar
from functools import wraps
from typing import Any

import awkward as ak
import hist
from coffea.processor import ProcessorABC

from vcb_coffea.channels.declaration import ChannelDeclaration
from vcb_coffea.channels.filling import Filling, Placement
from vcb_coffea.channels.lacking import explaining_missing_fields
from vcb_coffea.events.runner import from_runner
from vcb_coffea.histograms.blinding import Mask
from vcb_coffea.histograms.channel import ChannelHistograms

Histograms = dict[str, hist.Hist]
_Process = Callable[[Any, ak.Array], Histograms]

# A subclass's `process` stands between `process_and_place` and the filling, and returns only
# histograms. Several threads may share one processor.
_placements: ContextVar[list[Placement]] = ContextVar("placements")


def _guarded(process: _Process) -> _Process:
    """Whoever calls it, `process` gets tagged events, and data are masked as they leave it."""

    @wraps(process)
    def guarded(self: "ChannelProcessor", events: ak.Array) -> Histograms:
        if "contents" not in events.attrs:
            events = from_runner(events, self.analysis.selection)
        with explaining_missing_fields(events):
            histograms = process(self, events)
        if self.setup.unblind or not self.dataset(events).is_data:
            return histograms
        return self.mask.shown(histograms, self.layout)

    return guarded


class ChannelProcessor(ChannelDeclaration, ProcessorABC):
    """A channel. Set `topology`, and write `preselect` and `regions`; the rest is optional.

    Args:
        setup: The analysis, with its normalisation and trained networks.
        name: The channel's, under `processors` in the analysis file.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.process = _guarded(cls.process)  # type: ignore[method-assign]

    @property
    def identity(self) -> str:
        """Of this channel with this code. Another class may put other events in the same bins."""
        return f"{self.name} {type(self).__module__}.{type(self).__qualname__}"

    @property
    def mask(self) -> Mask:
        """Where its data are hidden while the analysis is blind."""
        return self.setup.masks.get(self.identity, Mask())

    @_guarded
    def process(self, events: ak.Array) -> Histograms:
        """Fill every region and control plot, with every variation.

        Args:
            events: Tagged events of one dataset, from `open_events`, or a chunk of a tagged file
                from coffea's `Runner`.
        """
        if not self.has_events_in(events):
            return {}
        histograms, placement = Filling(self, events).fill()
        _placements.get([]).append(placement)
        return histograms

    def process_and_place(self, events: ak.Array) -> tuple[Histograms, list[Placement]]:
        """What `process` gives, and where it put each event, whatever it cut or changed first."""
        placements: list[Placement] = []
        token = _placements.set(placements)
        try:
            # A copy, so that one processor's new fields do not reach the next.
            return self.process(ak.Array(events, attrs=dict(events.attrs))), placements
        finally:
            _placements.reset(token)

    def postprocess(self, accumulator: MutableMapping[str, hist.Hist]) -> ChannelHistograms:
        """The sum over all chunks."""
        return ChannelHistograms(accumulator, self.layout)


def finish(processor: ChannelProcessor, total: MutableMapping[str, hist.Hist]) -> ChannelHistograms:
    """coffea lets `postprocess` also return a plain dict, or work in place and return nothing."""
    finished: Any = processor.postprocess(total)
    if isinstance(finished, ChannelHistograms):
        return finished
    return ChannelProcessor.postprocess(processor, finished or total)
