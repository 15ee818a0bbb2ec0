"""Filling all of a channel's regions from one block of events, under every variation."""

import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import awkward as ak
import hist
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.classifiers.assignment import MAX_JETS, AssignmentClassifier
from vcb_coffea.channels.cutflow import fill_cutflow
from vcb_coffea.channels.flavour_tagging import SOURCES
from vcb_coffea.channels.regions import bin_index
from vcb_coffea.channels.tags import EVERY_COUNT, TAGS
from vcb_coffea.channels.weighting import outcomes
from vcb_coffea.channels.weighting.features import candidate_features, jet_features
from vcb_coffea.channels.weighting.response import REPLICAS
from vcb_coffea.config.conditions import holds
from vcb_coffea.config.systematics import Systematic
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.identity import split_of
from vcb_coffea.events.schema import CATEGORIES, JET_SCORES
from vcb_coffea.events.selection import select_objects
from vcb_coffea.histograms.cells import group_of
from vcb_coffea.histograms.fill import OUTSIDE, Indices, RegionSums, Rows
from vcb_coffea.histograms.layout import (
    METHODS,
    NOMINAL,
    Array,
    category_axis,
    entry_name,
    filled,
    truth_name,
)

if TYPE_CHECKING:
    from vcb_coffea.channels.processor import ChannelProcessor

PLACEMENTS = "@placements"
"""If events have a dict under this key of their `attrs`, it gets each region's ids and cells."""


def _numbered(events: ak.Array, collection: str) -> ak.Array:
    counts = ak.num(events[collection])
    return ak.with_field(
        events, ak.unflatten(np.arange(ak.sum(counts)), counts), (collection, "row")
    )


def _nominal(d_bc: Array, tags: Array) -> Array:
    return (d_bc[:, :, :1] * tags[:, None, :, 0]).reshape(len(tags), -1)


class Filling:
    def __init__(self, processor: "ChannelProcessor", events: ak.Array) -> None:
        self.processor, self.setup, self.layout = processor, processor.setup, processor.layout
        self.dataset, self.attrs = processor.dataset(events), dict(events.attrs)
        self.classifier = self.setup.classifiers.get(processor.name)
        # Responses are looked up by row, so that a shifted jet keeps that of the one it was.
        self.events = _numbered(_numbered(processor.prepared(events), "jets"), "large_jets")
        plan, sample = processor.variations, self.dataset.sample
        acts_on = processor.analysis.acts_on
        self.shifts = {n: one for n, one in plan.shifts.items() if acts_on(one.systematic, sample)}
        self.reweightings = {
            name: one for name, one in plan.reweightings.items() if acts_on(one.systematic, sample)
        }
        names = [NOMINAL, *SOURCES, *self.reweightings, *self.shifts]
        self.sums = {
            name: RegionSums(region, {"direct": names, "weighted": [*names, *REPLICAS]})
            for name, region in self.layout.regions.items()
        }
        self.preselected: dict[str, Array] = {}
        self._unshifted = outcomes.Unshifted()

    def histograms(self) -> dict[str, hist.Hist]:
        processor, dataset = self.processor, self.dataset
        selection = self.setup.analysis.selection
        every = select_objects(self.events, selection)
        steps = processor.passing(every)
        nominal = processor.objects(ak.to_packed(every[steps[-1][1]]))
        if dataset.is_data:
            return dict(self._observed(nominal))
        self._fill(nominal, None)
        for name, shift in self.shifts.items():
            if needed := shift.past_margins(selection, self.attrs["contents"].margins):
                raise InputError(f"{name} needs {needed}: open the events with `margins=True`")
            moved = shift(self.events, self._applies(shift.systematic, self.events))
            moved = select_objects(moved, selection)
            moved = ak.to_packed(moved[processor.passing(moved)[-1][1]])
            self._fill(processor.objects(moved), name)

        passing, passes, code = dict(steps), steps[-1][1].copy(), outcomes.tag_code(nominal)
        for name, cut in next(iter(processor.declared.values())).tags.items():
            passes[steps[-1][1]] &= np.broadcast_to(cut(EVERY_COUNT), EVERY_COUNT.b.shape)[code]
            passing[name] = passes.copy()
        found = {
            "cutflow": fill_cutflow(
                every, passing, self.attrs["totals"], dataset, processor.topology, selection
            )
        }
        found |= self._totals(found["cutflow"], steps[-1][0])
        for name, sums in self.sums.items():
            found |= sums.histograms(name, dataset.sample, self.attrs["dataset"])
        return found

    def chances(self, region: str) -> Iterator[tuple[ak.Array, Indices, Array]]:
        """Batches of preselected events, their blocks of a weighted region, and each one's
        probability for each cell of its block."""
        every = select_objects(self.events, self.setup.analysis.selection)
        events = self.processor.objects(ak.to_packed(every[self.processor.passing(every)[-1][1]]))
        factors = np.ones((ak.sum(ak.num(events.jets)), len(TAGS), 1))
        block, d_bc = self._blocks(events)[region], self._d_bc_chances(events, region, 1)
        for part in self._outcomes(events, self._tagging(events, factors, with_replicas=False)):
            tags = self._outcome_cells.in_region(region, part.chances)
            yield events[part.rows], block[part.rows], _nominal(d_bc[part.rows], tags)

    def _totals(self, cutflow: hist.Hist, last_step: str) -> dict[str, hist.Hist]:
        names, nominal = self.layout.variations, self.preselected[NOMINAL]
        before = np.transpose([self.preselected.get(name, nominal) for name in names])
        axes = (
            category_axis("dataset", [self.dataset.sample], growth=True),
            category_axis("method", METHODS),
            category_axis("variation", names),
        )
        found = {"before_tagging": filled(axes, before)}
        if self.dataset.role == "background":
            steps = cutflow.project("step")
            view = steps.view()[[0, steps.axes["step"].index(last_step)]]
            slices = category_axis("slice", [self.attrs["dataset"]], growth=True)
            step_axis = category_axis("step", ("all", "preselected"))
            found["slice_totals"] = filled((slices, step_axis), view.value, view.variance)
        return found

    def _applies(self, systematic: Systematic, events: ak.Array) -> NDArray[np.bool_]:
        if systematic.truth is None:
            return np.ones(len(events), bool)
        lineage = self.setup.analysis.lineage(self.dataset.sample)
        labels = {**self.processor.truth(events), "sample": lineage}
        words = {"category": CATEGORIES, "sample": list(self.setup.analysis.samples)}
        return np.broadcast_to(holds(systematic.truth, labels, words), len(events))

    def _rows(self, events: ak.Array) -> Rows:
        labels = self.processor.truth(events)
        columns = np.rec.fromarrays([np.asarray(one) for one in labels.values()])
        kinds, truth = np.unique(columns, return_inverse=True)
        if len(kinds) > 200:
            raise ConfigError(f"processors.{self.processor.name}: its truth has too many values")
        each = [dict(zip(labels, kind, strict=True)) for kind in kinds.tolist()]
        sample = self.dataset.sample
        apart = [sample] if self.dataset.role in ("alternative", "search") else []
        return Rows(
            weight=flat(events.weight_per_fb),
            split=split_of(events, self.layout.tuning_fraction),
            truth=truth,
            truths=[truth_name(one) for one in each],
            groups=[group_of(one | {"sample": sample}, apart) for one in each],
        )

    def _blocks(self, events: ak.Array) -> dict[str, Indices]:
        untagged = ak.without_field(events, ("jets", "region"))
        for score in JET_SCORES:
            untagged = ak.without_field(untagged, ("jets", score))
        blocks = {}
        for name, region in self.processor.declared.items():
            layout = self.layout.regions[name]
            visible = untagged if layout.is_weighted else events
            if layout.is_weighted and region.edges_of("d_bc"):
                for collection in ("w_candidate", "large_jets"):
                    visible = ak.without_field(visible, (collection, "d_bc"))
            blocks[name] = region.block_of(visible, keeps_overflow=layout.is_control_plot)
        return blocks

    def _cells(
        self, events: ak.Array, blocks: dict[str, Indices], score: NDArray[Any] | None
    ) -> dict[str, Indices]:
        """Where each event is with its own tags."""
        if score is None and self.classifier is not None:
            score = self.classifier.score(events, self.setup.backend)
        code, cells = outcomes.tag_code(events), {}
        for name, cell in blocks.items():
            pattern = self.processor.patterns[name][code]
            inside = (cell != OUTSIDE) & (pattern != OUTSIDE)
            for axis in self.layout.regions[name].axes:
                if axis.kind == "d_bc":
                    cell = cell * axis.size + bin_index(axis.edges, self._candidate(events).d_bc)
                elif axis.kind == "tags":
                    cell = cell * axis.size + pattern
                elif axis.kind == "score":
                    cell = cell * axis.size + bin_index(axis.edges, np.asarray(score))
            cells[name] = np.where(inside, cell, OUTSIDE)
        return cells

    def _candidate(self, events: ak.Array) -> ak.Array:
        if ak.any(ak.is_none(events.w_candidate)):
            raise ConfigError(
                f"processors.{self.processor.name}: a DBc axis needs the mass window in `preselect`"
            )
        return ak.drop_none(events.w_candidate, axis=0)

    def _observed(self, events: ak.Array) -> Iterator[tuple[str, hist.Hist]]:
        for name, cell in self._cells(events, self._blocks(events), None).items():
            layout = self.layout.regions[name]
            counts = np.bincount(cell[cell != OUTSIDE], minlength=layout.cells)
            yield entry_name(name, "observed"), layout.histogram(counts.astype(float))

    def _fill(self, events: ak.Array, shift: str | None) -> None:
        """Under one shift, or else under every other variation."""
        rows, blocks, counts = self._rows(events), self._blocks(events), flat(ak.num(events.jets))
        factors = np.ones((counts.sum(), len(TAGS), 1))
        names, reweighted, ratios = [shift or NOMINAL], [], np.ones((len(events), 0))
        if shift is None:
            by_source = self.setup.uncertainties.factors(ak.flatten(events.jets))
            factors, names = np.concatenate([factors, by_source], axis=2), [*names, *SOURCES]
            reweighted, stored = list(self.reweightings), self.attrs["contents"].variations
            ratios = np.ones((len(events), len(reweighted)))
            for column, one in enumerate(self.reweightings.values()):
                applies = self._applies(one.systematic, events)
                ratios[applies, column] = one(events, stored)[applies]

        own = factors[np.arange(len(factors)), flat(events.jets.region)]
        direct = weighted = np.hstack([outcomes.product_over_jets(own, counts), ratios])
        score = None
        if self.processor.outcome_cells is not None and len(events):
            tagging = self._tagging(events, factors, with_replicas=shift is None)
            score = self._fill_weighted(events, rows, blocks, tagging, names, reweighted, ratios)
            is_summed = flat(ak.local_index(events.jets))[:, None] < self._summed_jets
            mean = np.where(is_summed, tagging.chances[:, :, : len(names)].sum(axis=1), own)
            weighted = np.hstack([outcomes.product_over_jets(mean, counts), ratios])
        names += reweighted
        totals = np.transpose([rows.weight @ direct, rows.weight @ weighted])
        self.preselected |= dict(zip(names, totals, strict=True))
        for name, cell in self._cells(events, blocks, score).items():
            self.sums[name].add_direct(rows, cell, names, direct)
            if shift is None and not self.layout.regions[name].is_control_plot:
                placed = flat(events.id)[cell != OUTSIDE], cell[cell != OUTSIDE]
                self.attrs.get(PLACEMENTS, {})[f"{self.processor.name}/{name}"] = placed

    @property
    def _summed_jets(self) -> int:
        """How many of an event's jets have their tags replaced."""
        settings = self.processor.settings
        if self.classifier is None or isinstance(self.classifier, AssignmentClassifier):
            return min(settings.max_jets, MAX_JETS)
        return sys.maxsize if settings.samplings else 0

    @property
    def _is_blind_to_large_jets(self) -> bool:
        own = self.classifier
        return own is None or (isinstance(own, AssignmentClassifier) and not own.sees_candidate)

    @cached_property
    def _jet_features(self) -> Array:
        return jet_features(self.events)

    def _tagging(self, events: ak.Array, factors: Array, with_replicas: bool) -> outcomes.Tagging:
        response = self.setup.responses.jets
        assert response is not None
        jets = flat(events.jets.row, np.int64)
        chances = response(self._jet_features[jets])[..., None] * factors
        if with_replicas:
            chances = np.concatenate([chances, response.varied(self._jet_features[jets])], axis=2)
            factors = np.pad(factors, ((0, 0), (0, 0), (0, len(REPLICAS))), constant_values=1)
        return outcomes.Tagging(chances, factors)

    def _d_bc_chances(self, events: ak.Array, region: str, columns: int) -> Array:
        """Events × bins × variations, of which the last are the replicas if there are several."""
        if (edges := self.processor.declared[region].edges_of("d_bc")) is None:
            return np.ones((len(events), 1, columns))
        response, rows = self.setup.responses.candidates[edges], flat(self._candidate(events).row)
        features = candidate_features(ak.flatten(self.events.large_jets)[rows])
        chances = np.repeat(response(features)[..., None], columns, axis=2)
        if columns > 1:
            chances[..., -len(REPLICAS) :] = response.varied(features)
        return chances

    @property
    def _outcome_cells(self) -> outcomes.OutcomeCells:
        assert self.processor.outcome_cells is not None
        return self.processor.outcome_cells

    def _outcomes(self, events: ak.Array, tagging: outcomes.Tagging) -> Iterator[outcomes.Outcomes]:
        classifier, known = self.classifier, (events, tagging, self._outcome_cells)
        if classifier is None or isinstance(classifier, AssignmentClassifier):
            parts = outcomes.exact_outcomes(*known, classifier, self._summed_jets)
        else:
            draws = self.processor.settings.samplings, self.processor.min_tags
            parts = outcomes.drawn_outcomes(*known, classifier, self.setup.backend, draws)
        return outcomes.in_batches(parts)

    def _fill_weighted(
        self,
        events: ak.Array,
        rows: Rows,
        blocks: dict[str, Indices],
        tagging: outcomes.Tagging,
        names: Sequence[str],
        reweighted: Sequence[str],
        ratios: Array,
    ) -> NDArray[Any]:
        """Gives the events' own scores, which come of the same work."""
        is_nominal, cells, score = names[0] == NOMINAL, self._outcome_cells, np.zeros(len(events))
        names = [*names, *REPLICAS] if is_nominal else names
        d_bc = {name: self._d_bc_chances(events, name, len(names)) for name in cells.to_region}
        parts = self._outcomes(events, tagging)
        if self.shifts and self._is_blind_to_large_jets:
            parts = self._unshifted.reusing(events, parts, is_nominal)
        for part in parts:
            score[part.rows], some = part.score, rows[part.rows]
            for name, merge in cells.to_region.items():
                block, candidate = blocks[name][part.rows], d_bc[name][part.rows]
                self.sums[name].add_weighted(some, block, names, candidate, part.chances, merge)
                if is_nominal:
                    chances = _nominal(candidate, cells.in_region(name, part.chances[:, :, :1]))
                    self.sums[name].add_nominal(some, block, reweighted, chances, ratios[part.rows])
        return score
