"""Systematic uncertainties: the user's own, and those that the measurement has by default."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from vcb_coffea.config.base import OneOrMany, Section
from vcb_coffea.config.conditions import Condition
from vcb_coffea.config.samples import Name
from vcb_coffea.config.selection import Branch

Variable = Literal["lepton_pt", "met", "n_jets", "leading_jet_pt", "ht", "w_candidate_pt", "top_pt"]
Shift = Literal["jet_scale", "jet_resolution", "mass_scale", "mass_resolution"]


def _without_percent_sign(value: Any) -> Any:
    if isinstance(value, str) and value.endswith("%"):
        raise ValueError(
            f"write {value} as a plain number: 5% is a factor of 1.05, or a size of 0.05"
        )
    return value


def _is_a_fraction(size: float) -> float:
    if size > 0.5:
        as_factor = f"For a factor of {size:g}, write {abs(size - 1):.4g}. " if size < 1.5 else ""
        raise ValueError(
            f"it is a fraction, of at most 0.5. {as_factor}For {size:g}%, write {size / 100:g}"
        )
    return size


Number = Annotated[float, BeforeValidator(_without_percent_sign)]
Factors = Annotated[tuple[Number, ...], OneOrMany]
Relative = Annotated[Number, Field(gt=0), AfterValidator(_is_a_fraction)]


def _refuse_slips(
    side: str, factors: tuple[float, ...], opposite: tuple[float, ...] | None
) -> None:
    """A relative change or a percentage in the place of a factor."""
    if min(factors) >= 4 or max(factors) >= 20:
        percent = max(factors)
        meant = percent / 100 if percent > 50 else 1 + percent / 100 * (1 if side == "up" else -1)
        raise ValueError(f"{side} is a factor. For {percent:g}%, write {meant:g}")
    for factor, other in zip(factors, opposite or (1.0,) * len(factors), strict=True):
        # A steep fall is believed opposite a steep rise, or in some bins of a shape.
        is_rate_halved = max(factors) < 0.5 if opposite else max(factors) <= 0.5
        if factor <= 0 or (factor <= 0.1 and other < 2) or (is_rate_halved and other < 1.5):
            size = abs(factor)
            raise ValueError(
                f"{side} is a factor, and {factor:g} would leave {max(factor, 0):.0%} of the "
                f"events. For a change of {size:.0%}, write {1 + size:g} or {1 - size:g}"
            )


# Each kind is named by one key, and has some more of its own.
_KEYS = {
    "up": {"down", "variable", "boundaries", "samples", "truth", "smooth"},
    "shift": {"size", "file", "correction", "flavour", "jets", "samples", "truth", "smooth"},
    "weights": {"acceptance_only", "samples", "truth", "smooth"},
    "alternative": {"smooth"},
    "per_bin": set(),
}


class Systematic(Section):
    """One uncertainty. Give one of `up`, `shift`, `weights`, `alternative` and `per_bin`."""

    up: Factors | None = None
    """The factor on event weights at +1σ, such as 1.05, or one for each bin of `variable`."""
    down: Factors | None = None
    """The factor at −1σ. By default the effect on each yield is log-normal."""
    variable: Variable | Branch | None = None
    """What the factor depends on: a branch under `keep` with one number for each event, or one of
    our own. A missing object counts as 0, and `top_pt` is the mean of the two generated tops."""
    boundaries: Annotated[tuple[float, ...], OneOrMany] = ()
    """Where each bin of `variable` ends and the next starts: one fewer than the factors."""
    shift: Shift | None = None
    """Moves the jets' momenta, or the soft-drop mass, and selects and classifies again."""
    size: Relative | None = None
    """The relative size of the shift, such as 0.02."""
    file: str | None = None
    """In place of `size`: a correctionlib file, plain or gzipped, that gives it for each jet from
    any of pt, eta, abseta, phi and flavour. Of a scale factor whose `systematic` input is nom, up
    or down, the size is its relative change."""
    correction: str | None = None
    """Which correction of `file`, if it has several."""
    flavour: Literal["b", "c", "light"] | None = None
    """Shift only small-R jets of this hadron flavour."""
    jets: Literal["small_r", "large_r"] | None = None
    """Shift only these jets. By default `jet_scale` moves both kinds, and `jet_resolution` the
    small-R ones."""
    weights: Annotated[tuple[Name, ...], OneOrMany, Field(max_length=2)] = ()
    """Generator weights stored in the files, for +1σ and, if there is one, −1σ. `vcb inspect`
    lists their names."""
    acceptance_only: bool | None = None
    """Scale `weights` so that each sample's cross section stays as it is. This is on for the
    weights of the hard process, whose names start with `lhe_`."""
    alternative: Name | None = None
    """A sample with `role: alternative`, which at +1σ stands in for the one that it replaces."""
    per_bin: Relative | None = None
    """A relative uncertainty on each bin of a fit, uncorrelated between bins."""
    samples: Annotated[tuple[Name, ...], OneOrMany] = ()
    """The samples that it acts on; all simulated ones by default. A sample that `replaces` part
    of a named one moves with it."""
    truth: Condition | None = None
    """The events that it acts on, as a condition on their truth labels, such as
    `extra_flavour == 5` for tt+b. There too, `sample == "ttbar"` holds for what replaces ttbar."""
    smooth: bool | None = None
    """Keep only the features of the variation that stand out from its simulation noise. This is
    on for shifts, stored weights and alternative samples."""
    only: Literal["measurement", "count"] | None = None
    """Use it in the measurement alone, or in the paper's count alone."""

    @property
    def is_smoothed(self) -> bool:
        return self.up is None if self.smooth is None else self.smooth

    @property
    def keeps_cross_section(self) -> bool:
        of_hard_process = any(name.startswith("lhe_") for name in self.weights)
        return of_hard_process if self.acceptance_only is None else self.acceptance_only

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        given = set(self.model_dump(exclude_defaults=True, exclude={"only"}))
        kinds = given.intersection(_KEYS)
        if len(kinds) != 1:
            raise ValueError(f"give exactly one of {', '.join(_KEYS)}")
        (kind,) = kinds
        if unused := given - kinds - _KEYS[kind]:
            raise ValueError(f"{min(unused)} does not go with {kind}")
        if self.shift is not None:
            self._check_shift()
        if self.up is not None:
            self._check_factors(self.up)
        if len(set(self.weights)) < len(self.weights):
            raise ValueError(
                "its two weights are the same. Give one, and the other side mirrors it"
            )
        return self

    def _check_shift(self) -> None:
        if (self.size is None) == (self.file is None):
            raise ValueError("a shift needs either size or file")
        if self.correction and not self.file:
            raise ValueError("correction needs file")
        if self.shift in ("mass_scale", "mass_resolution") and (self.flavour or self.jets):
            raise ValueError("flavour and jets do not go with a shift of the soft-drop mass")
        if self.flavour and self.jets == "large_r":
            raise ValueError("only small-R jets have a flavour")

    def _check_factors(self, up: tuple[float, ...]) -> None:
        if (self.variable is None) != (not self.boundaries):
            raise ValueError("variable and boundaries go together")
        if any(low >= high for low, high in pairwise(self.boundaries)):
            raise ValueError("boundaries must rise")
        bins = len(self.boundaries) + 1
        if len(up) != bins or (self.down is not None and len(self.down) != bins):
            raise ValueError(f"up and down need {bins} factor(s), one more than the boundaries")
        _refuse_slips("up", up, self.down)
        if self.down is not None:
            _refuse_slips("down", self.down, up)
        if up == self.down:
            raise ValueError("up and down are the same. Leave down out, and it mirrors up")


def _default(**settings: object) -> Systematic:
    return Systematic.model_validate(settings | {"only": "measurement"})


# docs/measurement.md gives the source of each size. Those on rates are in fits/model.yml.
DEFAULT_SYSTEMATICS = {
    "jes": _default(shift="jet_scale", size=0.02),
    "jes_b": _default(shift="jet_scale", size=0.01, flavour="b"),
    "jer": _default(shift="jet_resolution", size=0.1),
    "jms": _default(shift="mass_scale", size=0.02),
    "jmr": _default(shift="mass_resolution", size=0.1),
    "shower_isr": _default(weights=("isr_up", "isr_down")),
    "shower_fsr": _default(weights=("fsr_up", "fsr_down")),
    # exp(0.0615 - 0.0005 pT), within each bin.
    "top_pt": _default(
        truth="tops == 2",
        variable="top_pt",
        boundaries=(50, 100, 150, 200, 250, 300, 400, 500),
        up=(1.045, 1.024, 0.999, 0.974, 0.950, 0.927, 0.896, 0.852, 0.828),
    ),
    "bin_floor": _default(per_bin=0.01),
}
