"""What a channel declares, and what follows from it: its events and its histograms' axes."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

import awkward as ak
import numpy as np
from coffea.analysis_tools import PackedSelection
from numpy.typing import NDArray

from vcb_coffea.channels import flavour_tagging
from vcb_coffea.channels.classifiers.base import Classifier
from vcb_coffea.channels.classifiers.design import ClassifierDesign
from vcb_coffea.channels.cutflow import categories_of
from vcb_coffea.channels.lacking import CAUSES, explaining_missing_fields, without_placeholders
from vcb_coffea.channels.regions import Axis, Region, require_names
from vcb_coffea.channels.setup import Dataset, Setup
from vcb_coffea.channels.skim import require_skim
from vcb_coffea.channels.tags import EVERY_COUNT, assign_tags
from vcb_coffea.channels.variations import Variations
from vcb_coffea.channels.weighting.outcomes import OutcomeCells
from vcb_coffea.channels.weighting.response import REPLICAS
from vcb_coffea.config.channels import ChannelSettings
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.events.arrays import category_index, flat
from vcb_coffea.events.selection import select_objects
from vcb_coffea.events.topologies import TOPOLOGIES, Mask
from vcb_coffea.histograms.fill import OUTSIDE
from vcb_coffea.histograms.layout import NOMINAL, ChannelLayout

_OTHER_HISTOGRAMS = {"cutflow", "before_tagging", "slice_totals", "direct", "weighted", "observed"}


class ChannelDeclaration:
    """The part of a `ChannelProcessor` that `Filling` reads."""

    topology: ClassVar[str]
    """`boosted` or `resolved`: which of the tagged events it starts from."""
    classifier: ClassifierDesign | Classifier | None = None
    """Needed for a `Score` axis."""
    _fits_skim = False

    def __init__(self, setup: Setup, name: str) -> None:
        self.setup, self.analysis, self.name = setup, setup.analysis, name

    # What a channel declares.

    @property
    def settings(self) -> ChannelSettings:
        """The size of its classifier and so on: by default, its topology's in the analysis file."""
        settings: ChannelSettings = getattr(self.analysis, self.topology)
        return settings

    def preselect(self, events: ak.Array, cuts: PackedSelection) -> None:
        """Add every cut that does not involve tags. The networks train on the events that pass."""
        raise NotImplementedError

    def objects(self, events: ak.Array) -> ak.Array:
        """Preselected events, left with the small-R jets whose tags the channel uses."""
        return events

    def regions(self) -> Mapping[str, Region]:
        """By name, the histograms that fits can use. The first one's tag cuts end the cutflow."""
        raise NotImplementedError

    def controls(self) -> Mapping[str, Axis | Region]:
        """By name, control plots: an axis for all preselected events, or a region with one axis."""
        return {}

    def truth(self, events: ak.Array) -> dict[str, NDArray[Any]]:
        """Labels by which fits and systematics can pick simulated events. Keep their values few."""
        names, position = categories_of(self.topology)
        return {
            "is_wcb": flat(events.is_wcb),
            "has_hadronic_w": flat(events.has_hadronic_w),
            "category": np.array(names)[position[category_index(events)]],
            "extra_flavour": flat(events.extra_flavour),
            "tops": (flat(events.top_pt) > 0).astype(int) + (flat(events.antitop_pt) > 0),
        }

    # Its events.

    def dataset(self, events: ak.Array) -> Dataset:
        """The slice that events belong to, with its `sample` and `is_data`."""
        name = events.attrs.get("dataset")
        if name not in self.setup.datasets:
            raise InputError(f"dataset {name!r} is not one of {', '.join(self.setup.datasets)}")
        if not (events.attrs["contents"].is_simulated or self.setup.datasets[name].is_data):
            raise InputError(f"{name} is simulated, but these events have no generator truth")
        return self.setup.datasets[name]

    def has_events_in(self, events: ak.Array) -> bool:
        """Some files, and some slices, serve only the other topology."""
        served = self.dataset(events).scale
        return self.topology in served and self.topology in events.attrs["channels"]

    def selected(self, events: ak.Array) -> ak.Array:
        """The preselected events, with `weight_per_fb` and `jets.region`, for histograms of one's
        own in `process`."""
        events = self.with_object_cuts(self.prepared(events))
        return self.preselected(events, self.passing(events)[-1][1])

    def prepared(self, events: ak.Array) -> ak.Array:
        """Without the events that another sample supplies, and with weights and tags."""
        dataset, attrs = self.dataset(events), dict(events.attrs)
        events = assign_tags(ak.to_packed(events[dataset.counts(events)]), self.setup.thresholds)
        weight = np.ones(len(events))
        if not dataset.is_data:
            weight = flat(events.weight) * dataset.scale[self.topology]
        return ak.Array(ak.with_field(events, weight, "weight_per_fb"), attrs=attrs)

    def with_object_cuts(self, events: ak.Array) -> ak.Array:
        return select_objects(events, TOPOLOGIES[self.topology].cuts(self.analysis.selection))

    def passing(self, events: ak.Array) -> list[tuple[str, Mask]]:
        """Each step of the preselection, and the events that have passed it and all before."""
        kind = TOPOLOGIES[self.topology]
        kept = kind.passes(events, self.analysis.selection)
        implied = kept if kind.follows_skim else flat(events.n_leptons) > 0
        with explaining_missing_fields(events):
            cuts = self._cuts(events)
        steps = [
            (name, implied & cuts.all(*cuts.names[: n + 1])) for n, name in enumerate(cuts.names)
        ]
        if not steps or (steps[-1][1] & ~kept).any():
            raise ConfigError(
                f"processors.{self.name}: its preselection must include that of the "
                f"{self.topology} events, as tagging keeps no others; `selection` loosens that"
            )
        if not steps[-1][1].any():
            self.require_skim(events)
        return steps

    def preselected(self, events: ak.Array, passes: Mask) -> ak.Array:
        events = ak.to_packed(events[passes])
        if isinstance(self.classifier, ClassifierDesign):
            if "met" in events.attrs["contents"].lacks:
                raise InputError(f"processors.{self.name}: its classifier needs {CAUSES['met']}")
            if not flat(events.n_leptons).all():
                raise ConfigError(f"processors.{self.name}: its classifier needs a lepton")
        with explaining_missing_fields(events):
            return self.objects(events)

    def require_skim(self, events: ak.Array) -> None:
        """Raise if its cuts would take events that tagging did not keep."""
        kind, selection = TOPOLOGIES[self.topology], self.analysis.selection
        if kind.follows_skim and not self._fits_skim:
            events = events[kind.passes(events, selection)]
            with explaining_missing_fields(events):
                self._fits_skim = require_skim(self._takes, events, selection, self.name)

    def _cuts(self, events: ak.Array) -> PackedSelection:
        cuts = PackedSelection()
        self.preselect(without_placeholders(events), cuts)
        return cuts

    def _takes(self, events: ak.Array) -> Mask:
        """The preselection, and then each region that has a cut of its own, × events."""
        cuts = self._cuts(events)
        passes = cuts.all(*cuts.names)
        chosen, rows = without_placeholders(self.objects(events[passes])), [passes]
        for region in self.declared.values():
            if region.where is not None:
                rows.append(passes.copy())
                rows[-1][passes] = region.holds(chosen)
        return np.array(rows)

    # Its histograms.

    @cached_property
    def declared(self) -> dict[str, Region]:
        """The regions, and then the control plots."""
        regions, controls, where = dict(self.regions()), self.controls(), f"processors.{self.name}"
        require_names(f"{where}: the region", [*regions, *controls])
        require_names(f"{where}: the control plot", controls, _OTHER_HISTOGRAMS)
        for name, control in controls.items():
            if name in regions:
                raise ConfigError(f"{where}: {name} is a region and a control plot")
            regions[name] = control if isinstance(control, Region) else Region({name: control})
            if len(regions[name].axes) != 1:
                raise ConfigError(f"{where}: the control plot {name} needs one axis")
        for name, region in regions.items():
            if region.edges_of("score") and not self.classifier:
                raise ConfigError(f"{where}: '{name}' has a Score, so it needs a `classifier`")
        return regions

    @property
    def variations(self) -> Variations:
        return self.setup.variations.get(self.topology) or Variations()

    @cached_property
    def layout(self) -> ChannelLayout:
        controls, responses, variations = self.controls(), self.setup.responses, self.variations
        trained = self.setup.classifiers.get(self.name)
        is_summed = trained is None or trained.sums_over_tags
        has_response = responses.jets is not None and variations.knows_flavours
        regions = {}
        for name, region in self.declared.items():
            d_bc = region.edges_of("d_bc")
            can_weigh = (
                d_bc in responses.candidates if d_bc else is_summed or self.settings.samplings
            )
            regions[name] = region.layout(
                is_control_plot=name in controls,
                is_weighted=bool(
                    has_response and can_weigh and region.weighted and name not in controls
                ),
                is_exact=is_summed or not self.settings.samplings,
            )
        replicas = REPLICAS if any(region.is_weighted for region in regions.values()) else ()
        own, samples = (*variations.reweightings, *variations.shifts), self.analysis.samples
        return ChannelLayout(
            regions=regions,
            variations=(NOMINAL, *flavour_tagging.SOURCES, *own, *replicas),
            tuning_fraction=self.analysis.tuning_fraction,
            alternatives=dict(self._alternatives()),
            searched=tuple(name for name, sample in samples.items() if sample.role == "search"),
            unavailable=variations.unavailable,
        )

    def _alternatives(self) -> Iterator[tuple[str, tuple[str, str]]]:
        for name, systematic in self.analysis.all_systematics.items():
            if (sample := systematic.alternative) is not None:
                yield name, (sample, str(self.analysis.samples[sample].replaces))

    @cached_property
    def patterns(self) -> dict[str, NDArray[np.int64]]:
        return {name: region.pattern_of_counts() for name, region in self.declared.items()}

    @cached_property
    def min_tags(self) -> int:
        """The fewest that its first region takes."""
        first = next(iter(self.patterns.values()))
        return int(EVERY_COUNT.tagged[first != OUTSIDE].min(initial=10))

    @cached_property
    def outcome_cells(self) -> OutcomeCells | None:
        weighted = {n: r for n, r in self.declared.items() if self.layout.regions[n].is_weighted}
        return OutcomeCells(weighted) if weighted else None
