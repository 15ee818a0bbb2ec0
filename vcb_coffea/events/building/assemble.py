"""From raw events to tagged ones, in the same way for every format."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.events.arrays import leading_category, unmatched_category
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.building.raw import RawEvents
from vcb_coffea.events.building.select import select
from vcb_coffea.events.building.truth import find_truth
from vcb_coffea.events.identity import identity_of
from vcb_coffea.events.origin import Contents, Lack
from vcb_coffea.events.schema import JET_SCORES, NOT_SCORED, Columns, make_events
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
    lacks: dict[Lack, bool] = {
        "hadrons": raw.record is not None and not raw.record.has_hadrons,
        "generator_jets": raw.record is not None and raw.generator_jets is None,
    }
    reach = margins.model_copy(update={"large_r_pt": max(margins.large_r_pt, raw.large_r_min_pt)})
    return Contents(
        selection=selection,
        margins=reach,
        variations=tuple(raw.variations),
        lacks=tuple(name for name, lacking in lacks.items() if lacking),
        is_simulated=raw.record is not None,
    )


def assemble(
    raw: RawEvents, selection: Selection, margins: Margins, score: Scorer, file_id: int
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
    kept = np.logical_or.reduce(
        [each.may_pass(selected.n_leptons, n_jets, n_large, selection) for each in topologies]
    )
    jets, large_jets = (each[kept[each.event]] for each in (selected.jets, selected.large_jets))
    msd = large_jets.more["msd"]
    scored = (msd > margins.min_msd) & (msd < margins.max_msd)
    scored &= any(each.needs_large_r_scores for each in topologies)
    scores = score(jets, large_jets[scored])
    d_bc = np.full(len(large_jets), NOT_SCORED)
    d_bc[scored] = scores["d_bc"]

    def of_kept(columns: Columns) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(values)[kept] for name, values in columns.items()}

    lepton, met = of_kept(selected.lepton), of_kept(raw.met)
    variations = np.reshape(list(raw.variations.values()), (len(raw.variations), len(raw))).T
    has_fatjet = n_large > 0 if raw.has_fatjet is None else raw.has_fatjet
    events = make_events(
        of_kept(truth.events | {"weight": raw.weight, "n_leptons": selected.n_leptons})
        | {
            "id": identity_of(lepton, met, [numbers[kept] for numbers in raw.identity]),
            "file_id": np.full(kept.sum(), file_id, np.uint64),
            "entry": raw.place.first_entry + np.flatnonzero(kept),
            "has_fatjet": has_fatjet[kept],
        },
        variations=variations[kept],
        lepton=lepton,
        met=met,
        jets=(offsets_of(n_jets[kept]), jets.columns() | {n: scores[n] for n in JET_SCORES}),
        large_jets=(offsets_of(n_large[kept]), large_jets.columns() | {"d_bc": d_bc}),
    )
    nominal = select_objects(events, selection)
    category = unmatched_category(truth.events["has_hadronic_w"])
    # Only then is every event with a large-R jet kept.
    if any(topology.needs_large_r_scores for topology in topologies):
        category[kept] = leading_category(nominal)
    totals = Totals.before_selection(
        raw.weight, truth.events["is_wcb"], category, selected.n_leptons > 0, raw.variations
    )
    return TaggedChunk(
        with_candidate(events, nominal),
        totals.with_selected(nominal, selection, raw.channels),
        _contents(raw, selection, margins),
        raw.channels,
    )
