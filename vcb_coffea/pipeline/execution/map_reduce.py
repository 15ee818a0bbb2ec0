"""One pass over tagged events on the cluster, with the results added up in a fixed order."""

import gzip
import io
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from typing import Any

import awkward as ak
import cloudpickle
from coffea.processor import accumulate
from threadpoolctl import threadpool_limits

from vcb_coffea import files
from vcb_coffea.config.selection import Selection
from vcb_coffea.events.dataset import as_dataset
from vcb_coffea.events.store import from_parquet
from vcb_coffea.events.tagged import TaggedChunk, join
from vcb_coffea.pipeline.cache.tagged_store import TaggedFile
from vcb_coffea.pipeline.execution.context import RunContext
from vcb_coffea.pipeline.inputs.samples import Samples

# Rows that a function gets at once.
BLOCK_ROWS = 15_000
# Results can be tens of megabytes, so only this many for each thread wait to be added.
_TASKS_PER_THREAD = 2

Function = Callable[[Any, ak.Array], dict[str, Any]]


def over_blocks(function: Function, shared: Any, chunk: TaggedChunk, dataset: str | None) -> Any:
    # The matrices are small, and the cores are taken by other workers.
    with threadpool_limits(1):
        return accumulate(
            function(shared, as_dataset(b, dataset)) for b in chunk.blocks(BLOCK_ROWS)
        )


def _task(
    shared: tuple[Function, Any, Selection], dataset: str, contents: dict[str, bytes | None]
) -> bytes:
    function, value, selection = shared
    chunks = [
        from_parquet(sent or files.read_bytes(name), name).with_cuts(selection, name)
        for name, sent in contents.items()
    ]
    # Histograms of many variations are mostly zeros, and several tasks' wait to be added.
    packed = io.BytesIO()
    with gzip.open(packed, "wb", compresslevel=1) as stream:
        cloudpickle.dump(over_blocks(function, value, join(chunks), dataset), stream)
    return packed.getvalue()


def _unpacked(result: bytes) -> Any:
    """Only ever what `_task` made on a worker, as Dask itself would have pickled it."""
    with gzip.open(io.BytesIO(result)) as stream:
        return pickle.load(stream)


def _batches(tagged: list[TaggedFile]) -> Iterator[list[TaggedFile]]:
    """Files that can be joined with nothing lost, up to about a block of rows."""

    def kind(one: TaggedFile) -> Any:
        return one.header.channels, one.header.contents.variations

    filled = (one for one in tagged if one.header.totals.n_events)
    for _, alike in groupby(sorted(filled, key=kind), kind):
        batch: list[TaggedFile] = []
        for one in alike:
            if batch and sum(other.header.rows for other in [*batch, one]) > BLOCK_ROWS:
                yield batch
                batch = []
            batch.append(one)
        yield batch


def _contents(batch: list[TaggedFile]) -> dict[str, bytes | None]:
    """Workers read URLs themselves. Local files are sent, as they may not share our disk."""
    names = (one.location for one in batch)
    return {name: None if files.is_url(name) else files.read_bytes(name) for name in names}


def map_by_sample(
    title: str,
    function: Function,
    shared: Any,
    samples: Samples,
    datasets: Iterable[str],
    context: RunContext,
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each sample in turn, the sum of `function(shared, events)` over its datasets."""
    tasks = [(name, batch) for name in datasets for batch in _batches(samples.files[name])]
    sharing = context.cluster.sharing((function, shared, samples.selection))
    with context.display.bar(title, len(tasks)) as advance, sharing as submit:
        waiting = (submit(_task, name, _contents(batch)) for name, batch in tasks)
        running: deque[Any] = deque()
        for sample, own in groupby(tasks, lambda task: samples.datasets[task[0]].sample):
            total: dict[str, Any] = {}
            for _ in own:
                # An adaptive cluster grows only if there are tasks that it cannot start.
                room = _TASKS_PER_THREAD * (context.cluster.threads + 1) - len(running)
                running.extend(islice(waiting, max(room, 0)))
                total = accumulate([_unpacked(running.popleft().result())], total)
                advance(1)
            yield sample, total


def map_reduce(
    title: str,
    function: Function,
    shared: Any,
    samples: Samples,
    datasets: Iterable[str],
    context: RunContext,
) -> dict[str, Any]:
    """Add up `function(shared, events)` over all events of the datasets, as coffea does."""
    each = map_by_sample(title, function, shared, samples, datasets, context)
    total: dict[str, Any] = accumulate((part for _, part in each), {})
    return total
