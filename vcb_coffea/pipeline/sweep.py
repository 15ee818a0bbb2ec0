"""One pass over kept events on the cluster, with the results merged as a tree."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import awkward as ak
from coffea.processor import accumulate
from distributed import Future, as_completed

from vcb_coffea import files
from vcb_coffea.config.selection import Selection
from vcb_coffea.events.dataset import as_dataset
from vcb_coffea.events.store import from_parquet
from vcb_coffea.events.tagged import TaggedChunk, join
from vcb_coffea.pipeline.kept import KeptEvents
from vcb_coffea.pipeline.shelf import Piece
from vcb_coffea.pipeline.workbench import Workbench

# Rows that a function gets at once. The resolved channel copies each of them many times.
BLOCK_ROWS = 15_000
_FAN_IN = 4
# The scheduler holds a task's input until its tree is merged, so one tree is only this large.
_TASKS_PER_TREE = 256

Function = Callable[[Any, ak.Array], dict[str, Any]]


def over_blocks(function: Function, shared: Any, chunk: TaggedChunk, dataset: str | None) -> Any:
    return accumulate(function(shared, as_dataset(b, dataset)) for b in chunk.blocks(BLOCK_ROWS))


def _task(
    shared: Any,
    function: Function,
    dataset: str,
    cuts: Selection,
    contents: dict[str, bytes | None],
) -> Any:
    chunks = [
        from_parquet(sent or files.read_bytes(name), name).with_cuts(cuts, name).without_margins()
        for name, sent in contents.items()
    ]
    return over_blocks(function, shared, join(chunks), dataset)


def _merge(*results: Any) -> Any:
    return accumulate(results)


def _batches(pieces: list[Piece]) -> Iterator[list[Piece]]:
    for channels in sorted({piece.header.channels for piece in pieces}):
        batch: list[Piece] = []
        rows = 0
        for piece in pieces:
            if piece.header.channels != channels or piece.header.totals.n_events == 0:
                continue
            if batch and rows + piece.header.rows > BLOCK_ROWS:
                yield batch
                batch, rows = [], 0
            batch.append(piece)
            rows += piece.header.rows
        if batch:
            yield batch


def _contents(batch: list[Piece]) -> dict[str, bytes | None]:
    """Workers read URLs themselves. Local files are sent, as they may not share our disk."""
    names = (piece.location for piece in batch)
    return {name: None if files.is_url(name) else files.read_bytes(name) for name in names}


def _tree(bench: Workbench, level: list[Future]) -> Future:
    """The order of the additions is fixed, so the sum does not depend on who finishes first."""
    while len(level) > 1:
        groups = (level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN))
        level = [bench.cluster.submit(_merge, *group, priority=1) for group in groups]
    return level[0]


def sweep(
    title: str,
    function: Function,
    shared: Any,
    kept: KeptEvents,
    datasets: Iterable[str],
    bench: Workbench,
) -> dict[str, Any]:
    """Add up `function(shared, events)` over all events of the datasets, as coffea does."""
    tasks = [(name, batch) for name in datasets for batch in _batches(kept.pieces[name])]
    total: dict[str, Any] = {}
    with bench.display.bar(title, len(tasks)) as advance, bench.cluster.sharing(shared) as submit:
        for start in range(0, len(tasks), _TASKS_PER_TREE):
            leaves = [
                submit(_task, function, name, kept.selection, _contents(batch))
                for name, batch in tasks[start : start + _TASKS_PER_TREE]
            ]
            root = _tree(bench, leaves)
            finishing = as_completed(leaves, loop=bench.cluster.client.loop)
            del leaves  # a result is freed once it is merged and nobody here refers to it
            for leaf in finishing:
                if leaf.status == "error":
                    leaf.result()
                advance(1)
            total = accumulate([root.result()], total)
    return total
