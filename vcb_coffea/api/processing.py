"""Run a channel processor yourself."""

from typing import Any

import awkward as ak
import dask
from coffea.processor import ProcessorABC, accumulate

from vcb_coffea.channels.processor import ChannelProcessor, Histograms
from vcb_coffea.errors import InputError
from vcb_coffea.events.dataset import as_chunk
from vcb_coffea.events.totals import Totals
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.pipeline.recipe import TagRecipe
from vcb_coffea.pipeline.sweep import over_blocks
from vcb_coffea.sources import delphes


def _process(processor: ChannelProcessor, events: ak.Array, attrs: dict[str, Any]) -> Any:
    chunk = as_chunk(events, attrs)
    return over_blocks(type(processor).process, processor, chunk, attrs["dataset"])


def _process_lazily(processor: ChannelProcessor, events: Any) -> Any:
    shared, attrs = dask.delayed(processor, traverse=False), dict(events.attrs)
    level = [
        dask.delayed(_process)(shared, part, attrs if index == 0 else attrs | {"totals": Totals()})
        for index, part in enumerate(events.to_delayed())
    ]
    while len(level) > 1:
        level = [dask.delayed(accumulate)(level[i : i + 2]) for i in range(0, len(level), 2)]
    return level[0].compute()


def run_processor(processor: ChannelProcessor, *datasets: ak.Array) -> ChannelHistograms:
    """The finished histograms of some datasets from `open_events`, in memory or lazy."""
    outputs = []
    for events in datasets:
        if processor.channel not in events.attrs["channels"]:
            raise InputError(
                f"{events.attrs['dataset']}: not events of the {processor.channel} channel"
            )
        if dask.is_dask_collection(events):
            outputs.append(_process_lazily(processor, events))
        else:
            outputs.append(_process(processor, events, dict(events.attrs)))
    total = accumulate(outputs)
    return ChannelHistograms(
        processor.postprocess(total) or total, processor.analysis.tuning_fraction
    )


class TagThenProcess(ProcessorABC):
    """For coffea's `Runner` with `DelphesSchema`: Delphes to histograms in one pass.

    The fileset's keys are the analysis's dataset names. Nothing is kept.
    """

    def __init__(self, processor: ChannelProcessor) -> None:
        self.processor = processor
        self.job = TagRecipe.of(processor.analysis).job("delphes", processor.setup.backend)

    def process(self, events: ak.Array) -> Histograms:
        chunk, dataset = (
            delphes.tag_events(events, self.job).without_margins(),
            events.metadata["dataset"],
        )
        output: Histograms = over_blocks(
            type(self.processor).process, self.processor, chunk, dataset
        )
        return output

    def postprocess(self, accumulator: Histograms) -> Histograms:
        return self.processor.postprocess(accumulator)
