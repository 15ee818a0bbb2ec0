"""Filling all of a channel's regions from one block of events, under every variation."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import awkward as ak
import hist
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.cutflow import fill_cutflow
from vcb_coffea.channels.declaration import ChannelDeclaration
from vcb_coffea.channels.flavour_tagging import SOURCES
from vcb_coffea.channels.lacking import without_placeholders
from vcb_coffea.channels.regions import bin_index
from vcb_coffea.channels.shifts import ObjectShift
from vcb_coffea.channels.tags import EVERY_COUNT, TAGS
from vcb_coffea.channels.weighting import outcomes
from vcb_coffea.channels.weighting.chances import Chances
from vcb_coffea.channels.weighting.response import REPLICAS
from vcb_coffea.config.conditions import holds
from vcb_coffea.config.systematics import Systematic
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.events.arrays import flat, with_object_fields
from vcb_coffea.events.identity import split_of
from vcb_coffea.events.schema import CATEGORIES, JET_SCORES
from vcb_coffea.events.topologies import Mask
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

_MAX_TRUTHS = 200


class Placement(NamedTuple):
    """Where a channel's preselected events are, with their own tags and no variation."""

    events: ak.Array
    cells: dict[str, Indices]
    """By region and control plot: each event's cell, or `OUTSIDE`."""


def _numbered(events: ak.Array, collection: str) -> ak.Array:
    rows = np.arange(ak.sum(ak.num(events[collection])))
    return with_object_fields(events, collection, {"row": rows})


def _nominal(d_bc: Array, tags: Array) -> Array:
    return (d_bc[:, :, :1] * tags[:, None, :, 0]).reshape(len(tags), -1)


class Filling:
    """Of what a channel declares, from events that serve its topology."""

    def __init__(self, channel: ChannelDeclaration, events: ak.Array) -> None:
        self.channel, self.setup, self.layout = channel, channel.setup, channel.layout
        self.dataset, self.attrs = channel.dataset(events), dict(events.attrs)
        self.classifier = self.setup.classifiers.get(channel.name)
        self.events = _numbered(_numbered(channel.prepared(events), "jets"), "large_jets")
        cells = channel.outcome_cells
        self.weighting = Chances(channel, cells, self.events) if cells else None
        plan = channel.variations.acting_on(self.dataset.sample, channel.analysis)
        self.shifts, self.reweightings = plan.shifts, plan.reweightings
        names = [NOMINAL, *SOURCES, *self.reweightings, *self.shifts]
        self.sums = {
            name: RegionSums(region, {"direct": names, "weighted": [*names, *REPLICAS]})
            for name, region in self.layout.regions.items()
        }
        self.preselected: dict[str, Array] = {}
        """By variation: the yield before any cut on tags, by each method."""
        self._unshifted = outcomes.Unshifted()

    def fill(self) -> tuple[dict[str, hist.Hist], Placement]:
        channel, dataset = self.channel, self.dataset
        every = channel.with_object_cuts(self.events)
        steps = dict(channel.passing(every))
        last_step = list(steps)[-1]
        channel.require_skim(every)
        nominal = channel.preselected(every, steps[last_step])
        if dataset.is_data:
            cells = self._cells(nominal, self._blocks(nominal), None)
            return dict(self._observed(cells)), Placement(nominal, cells)
        cells = self._fill(nominal, None)
        for name, shift in self.shifts.items():
            self._fill(self._shifted(name, shift), name)

        steps |= self._tag_steps(nominal, steps)
        totals, selection = self.attrs["totals"], channel.analysis.selection
        cutflow = fill_cutflow(every, steps, totals, dataset, channel.topology, selection)
        found = {"cutflow": cutflow, **self._totals(cutflow, last_step)}
        for name, sums in self.sums.items():
            found |= sums.histograms(name, dataset.sample, self.attrs["dataset"])
        return found, Placement(nominal, cells)

    def chances(self, region: str) -> Iterator[tuple[ak.Array, Indices, Array]]:
        """Batches of preselected events, their blocks of a weighted region, and each one's
        probability for each cell of its block."""
        assert self.weighting is not None
        weighting, events = self.weighting, self._selected(self.events)
        factors = np.ones((ak.sum(ak.num(events.jets)), len(TAGS), 1))
        block, d_bc = self._blocks(events)[region], weighting.of_d_bc(events, region, 1)
        tagging = weighting.of_tags(events, factors, with_replicas=False)
        for part in weighting.of_outcomes(events, tagging):
            tags = weighting.cells.in_region(region, part.chances)
            yield events[part.rows], block[part.rows], _nominal(d_bc[part.rows], tags)

    def _selected(self, events: ak.Array) -> ak.Array:
        events = self.channel.with_object_cuts(events)
        return self.channel.preselected(events, self.channel.passing(events)[-1][1])

    def _shifted(self, name: str, shift: ObjectShift) -> ak.Array:
        selection, margins = self.setup.analysis.selection, self.attrs["contents"].margins
        if needed := shift.past_margins(selection, margins):
            raise InputError(f"{name} needs {needed}: open the events with `margins=True`")
        return self._selected(shift(self.events, self._applies(shift.systematic, self.events)))

    def _tag_steps(self, nominal: ak.Array, steps: dict[str, Mask]) -> dict[str, Mask]:
        """The cutflow's last rows: the first region's cuts on tags."""
        cuts, preselected = (
            next(iter(self.channel.declared.values())).tags,
            list(steps.values())[-1],
        )
        if twice := ({"all"} & {*steps, *cuts}) | (steps.keys() & cuts.keys()):
            raise ConfigError(
                f"processors.{self.channel.name}: two rows of its cutflow are named '{min(twice)}'"
            )
        passes, code, found = preselected.copy(), outcomes.tag_code(nominal), {}
        for name, cut in cuts.items():
            passes[preselected] &= np.broadcast_to(cut(EVERY_COUNT), EVERY_COUNT.b.shape)[code]
            found[name] = passes.copy()
        return found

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
        labels = {**self.channel.truth(events), "sample": lineage}
        words = {"category": CATEGORIES, "sample": list(self.setup.analysis.samples)}
        return np.broadcast_to(holds(systematic.truth, labels, words), len(events))

    def _rows(self, events: ak.Array) -> Rows:
        labels = self.channel.truth(events)
        columns = np.rec.fromarrays([np.asarray(values) for values in labels.values()])
        kinds, truth = np.unique(columns, return_inverse=True)
        if len(kinds) > _MAX_TRUTHS:
            raise ConfigError(f"processors.{self.channel.name}: its truth has too many values")
        each = [dict(zip(labels, kind, strict=True)) for kind in kinds.tolist()]
        sample = self.dataset.sample
        apart = [sample] if self.dataset.role in ("alternative", "search") else []
        return Rows(
            weight=flat(events.weight_per_fb),
            split=split_of(events, self.layout.tuning_fraction),
            truth=truth,
            truths=[truth_name(kind) for kind in each],
            groups=[group_of(kind | {"sample": sample}, apart) for kind in each],
        )

    def _blocks(self, events: ak.Array) -> dict[str, Indices]:
        events = without_placeholders(events)
        untagged = ak.without_field(events, ("jets", "region"))
        for score in JET_SCORES:
            untagged = ak.without_field(untagged, ("jets", score))
        blocks = {}
        for name, region in self.channel.declared.items():
            layout = self.layout.regions[name]
            if region.edges_of("d_bc") and ak.any(ak.is_none(events.w_candidate)):
                raise ConfigError(
                    f"processors.{self.channel.name}: a DBc axis needs the mass window in "
                    "`preselect`"
                )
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
            pattern = self.channel.patterns[name][code]
            inside = (cell != OUTSIDE) & (pattern != OUTSIDE)
            for axis in self.layout.regions[name].axes:
                if axis.kind == "d_bc":
                    cell = cell * axis.size + bin_index(axis.edges, flat(events.w_candidate.d_bc))
                elif axis.kind == "tags":
                    cell = cell * axis.size + pattern
                elif axis.kind == "score":
                    cell = cell * axis.size + bin_index(axis.edges, np.asarray(score))
            cells[name] = np.where(inside, cell, OUTSIDE)
        return cells

    def _observed(self, cells: dict[str, Indices]) -> Iterator[tuple[str, hist.Hist]]:
        for name, cell in cells.items():
            layout = self.layout.regions[name]
            counts = np.bincount(cell[cell != OUTSIDE], minlength=layout.cells)
            yield entry_name(name, "observed"), layout.histogram(counts.astype(float))

    def _fill(self, events: ak.Array, shift: str | None) -> dict[str, Indices]:
        """Under one shift, or else under every other variation. Gives the events' own cells."""
        rows, blocks, counts = self._rows(events), self._blocks(events), flat(ak.num(events.jets))
        factors = np.ones((counts.sum(), len(TAGS), 1))
        names, reweighted, ratios = [shift or NOMINAL], [], np.ones((len(events), 0))
        if shift is None:
            by_source = np.ones((counts.sum(), len(TAGS), len(SOURCES)))
            if "jet_flavours" not in self.attrs["contents"].lacks:
                by_source = self.setup.uncertainties.factors(ak.flatten(events.jets))
            factors, names = np.concatenate([factors, by_source], axis=2), [*names, *SOURCES]
            reweighted, stored = list(self.reweightings), self.attrs["contents"].variations
            ratios = np.ones((len(events), len(reweighted)))
            for column, reweighting in enumerate(self.reweightings.values()):
                applies = self._applies(reweighting.systematic, events)
                ratios[applies, column] = reweighting(events, stored)[applies]

        own = factors[np.arange(len(factors)), flat(events.jets.region)]
        direct = weighted = np.hstack([outcomes.product_over_jets(own, counts), ratios])
        score = None
        if self.weighting is not None and len(events):
            tagging = self.weighting.of_tags(events, factors, with_replicas=shift is None)
            score = self._fill_weighted(events, rows, blocks, tagging, names, reweighted, ratios)
            is_summed = flat(ak.local_index(events.jets))[:, None] < self.weighting.summed_jets
            mean = np.where(is_summed, tagging.chances[:, :, : len(names)].sum(axis=1), own)
            weighted = np.hstack([outcomes.product_over_jets(mean, counts), ratios])
        names += reweighted
        totals = np.transpose([rows.weight @ direct, rows.weight @ weighted])
        self.preselected |= dict(zip(names, totals, strict=True))
        cells = self._cells(events, blocks, score)
        for name, cell in cells.items():
            self.sums[name].add_direct(rows, cell, names, direct)
        return cells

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
        assert self.weighting is not None
        weighting, cells = self.weighting, self.weighting.cells
        is_nominal, score = names[0] == NOMINAL, np.zeros(len(events))
        names = [*names, *REPLICAS] if is_nominal else names
        d_bc = {name: weighting.of_d_bc(events, name, len(names)) for name in cells.to_region}
        parts = weighting.of_outcomes(events, tagging)
        if self.shifts and not weighting.follow_large_jets:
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
