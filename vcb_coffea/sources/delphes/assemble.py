"""From selected events to tagged ones, in the same way for inferred and for stored scores."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.events.schema import JET_SCORES, Columns, make_events
from vcb_coffea.events.tagged import CHANNELS, TaggedChunk
from vcb_coffea.events.totals import count_totals
from vcb_coffea.sources.delphes.leaves import Leaves
from vcb_coffea.sources.delphes.objects import Objects
from vcb_coffea.sources.delphes.record import BOTTOM, CHARM
from vcb_coffea.sources.delphes.select import Selected
from vcb_coffea.sources.delphes.truth import Truth

Scorer = Callable[[Objects, Objects], Columns]
"""Gives `JET_SCORES` for the kept small-R jets, and `d_bc` for the kept W candidates."""


def assemble(
    leaves: Leaves,
    selected: Selected,
    truth: Truth,
    score: Scorer,
    *,
    file_id: int,
    weight: NDArray[Any],
    met: Columns,
    channels: tuple[str, ...] = CHANNELS,
    stored_scores: str | None = None,
) -> TaggedChunk:
    """Keep the events of `channels`. `weight` and `met` have a value for every event read."""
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
    scores = score(jets, candidates)
    flavour = np.abs(jets.leaf(leaves, "Flavor"))
    events = make_events(
        file_id=file_id,
        entry=leaves.first_entry + np.flatnonzero(kept),
        weight=weight[kept],
        is_wcb=truth.is_wcb[kept],
        has_hadronic_w=truth.has_hadronic_w[kept],
        has_fatjet=selected.has_w_candidate[kept],
        n_leptons=selected.n_leptons[kept],
        lepton={name: values[kept] for name, values in selected.lepton.items()},
        met={name: values[kept] for name, values in met.items()},
        n_jets=selected.n_jets[kept],
        jets={
            **jets.kinematics(),
            "flavour": np.where((flavour == BOTTOM) | (flavour == CHARM), flavour, 0),
            **{name: scores[name] for name in JET_SCORES},
        },
        in_window=in_window[kept],
        w_candidate={
            **candidates.kinematics(),
            "msd": selected.msd[in_window],
            "d_bc": scores["d_bc"],
            "category": truth.category[in_window],
            "n_b": truth.n_b[in_window],
            "n_c": truth.n_c[in_window],
        },
    )
    return TaggedChunk(events, totals, channels, stored_scores)
