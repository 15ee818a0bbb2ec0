"""What a fit file says about events: which process they are, and what scales them."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from vcb_coffea.config.conditions import holds
from vcb_coffea.config.fit_file import (
    FitFile,
    MeasuredQuantity,
    Method,
    NormFactorEntry,
    SampleEntry,
    SystematicEntry,
)
from vcb_coffea.config.systematics import Systematic
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.histograms.cells import own_group
from vcb_coffea.histograms.layout import SIGNAL, Labels

DEPLETION_SUFFIX = "_unitarity"


class Scaling(NamedTuple):
    """Of some events in one region."""

    sample: str
    factors: tuple[str, ...]
    depleted_by: tuple[tuple[str, float], ...]
    """Factors μ, each with the r for which the events scale as (1 − μr) / (1 − r)."""


@dataclass(frozen=True)
class Model:
    """One fit file, as the measurement or the counting fits read it."""

    name: str
    file: FitFile
    method: Method
    systematics: Mapping[str, Systematic]
    """Those of the analysis file."""
    vcb_sm: float
    samples: Collection[str]
    """The analysis's."""
    searched: Collection[str] = ()
    """Those of them with `role: search`."""
    strength: float | None = None
    """In place of the POI's Nominal: where a search evaluates its uncertainties."""
    _met: dict[Hashable, bool] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def poi(self) -> str:
        return self.file.General.POI

    @property
    def measures_vcb(self) -> bool:
        return self.file.General.Quantity is None

    @property
    def quantity(self) -> MeasuredQuantity:
        default = MeasuredQuantity(Name="|Vcb|", Value=self.vcb_sm, Power=2)
        return self.file.General.Quantity or default

    @property
    def sought(self) -> set[str]:
        """The groups that make a cell signal-like: in a search, neither W → bc nor other points."""
        named = {own_group(name) for one in self.file.Samples for name in one.SamplePath}
        return named if named and self.file.General.Limit else named | {SIGNAL}

    @property
    def _poi_factor(self) -> NormFactorEntry:
        return next(factor for factor in self.file.NormFactors if factor.Name == self.poi)

    def _is_searched_for(self, entry: SampleEntry) -> bool:
        return bool(entry.SamplePath) and self._poi_factor.reaches_sample(entry.Name)

    @property
    def signal_samples(self) -> tuple[str, ...]:
        """Those with `role: search` that the POI scales."""
        entries = filter(self._is_searched_for, self.file.Samples)
        return tuple(sorted({name for entry in entries for name in entry.SamplePath}))

    def with_signal(self, samples: tuple[str, ...]) -> Self:
        """The same fit, with these in place of its `signal_samples`."""
        entries = [
            one.model_copy(update={"SamplePath": samples}) if self._is_searched_for(one) else one
            for one in self.file.Samples
        ]
        return replace(self, file=self.file.model_copy(update={"Samples": tuple(entries)}))

    @property
    def norm_factors(self) -> list[NormFactorEntry]:
        return [one for one in self.file.NormFactors if one.Only in (None, self.method)]

    @property
    def nominal(self) -> dict[str, float]:
        """The free factors' values before a fit."""
        values = {one.Name: one.Nominal for one in self.norm_factors}
        return values if self.strength is None else values | {self.poi: self.strength}

    def in_simulation(self, factor: str) -> float:
        """A factor's value in the background samples, which hold nothing of a new signal."""
        return 0.0 if factor == self.poi and self.file.General.Limit else 1.0

    @property
    def entries(self) -> list[SystematicEntry]:
        return [one for one in self.file.Systematics if one.Only in (None, self.method)]

    @property
    def floor(self) -> float:
        """The relative uncertainty that each bin has by itself."""
        sizes = (one.per_bin or 0.0 for name, one in self.systematics.items() if self.uses(name))
        return float(sum(size**2 for size in sizes) ** 0.5)

    @property
    def floor_name(self) -> str:
        return next((name for name, one in self.systematics.items() if one.per_bin), "")

    def uses(self, systematic: str) -> bool:
        one = self.systematics.get(systematic)
        return one is None or one.only in (None, self.method)

    def meets(self, condition: str | None, labels: Labels) -> bool:
        if condition is None:
            return True
        if (key := (condition, *labels.items())) not in self._met:
            words = {"category": CATEGORIES, "sample": self.samples}
            try:
                self._met[key] = bool(holds(condition, labels, words))
            except ConfigError as error:
                raise ConfigError(f"the {self.name} fit: {error}") from error
        return self._met[key]

    def sample_of(self, labels: Labels) -> str | None:
        """None for the events of a search sample that this fit does not name."""
        is_searched = labels["sample"] in self.searched
        for entry in self.file.Samples:
            named = labels["sample"] in entry.SamplePath if is_searched else not entry.SamplePath
            if named and entry.Only in (None, self.method) and self.meets(entry.Filter, labels):
                return entry.Name
        if not is_searched:
            raise ConfigError(
                f"the {self.name} fit: none of its Samples takes the events with {labels}; end "
                "them with one that has no Filter"
            )
        return None

    def process_of(self, labels: Labels) -> Hashable | None:
        """Equal for events of one of the Samples that the free factors scale alike."""
        if (sample := self.sample_of(labels)) is None:
            return None
        return sample, *(self.meets(text, labels) for text in self._factor_conditions())

    def is_measured(self, labels: Labels) -> bool:
        """Whether the POI scales these events, in any region."""
        sample, poi = self.sample_of(labels), self._poi_factor
        return bool(sample and poi.reaches_sample(sample) and self.meets(poi.Filter, labels))

    def would_measure(self, labels: Labels) -> bool:
        """Whether the POI would scale these events, if no other process took them first."""
        return self.meets(self._poi_factor.Filter, labels) and any(
            self._poi_factor.reaches_sample(entry.Name) and self.meets(entry.Filter, labels)
            for entry in self.file.Samples
            if entry.Only in (None, self.method) and not entry.SamplePath
        )

    def scaling(self, region: str, labels: Labels) -> Scaling:
        """Of events that the fit has."""
        sample, factors, depleted_by = str(self.sample_of(labels)), [], []
        for one in self.norm_factors:
            if one.reaches(region, sample) and self.meets(one.Filter, labels):
                factors.append(one.Name)
            elif (taken := one.Depletes) and taken.Only in (None, self.method):
                r = self.vcb_sm**2 / 2 if taken.Fraction == "w_to_bc" else taken.Fraction
                depleted_by += [(one.Name, r)] if self.meets(taken.Filter, labels) else []
        if len(depleted_by) > 1:
            raise ConfigError(f"the {self.name} fit: two NormFactors deplete {sample}")
        return Scaling(sample, tuple(factors), tuple(depleted_by))

    def part_name(self, part: Scaling) -> str:
        """The sample's name, and those of its factors that may act on only a part of it."""
        filtered = [
            one.Name for one in self.norm_factors if one.Filter and one.Name in part.factors
        ]
        return "+".join([part.sample, *filtered])

    def acts_on(self, entry: SystematicEntry, labels: Labels) -> bool:
        sample = self.sample_of(labels)
        return bool(sample and entry.reaches_sample(sample) and self.meets(entry.Filter, labels))

    def distinguish(self, labels: Labels) -> Hashable:
        """Equal for events that the fit treats alike everywhere."""
        for entry in self.file.Samples:
            # A mistyped Filter is refused even if no event gets as far as its process.
            self.meets(entry.Filter, labels)
        return self.sample_of(labels), *(self.meets(text, labels) for text in self._conditions())

    def _factor_conditions(self) -> Iterator[str | None]:
        for factor in self.norm_factors:
            yield from (factor.Filter, factor.Depletes.Filter if factor.Depletes else None)

    def _conditions(self) -> Iterator[str | None]:
        yield from self._factor_conditions()
        yield from (entry.Filter for entry in self.entries)
        # Another point's signal may take this one's place.
        yield from (entry.Filter for entry in self.file.Samples if entry.SamplePath)
        yield from (text for entry in self.file.Regions for text in entry.Premise.values())
