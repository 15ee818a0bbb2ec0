"""From raw events to tagged ones, in the same way for every format."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.events.arrays import (
    leading_category,
    unmatched_category,
    with_fields,
    with_object_fields,
)
from vcb_coffea.events.building.kept import read_kept
from vcb_coffea.events.building.objects import NONE, Objects
from vcb_coffea.events.building.raw import RawEvents
from vcb_coffea.events.building.select import Selected, select
from vcb_coffea.events.building.truth import find_truth
from vcb_coffea.events.identity import hash_of, identity_of
from vcb_coffea.events.origin import Contents, Lack
from vcb_coffea.events.schema import (
    EVENT_NUMBERS,
    JET_SCORES,
    MET_FIELDS,
    NOT_SCORED,
    Columns,
    make_events,
    with_leptons,
)
from vcb_coffea.events.selection import select_objects, with_candidate
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.events.totals import Totals
from vcb_coffea.lists import offsets_of

Scorer = Callable[[Objects, Objects], Columns]
"""Gives `JET_SCORES` for some small-R jets, and `d_bc` for some large-R jets."""


def stored_scores(jets: Objects, large_jets: Objects) -> Columns:
    """The `Scorer` of a file that has scores already."""
    d_bc = large_jets.more["d_bc"] if len(large_jets) else np.zeros(0)
    return {name: jets.more[name] for name in JET_SCORES} | {"d_bc": d_bc}


def _contents(raw: RawEvents, selection: Selection, margins: Margins) -> Contents:
    lacks_truth = raw.is_simulated and raw.record is None
    lacks: dict[Lack, bool] = {
        "hadrons": raw.is_simulated and not (raw.record and raw.record.has_hadrons),
        "generator_jets": raw.is_simulated and raw.generator_jets is None,
        "truth": lacks_truth,
        "decay_quarks": lacks_truth,
        "met": raw.met is None,
    }
    reach = margins.model_copy(update={"large_r_pt": max(margins.large_r_pt, raw.large_r_min_pt)})
    return Contents(
        selection=selection,
        margins=reach,
        variations=tuple(raw.variations),
        lacks=(*(name for name, lacking in lacks.items() if lacking), *raw.lacks),
        is_simulated=raw.is_simulated,
    )


def _numbers(raw: RawEvents) -> dict[str, NDArray[Any]]:
    """Without any in the file, the run and block are 0 and the event's number is its entry."""
    nothing, entry = np.zeros(len(raw)), raw.place.first_entry + np.arange(len(raw))
    found = {"run": nothing, "luminosityBlock": nothing, "event": entry, **raw.numbers}
    return {name: found[name].astype(dtype) for name, dtype in EVENT_NUMBERS.items()}


def _identities(raw: RawEvents, selected: Selected) -> NDArray[np.uint64]:
    numbers = _numbers(raw)
    if not raw.is_simulated:
        return hash_of(numbers.values())
    met = raw.met or dict.fromkeys(MET_FIELDS, np.zeros(len(raw)))
    # Missing pT alone has too few bits, and two simulated files may repeat each other's numbers.
    jet_pt = np.bincount(raw.jets.event, raw.jets.pt, len(raw)).astype(np.float64)
    of_content = identity_of(selected.lepton, met)
    without_lepton = hash_of([of_content, jet_pt.view(np.uint64), *numbers.values()])
    return np.where(selected.trigger == NONE, without_lepton, of_content)


def _scored(
    jets: Objects, large_jets: Objects, is_wanted: NDArray[np.bool_], score: Scorer
) -> tuple[Objects, Objects]:
    """With scores, which only the large-R jets that are wanted get."""
    scores, d_bc = score(jets, large_jets[is_wanted]), np.full(len(large_jets), NOT_SCORED)
    d_bc[is_wanted] = scores["d_bc"]
    small_r = {name: scores[name] for name in JET_SCORES}
    return jets.with_columns(**small_r), large_jets.with_columns(d_bc=d_bc)


def assemble(
    raw: RawEvents,
    selection: Selection,
    margins: Margins,
    score: Scorer,
    file_id: int,
    keep: Sequence[str] = (),
) -> TaggedChunk:
    """Keep, and score, all that can pass `selection` or any other cuts within `margins`."""
    margins = margins.holding(selection)
    truth = find_truth(raw, selection.w_candidate.truth_match_dr)
    raw = replace(raw, jets=truth.jets, large_jets=truth.large_jets)
    selected = select(raw, selection, margins)
    n_jets, n_large = (
        np.bincount(jets.event, minlength=len(raw)) for jets in (selected.jets, selected.large_jets)
    )
    topologies = [TOPOLOGIES[name] for name in raw.channels]
    kept = raw.accepted & np.logical_or.reduce(
        [each.may_pass(selected.n_leptons, n_jets, n_large, selection) for each in topologies]
    )
    leptons, jets, large_jets = (
        each[kept[each.event]] for each in (selected.leptons, selected.jets, selected.large_jets)
    )
    rows = np.flatnonzero(kept)
    more = read_kept(raw, keep, rows, leptons=leptons, jets=jets, large_jets=large_jets)
    needs_d_bc = any(topology.needs_large_r_scores for topology in topologies)
    in_window = (large_jets.more["msd"] > margins.min_msd) & (
        large_jets.more["msd"] < margins.max_msd
    )
    jets, large_jets = _scored(jets, large_jets, in_window & needs_d_bc, score)

    def of_kept(columns: Columns) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(values)[kept] for name, values in columns.items()}

    variations = np.reshape(list(raw.variations.values()), (len(raw.variations), len(raw))).T
    columns = truth.events | {
        "id": _identities(raw, selected),
        "file_id": np.full(len(raw), file_id, np.uint64),
        "entry": raw.place.first_entry + np.arange(len(raw)),
        "weight": raw.weight,
        "n_leptons": selected.n_leptons,
        "has_fatjet": n_large > 0 if raw.has_fatjet is None else raw.has_fatjet,
    }
    events = make_events(
        of_kept(columns),
        variations=variations[kept],
        lepton=of_kept(selected.lepton),
        met=raw.met and of_kept(raw.met),
        jets=(offsets_of(n_jets[kept]), jets.columns()),
        large_jets=(offsets_of(n_large[kept]), large_jets.columns()),
    )
    # Where each of the selected leptons is, among those of the kept events.
    position = np.append(np.cumsum(kept[selected.leptons.event]) - 1, NONE)
    events = with_leptons(
        events,
        (
            offsets_of(np.bincount(leptons.event, minlength=len(raw))[kept]),
            leptons.columns() | more.leptons,
        ),
        position[selected.trigger[kept]],
        may_lack_one=selection.n_leptons[0] == 0,
    )
    events = with_fields(events, **of_kept(_numbers(raw)), **more.events)
    events = with_object_fields(events, "jets", more.jets)
    events = with_object_fields(events, "large_jets", more.large_jets)
    nominal = select_objects(events, selection)
    category = unmatched_category(truth.events["has_hadronic_w"])
    # Only then is every event with a large-R jet kept.
    if needs_d_bc:
        category[kept] = leading_category(nominal)
    triggered = raw.accepted & (selected.n_leptons > 0)
    totals = Totals.before_selection(
        raw.weight, truth.events["is_wcb"], category, triggered, raw.variations
    )
    return TaggedChunk(
        with_candidate(events, nominal),
        totals.with_selected(nominal, selection, raw.channels),
        _contents(raw, selection, margins),
        raw.channels,
    )
