"""Run a channel processor yourself."""

from typing import Any

import awkward as ak
import dask
from coffea.processor import ProcessorABC, accumulate

from vcb_coffea.channels.processor import ChannelProcessor, Histograms, finish
from vcb_coffea.errors import InputError
from vcb_coffea.events.dataset import with_margins
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.events.totals import Totals
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.pipeline.execution.map_reduce import over_blocks
from vcb_coffea.pipeline.inputs.recipe import TagRecipe
from vcb_coffea.sources import delphes
from vcb_coffea.sources.base import open_root, simulation_records


def _process(processor: ChannelProcessor, events: ak.Array, attrs: dict[str, Any]) -> Any:
    """Of events in memory, or of a partition, for which `attrs` are those of the lazy array."""
    whole = with_margins(events)
    contents = attrs["contents"] if whole is events else whole.attrs["contents"]
    chunk = TaggedChunk(whole, attrs["totals"], contents, attrs["channels"])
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
    """The finished histograms of some events.

    Args:
        processor: From `prepare_analysis(...).processor(name)`.
        datasets: From `open_events` with `dataset`, in memory or lazy. To cut or change them
            first, open them with `margins=True`, or the shifts cannot be filled.
    """
    outputs = []
    for events in datasets:
        name = events.attrs["dataset"]
        if processor.topology not in events.attrs["channels"]:
            raise InputError(f"{name}: not events of the {processor.topology} channel")
        if events.attrs["contents"].selection != processor.analysis.selection:
            raise InputError(
                f"{name}: has other cuts than the processor; give `open_events` the `analysis`"
            )
        if dask.is_dask_collection(events):
            outputs.append(_process_lazily(processor, events))
        else:
            outputs.append(_process(processor, events, dict(events.attrs)))
    return finish(processor, accumulate(outputs))


class TagThenProcess(ProcessorABC):
    """For coffea's `Runner` with `DelphesSchema`: Delphes to histograms in one pass.

    The fileset's keys are the analysis's dataset names. Nothing is kept.

    Args:
        processor: From `prepare_analysis(...).processor(name)`.
    """

    def __init__(self, processor: ChannelProcessor) -> None:
        self.processor = processor
        self.job = TagRecipe.of(processor.analysis).job("delphes", processor.setup.backend)

    def process(self, events: ak.Array) -> Histograms:
        url, dataset = events.metadata["filename"], events.metadata["dataset"]
        with open_root(url) as file:
            chunk = delphes.tag_events(events, self.job, simulation_records(file, url))
        output: Histograms = over_blocks(
            type(self.processor).process, self.processor, chunk, dataset
        )
        return output

    def postprocess(self, accumulator: Histograms) -> ChannelHistograms:
        return finish(self.processor, accumulator)
