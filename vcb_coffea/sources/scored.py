"""Files that store scores, put under Delphes' names so that one selection and truth serve all."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import InputError
from vcb_coffea.events.schema import make_events
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.events.totals import count_totals
from vcb_coffea.sources.base import Chunk, reading
from vcb_coffea.sources.delphes.leaves import Indices, Lists
from vcb_coffea.sources.delphes.record import BOTTOM, CHARM
from vcb_coffea.sources.delphes.select import Selected
from vcb_coffea.sources.delphes.truth import find_truth
from vcb_coffea.tagging.inputs import offsets_of

JET_SCORES = ("prob_b", "prob_c", "prob_l")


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
    weight = columns.read("Event.Weight").values
    in_window = selected.in_window & ("boosted" in channels)
    resolved = selected.one_lepton_four_jets & ("resolved" in channels)
    totals = count_totals(
        weight=weight,
        is_wcb=truth.is_wcb,
        category=truth.category,
        trigger=selected.trigger,
        w_candidate=selected.has_w_candidate,
        mass_window=in_window,
        one_lepton_four_jets=resolved,
    )
    kept = in_window | resolved
    jets = selected.jets[kept[selected.jets.event]]
    candidates = selected.w_candidates[in_window[selected.w_candidates.event]]
    flavour = np.abs(jets.leaf(columns, "Flavor"))
    events = make_events(
        file_id=file_id,
        entry=columns.first_entry + np.flatnonzero(kept),
        weight=weight[kept],
        is_wcb=truth.is_wcb[kept],
        has_hadronic_w=truth.has_hadronic_w[kept],
        has_fatjet=selected.has_w_candidate[kept],
        n_leptons=selected.n_leptons[kept],
        lepton={name: values[kept] for name, values in selected.lepton.items()},
        met={name.lower(): columns.read(f"MET.{name}").values[kept] for name in ("PT", "Phi")},
        n_jets=selected.n_jets[kept],
        jets={
            **jets.kinematics(),
            "flavour": np.where((flavour == BOTTOM) | (flavour == CHARM), flavour, 0),
            **{name: jets.leaf(columns, name) for name in JET_SCORES},
        },
        in_window=in_window[kept],
        w_candidate={
            **candidates.kinematics(),
            "msd": selected.msd[in_window],
            "d_bc": candidates.leaf(columns, "d_bc") if len(candidates) else np.zeros(0),
            "category": truth.category[in_window],
            "n_b": truth.n_b[in_window],
            "n_c": truth.n_c[in_window],
        },
    )
    return TaggedChunk(events, totals, channels, stored_scores)
