"""The `fit:` section of the analysis file."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from vcb_coffea.config.base import DistinctKeys, OneOrMany, Section


def _in_inverse_fb(luminosity: float) -> float:
    if luminosity > 30_000:
        raise ValueError(f"{luminosity:g}/fb is ten times the HL-LHC's; is it in 1/pb?")
    return luminosity


Luminosity = Annotated[float, Field(ge=1e-3), AfterValidator(_in_inverse_fb)]
Threshold = Annotated[float, Field(ge=0, lt=1)]
ClosureForm = Literal["log", "sqrt", "linear"]
Count = Annotated[int, Field(ge=0, le=10**12)]


class Thresholds(Section):
    """Cuts of the counting fits. One that is left out is optimised for each luminosity. Any other
    name under a fit file's `Thresholds` can be pinned here too."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float] = Field(init=False)

    d_bc: Threshold | None = None
    """D_bc above which an event enters the boosted signal or calibration region."""
    boosted_score: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Classifier score that parts the boosted signal region from the calibration region."""
    resolved_score: Threshold | None = None
    """Classifier score above which an event enters the resolved signal region."""

    def pinned(self, name: str) -> float | None:
        """For a processor to add to its axis's edges."""
        value: float | None = self.model_dump().get(name)
        return value


class Weighting(Section):
    """Weighting events by their tagging probability in place of cutting on their tags."""

    enabled: bool = True
    """Use efficiency weighting in each channel where it passes the closure test."""
    min_p_value: float = Field(default=0.01, ge=0, le=1)
    """A region whose closure test has a lower p-value uses direct tagging."""
    closure_precision: float = Field(default=0.05, ge=0.005, le=0.3)
    """The closure test takes enough signal-like events to test the weighting at least this well."""
    closure_form: ClosureForm = "log"
    """How a bias of the weighting may grow towards the most signal-like bins: as the logarithm of
    their signal over background, as its square root, or as itself. The results give all three."""


class MeasurementSettings(Section):
    """The fit that calibrates in place, with every systematic."""

    enabled: bool = True
    """Run it. Without it, its default systematics are not filled, which is quicker."""
    max_bins: int = Field(default=10, ge=1, le=40)
    """Most bins of classifier score in one region."""
    min_effective_events: float = Field(default=6, ge=0, le=1e9)
    """Fewest effective tuning events in the background of each bin that is chosen."""


class Injection(Section):
    """The truth from which Asimov data and toys are made."""

    vcb: float | None = Field(default=None, ge=0.005, le=0.2)
    """True |Vcb|. The default is `vcb_sm`, and no other is allowed beside fits that set limits."""
    lambda_bc: float = Field(default=1.0, ge=0.2, le=5)
    """True scale factor of the D_bc efficiency, for signal and the top_bc background."""
    factors: Annotated[dict[str, float], DistinctKeys] = Field(default_factory=dict)
    """True values of any other NormFactors, by name, such as the POI of a fit with a Quantity."""
    signals: Annotated[dict[str, Annotated[float, Field(gt=0, le=1e6)]], DistinctKeys] = Field(
        default_factory=dict
    )
    """For the fits that set limits: samples with `role: search` to add to the Asimov data, each
    with a factor on its cross section."""


class ObservedCounts(Section):
    """Events counted in the regions that the pinned thresholds define. Any other counting region of
    a fit file can be named here too."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Count] = Field(init=False)

    boosted_signal: Count | None = None
    """Events past D_bc and past the boosted classifier's threshold."""
    boosted_calibration: Count | None = None
    """Events past D_bc that fail the boosted classifier's threshold."""
    resolved_signal: Count | None = None
    """Events past the resolved classifier's threshold."""
    resolved_exclusive: Count | None = None
    """Those of `resolved_signal` with no W candidate in the mass window, or with none at all if
    `overlap` is w_candidate. The combined fit needs this."""

    @model_validator(mode="after")
    def _check_regions(self) -> Self:
        if (self.boosted_signal is None) != (self.boosted_calibration is None):
            raise ValueError("give both boosted_signal and boosted_calibration, or neither")
        if self.boosted_signal is None and self.resolved_signal is None and not self.model_extra:
            raise ValueError("give the boosted counts, resolved_signal, or both")
        if self.resolved_exclusive is not None and (
            self.resolved_signal is None or self.resolved_exclusive > self.resolved_signal
        ):
            raise ValueError("resolved_exclusive is a part of resolved_signal, so give no more")
        return self


class Observed(Section):
    """Data to measure |Vcb| from: these counts, or else the analysis's data samples."""

    luminosity: Luminosity
    """Integrated luminosity of the data, in 1/fb."""
    counts: ObservedCounts | None = None
    """Counts per region, in place of a data sample. Their channel's thresholds must be pinned."""


class Toys(Section):
    """Pseudo-experiments for bias and coverage, at the lowest luminosity."""

    count: int = Field(default=500, ge=0, le=100_000)
    """Pseudo-experiments for each fit; 0 for none."""
    seed: int = Field(default=1, ge=0)
    """Seed of the random numbers."""


class FitSettings(Section):
    """The statistical study."""

    luminosities: Annotated[tuple[Luminosity, ...], OneOrMany] = Field(
        default=(140, 450, 3000), min_length=1, max_length=10
    )
    """Integrated luminosities at which the precision is quoted, in 1/fb."""
    vcb_sm: float = Field(default=0.041, ge=0.01, le=0.1)
    """The |Vcb| to which the signal cross sections correspond, at which mu = 1."""
    thresholds: Thresholds = Thresholds()
    """Pinned cuts of the counting fits."""
    min_effective_events: float = Field(default=10, ge=0, le=1e9)
    """Fewest effective simulated events, (sum of w)² / sum of w², in each bin's background and
    in each fit's signal. No precision is quoted for a fit that has fewer."""
    overlap: Literal["boosted_regions", "w_candidate"] = "boosted_regions"
    """Which resolved events the combined fit drops: those in a boosted fit region, or, as the
    paper does, all that have a W candidate. The authors' ntuples allow only the second."""
    weighting: Weighting = Weighting()
    """Efficiency weighting."""
    measurement: MeasurementSettings = MeasurementSettings()
    inject: Injection = Injection()
    """The truth of Asimov data and toys."""
    observed: Observed | None = None
    """Observed data."""
    toys: Toys = Toys()
    """Pseudo-experiments."""
    configurations: str | None = None
    """A folder of your own [fit files](fits.md), as `vcb init` writes them. The default is the
    ones that ship with the package."""

    @model_validator(mode="before")
    @classmethod
    def _without_shape(cls, data: Any) -> Any:
        """Every analysis.resolved.yml that release 0.2.0 stored has this section."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if str(key).strip().lower() != "shape"}

    @field_validator("luminosities")
    @classmethod
    def _sort(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        if len({f"{value:g}" for value in values}) < len(values):
            raise ValueError("a luminosity is listed twice")
        return tuple(sorted(values))

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        counts = self.observed.counts if self.observed else None
        if counts is None:
            return self
        needed = ["d_bc", "boosted_score"] if counts.boosted_signal is not None else []
        needed += ["resolved_score"] if counts.resolved_signal is not None else []
        for name in needed:
            if getattr(self.thresholds, name) is None:
                raise ValueError(f"observed.counts needs thresholds.{name}, the cut that made them")
        return self
