"""A channel's cutflow: the steps that tagging counted, and then the processor's own."""

from collections.abc import Mapping
from typing import Any

import awkward as ak
import hist
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.setup import Dataset
from vcb_coffea.config.selection import Selection
from vcb_coffea.events.arrays import category_index, flat
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.events.totals import STEPS, Totals
from vcb_coffea.histograms.layout import category_axis, filled


def categories_of(topology: str) -> tuple[list[str], NDArray[np.int64]]:
    """The truth categories of a topology, and which of them each of `CATEGORIES` is.

    Without a W candidate, nothing is matched.
    """
    own = list(CATEGORIES if TOPOLOGIES[topology].needs_large_r_scores else ("non", "qcd"))
    return own, np.array([own.index(name if name in own else "non") for name in CATEGORIES])


def _counted_in_tagging(topology: str, selection: Selection) -> dict[str, str]:
    """The names of the first rows, with the step of the totals that each shows."""
    kind = TOPOLOGIES[topology]
    if not kind.follows_skim or selection.n_leptons == Selection().n_leptons:
        return {step: step for step in ("all", "trigger", *kind.steps)}
    trigger = {"trigger": "trigger"} if selection.n_leptons[0] else {}
    return {"all": "all", **trigger, "skim": kind.last_step}


def fill_cutflow(
    events: ak.Array,
    passing: Mapping[str, NDArray[Any]],
    totals: Totals,
    dataset: Dataset,
    topology: str,
    selection: Selection,
) -> hist.Hist:
    """`passing` has, for each step, the events that have passed it and all before it."""
    (categories, position), scale = categories_of(topology), dataset.scale[topology]
    counted_as = _counted_in_tagging(topology, selection)
    earlier = [step for step in counted_as if step not in passing]
    steps = [*earlier, *passing]
    sums = np.zeros((2, len(categories), len(steps), 2))

    all_signal = dataset.truth_needs_selection and not dataset.keeps_others
    for step, name in enumerate(earlier):
        for truth, counted in enumerate(totals.table[STEPS.index(counted_as[name])]):
            is_wcb = int(truth or all_signal)
            if (dataset.keeps_others, dataset.keeps_wcb)[is_wcb]:
                np.add.at(sums[is_wcb, :, step], position, counted[:, 1:] * [scale, scale**2])
    cell = flat(events.is_wcb, np.int64), position[category_index(events)]
    for step, passes in enumerate(passing.values(), len(earlier)):
        weight = flat(events.weight_per_fb) * passes
        np.add.at(sums[:, :, step], cell, np.column_stack([weight, weight**2]))
    axes = (
        category_axis("dataset", [dataset.sample], growth=True),
        hist.axis.Boolean(name="is_wcb"),
        category_axis("category", categories),
        category_axis("step", steps),
    )
    return filled(axes, sums[..., 0], sums[..., 1])
