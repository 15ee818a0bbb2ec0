"""The base of the processors. They declare a channel, and it does the weights and the filling."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import cached_property, wraps
from typing import Any, ClassVar

import awkward as ak
import hist
import numpy as np
from coffea.analysis_tools import PackedSelection
from coffea.processor import ProcessorABC
from numpy.typing import NDArray

from vcb_coffea import files
from vcb_coffea.channels import flavour_tagging
from vcb_coffea.channels.classifiers.assignment import AssignmentClassifier
from vcb_coffea.channels.classifiers.design import ClassifierDesign
from vcb_coffea.channels.cutflow import categories_of
from vcb_coffea.channels.filling import Filling
from vcb_coffea.channels.regions import Axis, Region
from vcb_coffea.channels.setup import Dataset, Setup
from vcb_coffea.channels.tags import EVERY_COUNT, assign_tags
from vcb_coffea.channels.variations import Variations
from vcb_coffea.channels.weighting.outcomes import OutcomeCells
from vcb_coffea.channels.weighting.response import REPLICAS
from vcb_coffea.config.channels import ChannelSettings
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.events.arrays import category_index, flat
from vcb_coffea.events.dataset import as_dataset
from vcb_coffea.events.selection import select_objects
from vcb_coffea.events.store import from_parquet
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.histograms.blinding import Mask
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.fill import OUTSIDE
from vcb_coffea.histograms.layout import NOMINAL, ChannelLayout

Histograms = dict[str, hist.Hist]
_Process = Callable[[Any, ak.Array], Histograms]


def _blinded(process: _Process) -> _Process:
    """Data are masked as they leave `process`, so it does not matter who calls it or adds up."""

    @wraps(process)
    def blinded(self: "ChannelProcessor", events: ak.Array) -> Histograms:
        histograms = process(self, events)
        if self.setup.unblind or not self.dataset(events).is_data:
            return histograms
        return self.mask.shown(histograms, self.layout)

    return blinded


class ChannelProcessor(ProcessorABC):
    """A channel. Set `topology`, and write `preselect` and `regions`; the rest is optional.

    Args:
        setup: The analysis, with its normalisation and trained networks.
        name: The channel's, under `processors` in the analysis file.
    """

    topology: ClassVar[str]
    """`boosted` or `resolved`: which of the tagged events it starts from."""
    classifier: ClassifierDesign | None = None
    """Needed for a `Score` axis."""
    filling: Callable[["ChannelProcessor", ak.Array], Filling] = Filling

    def __init__(self, setup: Setup, name: str) -> None:
        self.setup, self.analysis, self.name = setup, setup.analysis, name

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.process = _blinded(cls.process)  # type: ignore[method-assign]

    @property
    def identity(self) -> str:
        """Of this channel with this code. Another class may put other events in the same bins."""
        return f"{self.name} {type(self).__module__}.{type(self).__qualname__}"

    @property
    def mask(self) -> Mask:
        """Where its data are hidden while the analysis is blind."""
        return self.setup.masks.get(self.identity, Mask())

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

    @_blinded
    def process(self, events: ak.Array) -> Histograms:
        """Fill every region and control plot, with every variation.

        Args:
            events: Tagged events of one dataset, from `open_events`, or a chunk of a tagged file
                from coffea's `Runner`.
        """
        events = self._opened(events)
        return self.filling(self, events).histograms() if self.has_events_in(events) else {}

    def has_events_in(self, events: ak.Array) -> bool:
        """Some files, and some slices, serve only the other topology."""
        return self.topology in set(events.attrs["channels"]).intersection(
            self.dataset(events).scale
        )

    def postprocess(self, accumulator: MutableMapping[str, hist.Hist]) -> ChannelHistograms:
        """The sum over all chunks."""
        return ChannelHistograms(accumulator, self.layout)

    def dataset(self, events: ak.Array) -> Dataset:
        """The slice that events belong to, with its `sample` and `is_data`."""
        is_opened = "contents" in events.attrs
        name = (events.attrs if is_opened else events.metadata).get("dataset")
        if name not in self.setup.datasets:
            raise InputError(f"dataset {name!r} is not one of {', '.join(self.setup.datasets)}")
        if is_opened and not (
            events.attrs["contents"].is_simulated or self.setup.datasets[name].is_data
        ):
            raise InputError(f"{name} is simulated, but these events have no generator truth")
        return self.setup.datasets[name]

    def selected(self, events: ak.Array) -> ak.Array:
        """The preselected events, with `weight_per_fb` and `jets.region`, for histograms of one's
        own in `process`."""
        events = select_objects(self.prepared(self._opened(events)), self.analysis.selection)
        return self.objects(events[self.passing(events)[-1][1]])

    def prepared(self, events: ak.Array) -> ak.Array:
        """Without the events that another sample supplies, and with weights and tags."""
        dataset = self.dataset(events)
        knows_window = any(TOPOLOGIES[t].needs_large_r_scores for t in events.attrs["channels"])
        attrs = {**events.attrs, "knows_window": knows_window}
        events = assign_tags(ak.to_packed(events[dataset.counts(events)]), self.setup.thresholds)
        weight = np.ones(len(events))
        if not dataset.is_data:
            weight = flat(events.weight) * dataset.scale[self.topology]
        return ak.Array(ak.with_field(events, weight, "weight_per_fb"), attrs=attrs)

    def passing(self, events: ak.Array) -> list[tuple[str, NDArray[np.bool_]]]:
        """Each step of the preselection, and the events that have passed it and all before."""
        cuts = PackedSelection()
        self.preselect(events, cuts)
        steps = [(name, cuts.all(*cuts.names[: n + 1])) for n, name in enumerate(cuts.names)]
        kept = TOPOLOGIES[self.topology].passes(events, self.analysis.selection)
        if not steps or (steps[-1][1] & ~kept).any():
            raise ConfigError(
                f"processors.{self.name}: its preselection must include that of the "
                f"{self.topology} events, as tagging keeps no others; `selection` loosens that"
            )
        return steps

    def _opened(self, events: ak.Array) -> ak.Array:
        """NanoEvents cannot hold nested columns, so a `Runner`'s chunk is read from its file."""
        if "contents" in events.attrs:
            return events
        chunk = events.metadata
        name, start, stop = chunk["filename"], chunk["entrystart"], chunk["entrystop"]
        whole = from_parquet(files.read_bytes(name), name).with_cuts(self.analysis.selection, name)
        return as_dataset(whole.rows(start, stop), chunk["dataset"])

    @cached_property
    def declared(self) -> dict[str, Region]:
        """The regions, and then the control plots."""
        regions, controls = dict(self.regions()), self.controls()
        for name, one in controls.items():
            if name in regions:
                raise ConfigError(f"processors.{self.name}: {name} is a region and a control plot")
            region = one if isinstance(one, Region) else Region({name: one})
            if len(region.axes) != 1:
                raise ConfigError(f"processors.{self.name}: the control plot {name} needs one axis")
            regions[name] = region
        for name, region in regions.items():
            if not name.isidentifier() or (region.edges_of("score") and not self.classifier):
                raise ConfigError(
                    f"processors.{self.name}: '{name}' needs a name of letters, digits and _, "
                    "and a `classifier` if it has a Score"
                )
        return regions

    @property
    def variations(self) -> Variations:
        return self.setup.variations.get(self.topology) or Variations()

    @cached_property
    def layout(self) -> ChannelLayout:
        controls, responses = self.controls(), self.setup.responses
        trained = self.setup.classifiers.get(self.name)
        is_summed = trained is None or isinstance(trained, AssignmentClassifier)
        regions = {}
        for name, region in self.declared.items():
            d_bc = region.edges_of("d_bc")
            can_weigh = (
                d_bc in responses.candidates if d_bc else is_summed or self.settings.samplings
            )
            regions[name] = region.layout(
                is_control_plot=name in controls,
                is_weighted=bool(
                    responses.jets and can_weigh and region.weighted and name not in controls
                ),
                is_exact=is_summed or not self.settings.samplings,
            )
        samples, variations = self.analysis.samples, self.variations
        replicas = REPLICAS if any(one.is_weighted for one in regions.values()) else ()
        own = *variations.reweightings, *variations.shifts
        return ChannelLayout(
            regions=regions,
            variations=(NOMINAL, *flavour_tagging.SOURCES, *own, *replicas),
            tuning_fraction=self.analysis.tuning_fraction,
            alternatives=dict(self._alternatives()),
            searched=tuple(name for name, sample in samples.items() if sample.role == "search"),
            unavailable=variations.unavailable,
        )

    def _alternatives(self) -> Iterator[tuple[str, tuple[str, str]]]:
        for name, one in self.analysis.all_systematics.items():
            if one.alternative is not None:
                yield name, (one.alternative, str(self.analysis.samples[one.alternative].replaces))

    @cached_property
    def patterns(self) -> dict[str, NDArray[np.int64]]:
        return {name: region.pattern_of_counts() for name, region in self.declared.items()}

    @cached_property
    def min_tags(self) -> int:
        """The fewest that its first region takes."""
        return int(
            EVERY_COUNT.tagged[next(iter(self.patterns.values())) != OUTSIDE].min(initial=10)
        )

    @cached_property
    def outcome_cells(self) -> OutcomeCells | None:
        weighted = {n: r for n, r in self.declared.items() if self.layout.regions[n].is_weighted}
        return OutcomeCells(weighted) if weighted else None


def finish(processor: ChannelProcessor, total: MutableMapping[str, hist.Hist]) -> ChannelHistograms:
    """coffea lets `postprocess` also return a plain dict, or work in place and return nothing."""
    finished: Any = processor.postprocess(total)
    if isinstance(finished, ChannelHistograms):
        return finished
    return ChannelProcessor.postprocess(processor, finished or total)
