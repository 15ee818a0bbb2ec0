"""Run a channel processor yourself."""

from typing import Any

import awkward as ak
import dask
from coffea.processor import ProcessorABC, accumulate

from vcb_coffea.api.events import with_margins
from vcb_coffea.channels.processor import ChannelProcessor, Histograms, finish
from vcb_coffea.errors import InputError
from vcb_coffea.events.dataset import as_chunk
from vcb_coffea.events.totals import Totals
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.pipeline.execution.map_reduce import over_blocks
from vcb_coffea.pipeline.inputs.recipe import TagRecipe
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
    """The finished histograms of some events.

    Args:
        processor: From `prepare_analysis(...).processor(name)`.
        datasets: From `open_events` with `dataset`, in memory or lazy. To cut or change them
            first, open them with `margins=True`, or the shifts cannot be filled.
    """
    outputs = []
    for events in map(with_margins, datasets):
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
        recipe = TagRecipe.of(processor.analysis).following(processor.setup.taggers)
        self.job = recipe.job("delphes", processor.setup.backend)

    def process(self, events: ak.Array) -> Histograms:
        chunk, dataset = delphes.tag_events(events, self.job), events.metadata["dataset"]
        output: Histograms = over_blocks(
            type(self.processor).process, self.processor, chunk, dataset
        )
        return output

    def postprocess(self, accumulator: Histograms) -> ChannelHistograms:
        return finish(self.processor, accumulator)
