"""The histogram stage: every processor over every tagged event."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import awkward as ak
import hist
import numpy as np
from coffea.processor import accumulate

from vcb_coffea.channels.filling import Placement
from vcb_coffea.channels.processor import ChannelProcessor, finish
from vcb_coffea.channels.setup import Setup
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.arrays import flat
from vcb_coffea.histograms.channel import ChannelHistograms, Entries
from vcb_coffea.histograms.fill import OUTSIDE
from vcb_coffea.histograms.layout import METHODS
from vcb_coffea.histograms.sealed import Sealed
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.pipeline.execution.context import RunContext
from vcb_coffea.pipeline.execution.map_reduce import map_by_sample
from vcb_coffea.pipeline.inputs.samples import Samples
from vcb_coffea.pipeline.processors import ProcessorCode

_SHARED = "shared events"

Codes = Mapping[str, ProcessorCode]


def _shared_cells(placed: Mapping[str, list[Placement]]) -> dict[str, set[tuple[int, int]]]:
    """For each two regions, the pairs of their cells that hold the same event."""
    filled = {}
    for region, placements in placed.items():
        name = region.partition("/")[2]
        ids = np.concatenate([flat(placement.events.id) for placement in placements])
        cells = np.concatenate([placement.cells[name] for placement in placements])
        filled[region] = ids[cells != OUTSIDE], cells[cells != OUTSIDE]
    shared = {}
    for first, second in combinations(sorted(filled), 2):
        (ids, cells), (other_ids, other_cells) = filled[first], filled[second]
        _, here, there = np.intersect1d(ids, other_ids, return_indices=True)
        pairs = zip(cells[here].tolist(), other_cells[there].tolist(), strict=True)
        shared[f"{first} {second}"] = set(pairs)
    return shared


@dataclass
class Processors:
    """Made once on each worker."""

    setup: Setup
    codes: Codes
    made: dict[str, ChannelProcessor] | None = None

    def process(self, events: ak.Array) -> dict[str, Any]:
        self.made = self.made or {n: code.make(self.setup, n) for n, code in self.codes.items()}
        output: dict[str, Any] = {}
        placed: dict[str, list[Placement]] = {}
        for name, processor in self.made.items():
            if not processor.has_events_in(events):
                continue
            with self.codes[name].blamed():
                output[name], placements = processor.process_and_place(events)
            if not isinstance(output[name], dict) or not all(
                isinstance(histogram, hist.Hist) for histogram in output[name].values()
            ):
                location = self.codes[name].location
                raise ConfigError(f"{location}: `process` must return a dict of hist.Hist")
            # Which cells share events is published, so data must not add to it.
            if placements and not processor.dataset(events).is_data:
                regions = (
                    n for n, own in processor.layout.regions.items() if not own.is_control_plot
                )
                placed |= {f"{name}/{region}": placements for region in regions}
        return output | {_SHARED: _shared_cells(placed)}


def _finished(
    setup: Setup, name: str, code: ProcessorCode, simulated: Entries, data: Mapping[str, hist.Hist]
) -> ChannelHistograms:
    processor, entries = code.make(setup, name), Entries(simulated)
    for key in ChannelHistograms(entries, processor.layout).plain_names:
        entries[key] = entries[key].copy()  # `postprocess` may work in place
    for key, histogram in data.items():
        entries[key] = entries[key] + histogram if key in entries else histogram.copy()
    with code.blamed():
        return finish(processor, entries)


def fill_histograms(
    setup: Setup, codes: Codes, samples: Samples, context: RunContext
) -> tuple[AnalysisHistograms, dict[str, Sealed]]:
    """All histograms, blind, and each channel's data. Memory grows only by what is compressed."""
    blind, unblinded = replace(setup, unblind=False), replace(setup, unblind=True)
    simulated: dict[str, Entries] = defaultdict(Entries)
    data: dict[str, dict[str, hist.Hist]] = defaultdict(dict)
    shared: dict[str, set[tuple[int, int]]] = {}
    arguments = Processors.process, Processors(unblinded, codes), samples, samples.datasets, context
    for sample, sums in map_by_sample("Histograms", *arguments):
        shared = accumulate([sums.pop(_SHARED, {})], shared)
        is_data = setup.analysis.samples[sample].role == "data"
        for name, histograms in sums.items():
            entries = data[name] if is_data else simulated[name]
            for key, histogram in histograms.items():
                entries[key] = entries[key] + histogram if key in entries else histogram
                if not is_data and key.endswith(tuple(f"/{m}/{sample}" for m in METHODS)):
                    simulated[name].compress(key)
        sums.clear()  # or they would stay while the next sample is filled

    channels, sealed = {}, {}
    for name, code in codes.items():
        processor = code.make(blind, name)
        shown = processor.mask.shown(data[name], processor.layout)
        channels[name] = _finished(blind, name, code, simulated[name], shown)
        if samples.named("data"):
            whole = _finished(unblinded, name, code, simulated[name], data[name])
            sealed[name] = Sealed.of(whole, channels[name], processor.mask)
    pairs = {regions: sorted(cells) for regions, cells in shared.items() if cells}
    return AnalysisHistograms(channels, shared_events=pairs), sealed
