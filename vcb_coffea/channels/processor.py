"""The base of the channel processors: it does weights, truth and histograms, and they cut."""

from typing import Any, ClassVar

import awkward as ak
import hist
import numpy as np
from coffea.analysis_tools import PackedSelection
from coffea.processor import ProcessorABC
from numpy.typing import NDArray

from vcb_coffea.channels import weighting
from vcb_coffea.channels.regions import assign_regions
from vcb_coffea.channels.setup import Dataset, Setup, channel_layout
from vcb_coffea.channels.variations import systematic_factors
from vcb_coffea.errors import InputError
from vcb_coffea.events.arrays import category_index, flat
from vcb_coffea.events.identity import split_of
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.events.totals import STEPS
from vcb_coffea.histograms import fill
from vcb_coffea.histograms.layout import (
    NO_CANDIDATE,
    NOMINAL,
    OUTSIDE_WINDOW,
    UNKNOWN_D_BC,
)

Histograms = dict[str, hist.Hist]

# The steps that events have passed, or failed, before they reach a processor.
_EARLIER_STEPS = {"boosted": ("all", "trigger", "w_candidate"), "resolved": ("all", "trigger")}


class ChannelProcessor(ProcessorABC):
    """Subclasses set `channel` and write `process`, which takes tagged events."""

    channel: ClassVar[str]
    """`boosted` or `resolved`: whose events, classifier and binning the processor uses."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.analysis = setup.analysis
        self.layout = channel_layout(setup.analysis, self.channel)

    def dataset(self, events: ak.Array) -> Dataset:
        name = events.attrs.get("dataset")
        if name not in self.setup.datasets:
            raise InputError(f"dataset {name!r} is not one of {', '.join(self.setup.datasets)}")
        return self.setup.datasets[name]

    def prepare(self, events: ak.Array) -> ak.Array:
        """Drop events that another sample supplies; add `weight_per_fb` and `jets.region`."""
        dataset = self.dataset(events)
        events = assign_regions(events[dataset.counts(events)], self.setup.regions)
        if dataset.is_data:
            return ak.with_field(events, np.ones(len(events)), "weight_per_fb")
        return ak.with_field(events, events.weight * dataset.scale[self.channel], "weight_per_fb")

    def classify(self, events: ak.Array) -> NDArray[np.float32]:
        """The score of the channel's classifier."""
        return self.setup.classifiers[self.channel].score(events, self.setup.backend)

    def uses_weighting(self, events: ak.Array) -> bool:
        return self.channel in self.setup.maps and not self.dataset(events).is_data

    def tagging_outcomes(self, events: ak.Array) -> weighting.Outcomes:
        """Boosted: every D_bc bin of each event. Resolved: copies with sampled tag regions."""
        efficiencies, split = self.setup.maps[self.channel], self._split(events)
        if self.channel == "boosted":
            return weighting.spread_d_bc(events, split, efficiencies, self.layout.d_bc_edges)
        cuts = self.analysis.resolved
        return weighting.sample_tags(
            events, split, efficiencies, min_tags=cuts.min_tags, samplings=cuts.samplings
        )

    def cutflow(self, events: ak.Array, cuts: PackedSelection) -> Histograms:
        """The steps before tagging, then `cuts` one after another."""
        dataset = self.dataset(events)
        if dataset.is_data:
            return {}
        earlier = _EARLIER_STEPS[self.channel]
        cutflow = self.layout.cutflow(dataset.sample, (*earlier, *cuts.names))
        view, scale = cutflow.view()[0], dataset.scale[self.channel]
        position = self._category_positions()

        def add(cells: Any, sums: NDArray[Any], squares: NDArray[Any]) -> None:
            np.add.at(view.value, cells, sums)
            np.add.at(view.variance, cells, squares)

        all_signal = dataset.truth_needs_selection and not dataset.keeps_others
        for step, name in enumerate(earlier):
            for truth, sums in enumerate(events.attrs["totals"].table[STEPS.index(name)]):
                side = int(truth or all_signal)
                if (dataset.keeps_others, dataset.keeps_wcb)[side]:
                    add((side, position, step), sums[:, 1] * scale, sums[:, 2] * scale**2)
        is_wcb, category = flat(events.is_wcb, np.int64), position[category_index(events)]
        for count in range(1, len(cuts.names) + 1):
            weight = flat(events.weight_per_fb) * cuts.all(*cuts.names[:count])
            add((is_wcb, category, len(earlier) + count - 1), weight, weight**2)
        return {"cutflow": cutflow}

    def before_tagging(self, events: ak.Array) -> Histograms:
        """The yield that each flavour-tagging variation is renormalised to keep."""
        dataset = self.dataset(events)
        if dataset.is_data:
            return {}
        direct = weighted = self._rows(events)
        if self.channel == "resolved" and self.uses_weighting(events):
            efficiencies = self.setup.maps[self.channel]
            chances = weighting.region_probabilities(events, direct.split, efficiencies)
            weighted = self._rows(events, chances)
        sums = self.layout.before_tagging(dataset.sample)
        sums.view()[0] = [
            [
                (rows.weight if name == NOMINAL else rows.weight * rows.variations[name]).sum()
                for name in self.layout.variations
            ]
            for rows in (direct, weighted)
        ]
        return {"before_tagging": sums}

    def fill_direct(self, events: ak.Array, score: NDArray[Any]) -> Histograms:
        """Fill each event once, where its own tags put it."""
        dataset, d_bc = self.dataset(events), self._d_bc(events)
        if dataset.is_data:
            return {"observed": fill.fill_observed(self.layout, d_bc, score)}
        rows = self._rows(events)
        return {"direct": fill.fill_direct(self.layout, dataset.sample, rows, d_bc, score)}

    def fill_weighted(self, outcomes: weighting.Outcomes, score: NDArray[Any]) -> Histograms:
        """Fill the outcomes, given the score of each row of `outcomes.events`."""
        events = outcomes.events
        every_bin = np.asarray(self.layout.d_bc_edges)[None, :-1]
        return fill.fill_weighted(
            self.layout,
            self.dataset(events).sample,
            self._rows(events),
            d_bc=every_bin if outcomes.spread == "d_bc" else self._d_bc(events)[:, None],
            score=np.asarray(score)[:, None],
            probability=outcomes.probability,
            toys=outcomes.toys(),
            parent=outcomes.parent,
            spread=outcomes.spread,
        )

    def postprocess(self, accumulator: Histograms) -> Histograms:
        fill.renormalise_flavour_tags(accumulator)
        return accumulator

    def _split(self, events: ak.Array) -> NDArray[np.int64]:
        return split_of(events, self.analysis.tuning_fraction)

    def _category_positions(self) -> NDArray[np.int64]:
        """Where each of `CATEGORIES` goes on the axis. Without a W candidate, none is matched."""
        axis = self.layout.categories
        return np.array([axis.index(name if name in axis else "non") for name in CATEGORIES])

    def _rows(self, events: ak.Array, region_chances: NDArray[Any] | None = None) -> fill.Rows:
        sample = self.dataset(events).sample
        return fill.Rows(
            is_wcb=flat(events.is_wcb),
            category=self._category_positions()[category_index(events)],
            split=self._split(events),
            weight=flat(events.weight_per_fb),
            variations=self.setup.uncertainties.factors(events, region_chances)
            | systematic_factors(events, sample, self.analysis.systematics),
        )

    def _d_bc(self, events: ak.Array) -> NDArray[Any]:
        d_bc = flat(ak.fill_none(events.w_candidate.d_bc, np.nan), np.float64)
        knows_window = "boosted" in events.attrs["channels"]
        no_score = OUTSIDE_WINDOW if knows_window else UNKNOWN_D_BC
        missing = np.where(flat(events.has_fatjet), no_score, NO_CANDIDATE)
        return np.where(np.isnan(d_bc), missing, d_bc)
