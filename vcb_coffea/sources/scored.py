"""Files that store scores, put under Delphes' names so that one selection and truth serve all."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import InputError
from vcb_coffea.events.schema import JET_SCORES
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.sources.base import Chunk, reading
from vcb_coffea.sources.delphes.assemble import assemble
from vcb_coffea.sources.delphes.leaves import Indices, Lists
from vcb_coffea.sources.delphes.objects import Objects
from vcb_coffea.sources.delphes.select import Selected
from vcb_coffea.sources.delphes.truth import find_truth
from vcb_coffea.tagging.inputs import offsets_of


def lists_of(counts: NDArray[Any], values: NDArray[Any]) -> Lists:
    return Lists(offsets_of(counts)[:-1], np.asarray(counts, np.int64), values)


def read_branches(tree: Any, names: Iterable[str], chunk: Chunk) -> dict[str, Lists]:
    """A list for each entry of each branch; for a plain number, a list of one."""
    wanted = sorted(set(names))
    if missing := sorted(set(wanted) - set(tree.keys())):
        raise InputError(f"{chunk.url}: lacks the branches {', '.join(missing[:6])}")
    found: dict[str, Lists] = {}
    lengths: dict[str, NDArray[Any]] = {}
    for name in wanted:
        with reading(chunk.url):
            array = tree[name].array(entry_start=chunk.start, entry_stop=chunk.stop)
        counts = ak.num(array).to_numpy() if array.ndim > 1 else np.ones(len(array), np.int64)
        if not np.array_equal(lengths.setdefault(re.split("[_.]", name)[0], counts), counts):
            raise InputError(f"{chunk.url}: {name} is not as long as its collection")
        found[name] = lists_of(counts, ak.ravel(array).to_numpy())
    return found


class Columns:
    """`Leaves` held in memory. Jets also have `SoftDropMass`, `d_bc` and `JET_SCORES`."""

    def __init__(self, chunk: Chunk, lists: dict[str, Lists]) -> None:
        self.url, self.first_entry, self.lists = chunk.url, chunk.start, lists
        self.names: Collection[str] = lists.keys()

    def __len__(self) -> int:
        return len(self.lists["Event.Weight"].counts)

    def read(self, name: str, events: Indices | None = None) -> Lists:
        return self.lists[name]

    def references(self, collection: str, event: Indices, index: Indices) -> Lists:
        raise InputError(f"{self.url}: has no jet constituents")

    def soft_drop(self, collection: str, event: Indices, index: Indices) -> NDArray[np.float64]:
        at_rest = np.zeros((len(event), 4))
        at_rest[:, 3] = self.lists[f"{collection}.SoftDropMass"].at(event, index)
        return at_rest


def ratio(numerator: NDArray[Any], others: Iterable[NDArray[Any]]) -> NDArray[np.float64]:
    """numerator / (numerator + others), and 0 where the numerator is."""
    total = np.sum([numerator, *others], axis=0, dtype=np.float64)
    found: NDArray[np.float64] = np.divide(
        numerator, total, out=np.zeros_like(total), where=numerator != 0
    )
    return found


def tagged_chunk(
    columns: Columns,
    selected: Selected,
    selection: Selection,
    file_id: int,
    channels: tuple[str, ...],
    stored_scores: str,
) -> TaggedChunk:
    """Keep the events of `channels`; the file cannot complete those of the other."""
    truth = find_truth(columns, selected.w_candidates, selection.w_candidate.truth_match_dr)

    def stored(jets: Objects, candidates: Objects) -> dict[str, NDArray[Any]]:
        d_bc = candidates.leaf(columns, "d_bc") if len(candidates) else np.zeros(0)
        return {name: jets.leaf(columns, name) for name in JET_SCORES} | {"d_bc": d_bc}

    return assemble(
        columns,
        selected,
        truth,
        stored,
        file_id=file_id,
        weight=columns.read("Event.Weight").values,
        met={name.lower(): columns.read(f"MET.{name}").values for name in ("PT", "Phi")},
        channels=channels,
        stored_scores=stored_scores,
    )
