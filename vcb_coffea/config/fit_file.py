"""The files in fits/: cabinetry's sections and keys, and a few that say what to fill them with."""

import posixpath
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from vcb_coffea import files
from vcb_coffea.config.base import DistinctKeys, OneOrMany, Section
from vcb_coffea.config.conditions import Condition
from vcb_coffea.errors import ConfigError
from vcb_coffea.resources import bundled

Method = Literal["measurement", "count"]
METHODS: tuple[Method, ...] = ("count", "measurement")
Identifier = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,59}$")]
Patterns = Annotated[tuple[str, ...], OneOrMany]


def refuse_repeated(names: Iterable[str], what: str, error: type[Exception] = ValueError) -> None:
    """Names become those of files, and some disks ignore letter case."""
    seen: dict[str, str] = {}
    for name in names:
        if (earlier := seen.get(name.casefold())) == name:
            raise error(f"two {what} are named {name}")
        if earlier is not None:
            raise error(f"the {what} {earlier} and {name} differ only in letter case")
        seen[name.casefold()] = name


class FixedParameter(Section):
    Name: Identifier
    Value: float


class Search(Section):
    """What a limit is set on."""

    Point: Annotated[float, Field(allow_inf_nan=False)] | None = None
    """This fit's place in a scan, such as a mass."""
    Axis: str = ""
    """What `Point` is, for plots."""
    Quantity: str = "Signal strength"
    """What the limit is on, for plots and tables."""
    Unit: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1.0
    """The value of that quantity for which the signal sample is normalised."""


class MeasuredQuantity(Section):
    """What the POI stands for: POI = (quantity / Value) ^ Power."""

    Name: Annotated[str, Field(min_length=1, max_length=100)]
    Unit: Annotated[str, Field(max_length=40)] = ""
    Value: Annotated[float, Field(gt=0)] = 1.0
    """That for which the samples are normalised."""
    Power: Annotated[float, Field(ge=0.1, le=10)] = 1.0
    """1 for a cross section, and 2 for a coupling."""

    def at(self, poi: float) -> float:
        """A negative POI has no root, so the quantity then stops at 0."""
        return self.Value * (poi if self.Power == 1 else float(max(poi, 0.0) ** (1 / self.Power)))


def _not_a_part(groups: dict[str, Any]) -> dict[str, Any]:
    refuse_repeated(groups, "groups")
    for name in {"total", "stat", "mc_stat", "other_syst", "from_data"}.intersection(groups):
        raise ValueError(f"every result has a part named {name}; choose another name")
    return groups


ParameterGroups = Annotated[dict[Identifier, Patterns], DistinctKeys, AfterValidator(_not_a_part)]
#: The paper's, which the results give unless a fit declares its own.
PAPER_GROUPS = {"flavour_tag": ("ftag_*",), "d_bc": ("lambda_bc*",)}


class GeneralSettings(Section):
    Measurement: Identifier | None = None
    """The fit's name in the results. A file without one is only there to be included."""
    POI: Identifier = "mu"
    """The NormFactor that is measured."""
    Quantity: MeasuredQuantity | None = None
    """What it stands for. By default it is (|Vcb| / `fit.vcb_sm`)²."""
    Groups: Annotated[ParameterGroups, Field(max_length=20)] | None = None
    """The parts that the uncertainty is split into, each with its parameters' names or patterns."""
    Fixed: tuple[FixedParameter, ...] = ()
    """Parameters to hold, each as a Name and a Value."""
    Limit: Search | None = None
    """Set an upper limit on the POI, in place of measuring it."""


class RegionEntry(Section):
    """Some bins of a processor's region. With `Thresholds` they belong to the counting fit,
    and otherwise to the measurement."""

    Name: Identifier
    RegionPath: Annotated[str, Field(pattern=r"^\w+/\w+$")]
    """The channel and its processor's region, as `boosted/candidates`."""
    Label: str | None = None
    """The title of its plots."""
    Filter: Condition | None = None
    """A condition on the region's axes, which the centre of a bin must meet."""
    Split: str | None = None
    """An axis, each bin of which becomes a fit region of its own, named NAME_BIN."""
    Variable: str | None = None
    """The axis whose bins are fitted. Without one, the region is a single bin."""
    Binning: Annotated[tuple[float, ...], Field(min_length=2)] | None = None
    """Edges of `Variable`. By default the tuning events choose them."""
    Exclusive: str | None = None
    """The D_bc axis on which to drop the events of the regions above, by `fit.overlap`."""
    Thresholds: Annotated[dict[str, str], Field(max_length=2)] = Field(default_factory=dict)
    """For one or two axes, the name of the cut on it. One under `fit.thresholds` can be pinned."""
    Calibration: Identifier | None = None
    """The name of a second region, of events that pass the first cut and fail the second."""
    Slices: tuple[Identifier, ...] = ()
    """Names of regions that no fit has any more, but which other entries may still name."""
    Premise: dict[str, Condition] = Field(default_factory=dict)
    """Kinds of event, by truth, whose efficiency for the first cut must not depend on the second
    axis. The results test that."""

    @property
    def channel(self) -> str:
        return self.RegionPath.partition("/")[0].lower()

    @property
    def region(self) -> str:
        return self.RegionPath.partition("/")[2]

    @property
    def path(self) -> tuple[str, str]:
        return self.channel, self.region

    @property
    def method(self) -> Method:
        return "count" if self.Thresholds else "measurement"

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if self.Thresholds and (self.Split or self.Variable):
            raise ValueError("Split and Variable do not go with Thresholds")
        if (self.Calibration or self.Slices or self.Premise) and len(self.Thresholds) < 2:
            raise ValueError("Calibration, Slices and Premise need two Thresholds")
        if self.Binning and (not self.Variable or list(self.Binning) != sorted(set(self.Binning))):
            raise ValueError("Binning needs Variable, and edges that rise")
        return self


class _Entry(Section):
    Name: Identifier
    Filter: Condition | None = None
    """A condition on truth labels and on `sample`."""
    Only: Method | None = None
    """Use it in the measurement alone, or in the counting fit alone."""


class SampleEntry(_Entry):
    """A process. Each simulated event belongs to the first whose Filter it meets."""

    Label: str | None = None
    """Its name in legends."""
    SamplePath: Patterns = ()
    """The samples with `role: search` that it is made of."""


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


class _Modifier(_Entry):
    Regions: Patterns = ()
    """The fit regions that it acts on, by name or by a pattern such as `boosted_*`."""
    Samples: Patterns = ()
    """The processes that it acts on."""

    def reaches_region(self, region: str) -> bool:
        return _matches(region, self.Regions)

    def reaches_sample(self, sample: str) -> bool:
        return _matches(sample, self.Samples)

    def reaches(self, region: str, sample: str) -> bool:
        return self.reaches_region(region) and self.reaches_sample(sample)


class Depletion(Section):
    """Events that the signal is taken from. They scale as (1 − μr) / (1 − r)."""

    Filter: Condition
    Fraction: Literal["w_to_bc"] | Annotated[float, Field(gt=0, lt=0.5)]
    """r. The word stands for `fit.vcb_sm`² / 2."""
    Only: Method | None = None


class NormFactorEntry(_Modifier):
    """A free factor."""

    Nominal: float = 1.0
    Bounds: tuple[float, float] = (0.0, 10.0)
    Depletes: Depletion | None = None

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if not self.Bounds[0] <= self.Nominal < self.Bounds[1]:
            raise ValueError("Nominal must lie within Bounds")
        if self.Depletes and self.Regions:
            raise ValueError("a factor with Depletes acts everywhere, so it cannot have Regions")
        return self


class Change(Section):
    Normalization: float | None = None
    """The relative change, such as 0.05 or -0.05."""


def _refuse_slips(rise: float, fall: float | None) -> None:
    """Sizes that were meant as factors, as percentages or with the other sign."""
    sizes, written = [rise] if fall is None else [rise, fall], "Up and Down are relative changes"
    largest = max(sizes, key=abs)
    if largest >= 3 or min(sizes) <= -1:
        raise ValueError(f"{written}, between -1 and 3. For {largest:g}%, write {largest / 100:g}")
    if (largest > 1 and min(sizes) >= 0) or (largest == 1 and 0.5 <= min(sizes) < 1):
        meant = " and ".join(f"{size - 1:g}" for size in sizes)
        raise ValueError(
            f"{written}, and not factors: did you mean {meant}? To more than double a rate, "
            "give the other side too, as a negative change"
        )
    if rise == fall != 0:
        raise ValueError(
            f"{written} with their signs, and both are {rise:g}: did you mean Down {-rise:g}? "
            "Without Down, it is the mirror image of Up"
        )


class SystematicEntry(_Modifier):
    """A constrained rate or free shape, or a limit on where a filled variation acts."""

    Type: Literal["Normalization", "FreeShape", "NormPlusShape"] = "Normalization"
    Up: Change = Change()
    Down: Change = Change()
    """By default, the inverse of the factor that Up gives."""
    CorrelationLength: Annotated[float, Field(ge=0.5, le=20)] = 2.0
    """Of a FreeShape: the distance in ln(S/B) over which bins move together."""
    ModifierName: Identifier | None = None
    """The parameter's name, where several entries share one."""

    @model_validator(mode="after")
    def _has_a_size(self) -> Self:
        is_typed, rise = self.Type != "NormPlusShape", self.Up.Normalization
        if is_typed == (rise is None) or (not is_typed and self.Down != Change()):
            raise ValueError(
                "a Normalization or FreeShape, and no other Type, has `Up: {Normalization: size}`"
            )
        if "CorrelationLength" in self.model_fields_set and self.Type != "FreeShape":
            raise ValueError("CorrelationLength needs `Type: FreeShape`")
        if rise is not None:
            _refuse_slips(rise, self.Down.Normalization)
        return self


class FitFile(Section):
    """One fit."""

    Include: Patterns = ()
    """Other fit files. Their Regions come before its own, and their other entries after. One
    of its own takes the place of any with the same Name."""
    General: GeneralSettings = GeneralSettings()
    Regions: tuple[RegionEntry, ...] = ()
    Samples: tuple[SampleEntry, ...] = ()
    NormFactors: tuple[NormFactorEntry, ...] = ()
    Systematics: tuple[SystematicEntry, ...] = ()

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        for section in _LISTS:
            refuse_repeated((entry.Name for entry in getattr(self, section)), section)
        refuse_repeated((held.Name for held in self.General.Fixed), "Fixed parameters")
        if any(entry.Name.casefold() == "data" for entry in self.Samples):
            raise ValueError("Samples: the name `data` is kept for the observed events")
        return self

    def regions_of(self, method: Method) -> list[RegionEntry]:
        return [entry for entry in self.Regions if entry.method == method]

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(entry.channel for entry in self.Regions))


_LISTS = ("Regions", "Samples", "NormFactors", "Systematics")


def _with_included(location: str, including: tuple[str, ...] = ()) -> FitFile:
    if location in including or len(including) > 4:
        raise ConfigError(f"{location}: includes itself, or is included through too many files")
    own = FitFile.read(location)
    for name in own.Include:
        path = files.typed_path(name, posixpath.dirname(location))
        other, merged = _with_included(path, (*including, location)), {}
        for section in _LISTS:
            restated = {entry.Name: entry for entry in getattr(own, section)}
            included = tuple(restated.pop(entry.Name, entry) for entry in getattr(other, section))
            # The first of the Samples takes an event, and Exclusive looks at the Regions above.
            new = tuple(restated.values())
            merged[section] = included + new if section == "Regions" else new + included
            names = (entry.Name for entry in merged[section])
            refuse_repeated(names, f"{section} of {location} and {name}", ConfigError)
        held = () if other.General.Measurement else other.General.Fixed
        fixed = {one.Name: one for one in (*held, *own.General.Fixed)}
        general: dict[str, Any] = {"Fixed": tuple(fixed.values())}
        inherited = other.General.model_fields_set - own.General.model_fields_set
        if own.General.POI != other.General.POI and "POI" not in inherited:
            inherited -= {"Quantity"}  # it describes another factor
        for key in inherited & {"POI", "Quantity", "Groups"}:
            general[key] = getattr(other.General, key)
        if (search := other.General.Limit) and not other.General.Measurement:
            given = own.General.Limit.model_dump(exclude_unset=True) if own.General.Limit else {}
            general["Limit"] = search.model_copy(update=given)
        own = own.model_copy(update=merged | {"General": own.General.model_copy(update=general)})
    return own


def _check_scan(folder: str, searches: list[Search]) -> None:
    points = [f"{one.Point:g}" for one in searches if one.Point is not None]
    if len(set(points)) < len(points):
        raise ConfigError(f"{folder}: two fits have the same General.Limit.Point")
    if len({(one.Axis, one.Quantity, one.Point is None) for one in searches}) > 1:
        raise ConfigError(
            f"{folder}: its limits form one scan, so all need the same Axis and Quantity, and a "
            "Point if any has one"
        )


def read_fit_files(folder: files.Location | None) -> dict[str, FitFile]:
    """Every fit in a folder, or the shipped ones, by name. Those of fewer channels come first."""
    base = files.absolute(folder or bundled("fits"))
    fs, path = files.filesystem(base)
    names = map(posixpath.basename, fs.ls(path, detail=False) if fs.isdir(path) else ())
    fits: dict[str, FitFile] = {}
    for name in sorted(n for n in names if n.lower().endswith((".yml", ".yaml")) and n[0] != "."):
        location = f"{base}/{name}"
        fit = _with_included(location)
        if (title := fit.General.Measurement) is None:
            continue
        if title.casefold() in map(str.casefold, fits):
            raise ConfigError(f"{location}: another file's General.Measurement is also {title}")
        poi = next((entry for entry in fit.NormFactors if entry.Name == fit.General.POI), None)
        if not fit.Regions or poi is None:
            raise ConfigError(f"{location}: a fit needs Regions, and its POI among the NormFactors")
        if poi.Only or poi.Nominal <= 0:
            raise ConfigError(f"{location}: the POI needs a positive Nominal, and cannot have Only")
        if fit.General.Limit and (fit.regions_of("count") or poi.Bounds[0] or poi.Nominal != 1):
            raise ConfigError(
                f"{location}: with a Limit, the POI has a Nominal of 1 and Bounds from 0, and no "
                "region has Thresholds"
            )
        fits[title] = fit
    if not fits:
        raise ConfigError(f"{base}: has no fit file with a General.Measurement")
    _check_scan(base, [fit.General.Limit for fit in fits.values() if fit.General.Limit])
    return dict(sorted(fits.items(), key=lambda item: (len(item[1].channels), item[0])))
