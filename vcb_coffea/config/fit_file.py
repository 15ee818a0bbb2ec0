"""The files in fits/: cabinetry's sections and keys, and a few that say what to fill them with."""

import posixpath
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from vcb_coffea import files
from vcb_coffea.config.base import OneOrMany, Section
from vcb_coffea.config.conditions import Condition
from vcb_coffea.errors import SEE_UPGRADING, ConfigError
from vcb_coffea.resources import bundled

Method = Literal["measurement", "count"]
Identifier = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,59}$")]
Patterns = Annotated[tuple[str, ...], OneOrMany]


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


class GeneralSettings(Section):
    Measurement: Identifier | None = None
    """The fit's name in the results. A file without one is only there to be included."""
    POI: Identifier = "mu"
    """The NormFactor that is measured."""
    Fixed: tuple[FixedParameter, ...] = ()
    """Parameters to hold, each as a Name and a Value."""
    Limit: Search | None = None
    """Set an upper limit on the POI, in place of measuring it."""


class RegionEntry(Section):
    """Some bins of a processor's region. With `Thresholds` they belong to the counting and shape
    fits, and otherwise to the measurement."""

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
    """Names for the looser slices of the first axis that the shape fit may add."""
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
    """Use it in the measurement alone, or in the counting and shape fits alone."""


class SampleEntry(_Entry):
    """A process. Each simulated event belongs to the first whose Filter it meets."""

    Label: str | None = None
    """Its name in legends."""
    SamplePath: Patterns = ()
    """The samples with `role: search` that it is made of."""


class _Modifier(_Entry):
    Regions: Patterns = ()
    """The fit regions that it acts on, by name or by a pattern such as `boosted_*`."""
    Samples: Patterns = ()
    """The processes that it acts on."""

    def reaches(self, region: str, sample: str) -> bool:
        return all(
            not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)
            for name, patterns in ((region, self.Regions), (sample, self.Samples))
        )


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
    Normalization: Annotated[float, Field(gt=-1, lt=3)] | None = None
    """The relative change, such as 0.05 or -0.05."""


class SystematicEntry(_Modifier):
    """A constrained rate, or a limit on where a variation of the histograms acts."""

    Type: Literal["Normalization", "NormPlusShape"] = "Normalization"
    Up: Change = Change()
    Down: Change = Change()
    """By default, the inverse of the factor that Up gives."""
    ModifierName: Identifier | None = None
    """The parameter's name, where several entries share one."""

    @model_validator(mode="after")
    def _has_a_size(self) -> Self:
        is_rate = self.Type == "Normalization"
        if is_rate == (self.Up.Normalization is None) or (not is_rate and self.Down != Change()):
            raise ValueError("a Normalization, and no other Type, has `Up: {Normalization: size}`")
        return self


class FitFile(Section):
    """One fit."""

    Include: Patterns = ()
    """Other fit files. Their Regions come before its own, and their other entries after. Its own
    replace any of the same Name."""
    General: GeneralSettings = GeneralSettings()
    Regions: tuple[RegionEntry, ...] = ()
    Samples: tuple[SampleEntry, ...] = ()
    NormFactors: tuple[NormFactorEntry, ...] = ()
    Systematics: tuple[SystematicEntry, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _is_of_this_release(cls, data: Any) -> Any:
        general = data.get("General") if isinstance(data, dict) else None
        if isinstance(general, dict) and "HistogramFolder" in general:
            raise ValueError(f"a fit file of release 0.1.0; {SEE_UPGRADING}")
        return data

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        for section in _LISTS:
            names = [entry.Name for entry in getattr(self, section)]
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"{section}: two are named {repeated[0]}")
        if any(entry.Name == "data" for entry in self.Samples):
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
            named = {entry.Name for entry in getattr(own, section)}
            added = (entry for entry in getattr(other, section) if entry.Name not in named)
            # The first of the Samples takes an event, and Exclusive looks at the Regions above.
            both = getattr(own, section), tuple(added)
            merged[section] = both[1] + both[0] if section == "Regions" else both[0] + both[1]
        held = () if other.General.Measurement else other.General.Fixed
        fixed = {one.Name: one for one in (*held, *own.General.Fixed)}
        general: dict[str, Any] = {"Fixed": tuple(fixed.values())}
        if "POI" in other.General.model_fields_set - own.General.model_fields_set:
            general["POI"] = other.General.POI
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
        if title in fits:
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
