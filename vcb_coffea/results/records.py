"""The parts of `Results`. None can hold NaN: what is unknown is None, with a reason."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Status = Literal["ok", "absent", "too_thin", "no_sensitivity", "failed"]
Kind = Literal["count", "shape", "measurement"]
Treatment = Literal["smoothed", "symmetrised", "bounded"]
Stage = Literal["control", "prefit", "postfit", "background_only"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Outcome(Record):
    status: Status = "ok"
    reason: str | None = None
    workspace: str | None = None
    """Its path in the output folder. It is written even when it is too thin to quote."""


class Precision(Outcome):
    """Expected relative uncertainties. The parts add up in quadrature to the total."""

    total: float | None = None
    stat: float | None = None
    flavour_tag: float | None = None
    d_bc: float | None = None
    mc_stat: float | None = None
    other_syst: float | None = None
    without_mc_stat: float | None = None
    as_in_paper: float | None = None
    """The total with flavour tagging and λ alone."""
    groups: dict[str, float] = {}
    """In place of `flavour_tag` and `d_bc`, for a fit with its own Groups or Quantity."""
    from_data: float | None = None
    """How far the data's fluctuations scatter the result of the full fit. `stat` is smaller, as it
    takes the background as known."""
    by_closure_form: dict[str, float] = {}
    """The total for each form that a bias of the efficiency weighting may be given."""

    def part(self, name: str) -> float | None:
        """By the name of a group or of a field."""
        return self.groups.get(name, getattr(self, name) if name in _PARTS else None)


_PARTS = {name for name in Precision.model_fields if name not in Outcome.model_fields} - {
    "groups",
    "by_closure_form",
}


class Quantity(Record):
    """What a fit measures: its POI is (quantity / value) ^ power."""

    name: str
    unit: str
    value: float
    power: float

    @property
    def label(self) -> str:
        return f"{self.name} [{self.unit}]" if self.unit else self.name


class Measurement(Outcome):
    """A best fit and its 68% profile-likelihood interval. An end past mu's bounds is None."""

    fit: str
    kind: Kind
    luminosity: float
    value: float | None = None
    value_low: float | None = None
    value_high: float | None = None
    """Of the fit's quantity. The next three repeat them where that is |Vcb|."""
    vcb: float | None = None
    vcb_low: float | None = None
    vcb_high: float | None = None
    mu: float | None = None
    mu_low: float | None = None
    mu_high: float | None = None
    lambda_bc: float | None = None
    vcb_without_lambda: float | None = None
    """The best fit with the D_bc scale factors held at 1."""
    goodness_of_fit: float | None = None
    at_bounds: list[str] = []
    """The parameters whose best value is at an end of their range."""

    @property
    def interval(self) -> tuple[float | None, float | None, float | None]:
        """The quantity's best value and its two ends. Releases up to 0.2.0 stored only |Vcb|."""
        if self.value is None:
            return self.vcb, self.vcb_low, self.vcb_high
        return self.value, self.value_low, self.value_high


class Limit(Outcome):
    """Upper limits at 95% CLs, in the units of the scan's quantity."""

    fit: str
    expected: float | None = None
    minus_2: float | None = None
    minus_1: float | None = None
    plus_1: float | None = None
    plus_2: float | None = None
    """The ends of the expected limit's two bands."""
    data: Literal["observed", "injected"] | None = None
    """What the next six are from: real data, or the background with `fit.inject.signals`."""
    observed: float | None = None
    significance: float | None = None
    """Local, in standard deviations."""
    best_fit: float | None = None
    best_fit_low: float | None = None
    best_fit_high: float | None = None
    goodness_of_fit: float | None = None
    delta_chi2: float | None = None
    """After an excess of 3σ: how much worse than the best point's signal this one describes it."""
    toy_cls: float | None = None
    """CLs at the expected limit from pseudo-experiments, where the formulas give 0.05."""
    toy_cls_error: float | None = None


class Scan(Record):
    quantity: str
    axis: str


class BinYields(Record):
    kind: Kind
    fit: str | None = None
    """Only for the measurement, whose bins can differ between fits."""
    luminosity: float
    region: str
    number: int = 0
    """Its position in the region."""
    spans: dict[str, tuple[float, float]] = {}
    """Its edges on each axis that it is cut in. `d_bc` and `score` repeat two of them."""
    d_bc: tuple[float, float] | None
    score: tuple[float, float] | None
    yields: dict[str, float]
    simulation_error: float
    effective_events: float | None
    """In the background. None where the yields have no simulation error."""


class Declaration(Record):
    """What became of a systematic, a free factor, a process or a region in one fit."""

    name: str
    section: Literal["systematic", "factor", "process", "region"]
    fit: str
    kind: Kind
    status: Literal["used", "pruned", "empty"]
    """`empty` acts on no simulated event of the fit. `pruned` does, but too little to matter."""
    pruned_at: list[float] = []
    """Luminosities."""
    treatments: list[Treatment] = []


class ProcessVariation(Record):
    """Factors on a process's yield in each bin. The raw ones are given where they differ."""

    up: list[float]
    down: list[float]
    raw_up: list[float] | None = None
    raw_down: list[float] | None = None


class Variation(Record):
    """One parameter's effect on the processes that it moves."""

    parameter: str
    fit: str
    kind: Kind
    regions: dict[str, int]
    """With how many bins each has."""
    processes: dict[str, ProcessVariation]


class Curve(Record):
    scenario: Literal["nominal", "halved", "inverse_sqrt"]
    fit: str
    luminosity: list[float]
    total: list[float]
    without_mc_stat: list[float]


class TwoExperiments(Record):
    """Two like experiments, each with this luminosity and its own simulation and calibration."""

    fit: str
    luminosity: float
    one: float
    independent: float
    shared_systematics: float


class ShapeGain(Record):
    """Totals on the same events, with simulation statistics set aside in both."""

    fit: str
    luminosity: float
    count: float
    shape: float


class Parameter(Record):
    name: str
    value: float
    error: float
    impacts: tuple[float, float, float, float] | None
    """On mu: pre-fit up and down, then post-fit up and down."""


class Diagnostics(Record):
    workspace: str
    poi: str = "mu"
    parameters: list[Parameter]
    unranked: list[str] = []
    """Parameters without impacts because one of their fits failed."""
    correlations: list[list[float]]
    errors_from: Literal["minuit", "fisher"]
    scan_mu: list[float]
    scan_deviance: list[float]


class ToyStudy(Record):
    fit: str
    kind: Kind = "count"
    luminosity: float
    toys: int
    failed: int
    true_mu: float
    mean_mu: float
    mean_mu_error: float
    coverage: float
    coverage_error: float
    pull_edges: list[float]
    pull_counts: list[int]


class ClosureCell(Record):
    """One tier of the closure test, in events for 1/fb."""

    process: str
    purity: float | None = None
    """The lowest signal over background among its cells."""
    d_bc: tuple[float, float] | None = None
    score: tuple[float, float] | None = None
    """Format version 1 had these two in place of `purity`."""
    direct: float
    weighted: float
    error: float
    pull: float


class Tagging(Record):
    """How a channel's yields were estimated, and the closure test behind that choice."""

    method: Literal["direct", "weighted"]
    reason: str
    p_value: float | None = None
    excluded_bias: float | None = None
    """In the tightest tier of the background, a relative bias above this is excluded at 95%."""
    cells: list[ClosureCell] = []


class WeightingGain(Record):
    """Effective simulated events in a counting fit's signal region, from all events."""

    channel: str
    luminosity: float
    process: Literal["background", "signal"]
    direct: float
    weighted: float
    weighted_with_maps: float
    """With the error of the tag response."""


class Efficiency(Record):
    """The D_bc efficiency in bins of classifier score, from direct tagging."""

    process: str
    d_bc: float
    edges: list[float]
    values: list[float | None]
    errors: list[float | None]
    p_value: float | None
    """That it is the same in all bins."""


class PremiseShift(Record):
    fit: str
    luminosity: float
    ratio: float
    """The signal's D_bc scale factor over that of top_bc."""
    vcb_shift: float


class ScoreDistribution(Record):
    title: str
    luminosity: float
    edges: list[float]
    backgrounds: dict[str, list[float]]
    signal: list[float]
    threshold: float | None


class Distribution(Record):
    """A control plot or a fit region, in events."""

    name: str
    stage: Stage
    title: str
    channel: str
    fit: str | None = None
    kind: Kind | None = None
    luminosity: float
    axis: str
    edges: list[float] = []
    categories: list[str] = []
    """In place of `edges`."""
    processes: dict[str, list[float]]
    error: list[float]
    """Of their sum."""
    data: list[float | None] | None
    """None for a bin that is blind."""


class CutflowEntry(Record):
    channel: str
    step: str
    sample: str
    is_wcb: bool
    category: str
    events: float
    error: float
