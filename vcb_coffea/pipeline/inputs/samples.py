"""The tagged events of an analysis, by dataset, with their normalisation."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from vcb_coffea.channels.setup import Dataset
from vcb_coffea.config.selection import Selection
from vcb_coffea.events.origin import Contents, common_contents
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.events.totals import Totals
from vcb_coffea.pipeline.cache.keys import digest
from vcb_coffea.pipeline.cache.tagged_store import TaggedFile
from vcb_coffea.pipeline.inputs.recipe import recipe_key


@dataclass(frozen=True)
class Samples:
    files: dict[str, list[TaggedFile]]
    """By dataset."""
    datasets: dict[str, Dataset]
    selection: Selection
    cross_sections: dict[str, float] = field(default_factory=dict)
    """By dataset, in pb."""
    energy: float | None = None
    caveats: list[str] = field(default_factory=list)
    varied_rates: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)
    """By dataset and topology: each variation's factor on the cross section."""

    @cached_property
    def topologies(self) -> tuple[str, ...]:
        """Those for which every sample has events, but for the signals of a search."""
        needed = {one.sample for one in self.datasets.values() if one.role != "search"}
        return tuple(t for t in TOPOLOGIES if all(t in self.served[name] for name in needed))

    @cached_property
    def served(self) -> dict[str, set[str]]:
        """The topologies of each sample."""
        served: dict[str, set[str]] = defaultdict(set)
        for dataset in self.datasets.values():
            served[dataset.sample].update(dataset.scale)
        return served

    def named(self, *roles: str, topology: str | None = None) -> list[str]:
        """The datasets that have one of some roles."""
        fitting = (n for n, d in self.datasets.items() if topology is None or topology in d.scale)
        return [name for name in fitting if self.datasets[name].role in roles]

    @property
    def simulated(self) -> list[str]:
        return [name for name, dataset in self.datasets.items() if not dataset.is_data]

    def serving(self, datasets: Iterable[str], topology: str) -> list[TaggedFile]:
        names = (name for name in datasets if topology in self.datasets[name].scale)
        return [one for name in names for one in files_serving(self.files[name], topology)]

    def totals(self, dataset: str, topology: str | None = None) -> Totals:
        return totals_of(self.files[dataset], topology)

    def contents(self, topology: str) -> dict[str, Contents]:
        """What all files of each simulated sample have."""
        parts: dict[str, list[TaggedFile]] = defaultdict(list)
        for name in self.simulated:
            parts[self.datasets[name].sample] += self.serving([name], topology)
        return {
            sample: common_contents([file.header.contents for file in own]).model_copy(
                update={"varied_rates": self._varied_rates(sample, topology)}
            )
            for sample, own in parts.items()
            if own
        }

    def _varied_rates(self, sample: str, topology: str) -> dict[str, float]:
        """Over all slices together, so that a variation can move events between them."""
        slices = [
            (self.cross_sections[name], rates[topology])
            for name, rates in self.varied_rates.items()
            if self.datasets[name].sample == sample and topology in rates
        ]
        whole = sum(size for size, _ in slices)
        names = {name for _, rates in slices for name in rates}
        return {
            name: sum(size * rates[name] for size, rates in slices) / whole
            for name in sorted(names)
            if all(name in rates for _, rates in slices)
        }

    @cached_property
    def models(self) -> dict[str, dict[str, str]]:
        """What made the scores, which is the same for all events."""
        header = next(one.header for own in self.files.values() for one in files_serving(own, None))
        if header.stored_scores is not None:
            return {"stored_scores": {"name": header.stored_scores, "sha256": ""}}
        return {role: model.model_dump() for role, model in header.origin.recipe.models.items()}

    def key(self, datasets: Iterable[str]) -> str:
        """Of these datasets' events and weights, however they were cut into chunks."""
        return digest({name: self._keys[name] for name in datasets}, self.selection)

    @cached_property
    def _keys(self) -> dict[str, str]:
        keys = {}
        for name, own in self.files.items():
            made = sorted({(one.checksum, recipe_key(one.header.origin.recipe)) for one in own})
            dataset = self.datasets[name]
            scale = {topology: f"{value:.10g}" for topology, value in dataset.scale.items()}
            keys[name] = digest(made, vars(dataset) | {"scale": scale})
        return keys


def files_serving(tagged: Iterable[TaggedFile], topology: str | None) -> list[TaggedFile]:
    filled = (one for one in tagged if one.header.totals.n_events > 0)
    return [one for one in filled if topology is None or topology in one.header.channels]


def totals_of(tagged: Iterable[TaggedFile], topology: str | None) -> Totals:
    return sum((one.header.totals for one in files_serving(tagged, topology)), Totals())
