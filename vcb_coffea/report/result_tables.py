"""Tables of the fits' results."""

from typing import get_args

from vcb_coffea.report.table import Cell, Table
from vcb_coffea.statistics import published
from vcb_coffea.statistics.records import Measurement, Status
from vcb_coffea.statistics.results import PrecisionTable, Results, luminosity_key

PARTS = ("total", "stat", "flavour_tag", "d_bc", "mc_stat", "other_syst")
STATUS = {status: status.replace("_", " ") for status in get_args(Status) if status != "ok"}
_TITLE = "Expected relative uncertainty on |Vcb|"


def summary(results: Results) -> list[Table]:
    """The result in short, with all that must be read beside it."""
    counting = precision(results)
    notes = [*counting.notes, *results.warnings, *labels(results)]
    tables = [Table(counting.name, counting.title, counting.columns, counting.rows, notes)]
    return [observed(results), *tables] if results.observed else tables


def labels(results: Results) -> list[str]:
    models = ", ".join(f"{role} = {name}" for role, name in results.models.items())
    return [*results.caveats, *([f"Models: {models}"] if models else [])]


def precision(results: Results) -> Table:
    return _precision("precision", f"{_TITLE}: counting fits", results.precision)


def shape_precision(results: Results) -> Table:
    return _precision("shape_precision", f"{_TITLE}: shape fits", results.shape_precision)


def _precision(name: str, title: str, table: PrecisionTable) -> Table:
    entries = [(fit, key, one) for fit, row in table.items() for key, one in row.items()]
    parts = PARTS if any(one.other_syst for _, _, one in entries) else PARTS[:-1]
    rows: list[list[Cell]] = []
    reasons: dict[str, dict[str, list[str]]] = {}
    for fit, key, one in entries:
        rows.append([fit, key, STATUS.get(one.status, one.total)])
        rows[-1] += [getattr(one, part) for part in parts[1:]]
        if one.reason:
            reasons.setdefault(one.reason, {}).setdefault(fit, []).append(key)
    notes = [
        "; ".join(f"{fit} at {', '.join(keys)}/fb" for fit, keys in where.items()) + f": {reason}."
        for reason, where in reasons.items()
    ]
    return Table(name, title, ["fit", "L (1/fb)", *parts], rows, notes)


def beside_paper(results: Results) -> Table:
    def pair(ours: float | None, paper: float | None) -> Cell:
        return f"{ours:.3f} ({'–' if paper is None else f'{paper:.3f}'})" if ours else None

    rows: list[list[Cell]] = []
    for fit, by_luminosity in published.PRECISION.items():
        for key, paper in by_luminosity.items():
            ours = results.precision[fit].get(key)
            if ours and ours.status == "ok":
                rows.append([fit, key, pair(ours.without_mc_stat, paper["total"])])
                rows[-1] += [pair(getattr(ours, part), paper.get(part)) for part in PARTS[1:4]]
    return Table(
        "beside_paper",
        "The counting fits, with the paper's values in brackets",
        ["fit", "L (1/fb)", *PARTS[:4]],
        rows,
        ["These totals leave out simulation statistics, as the paper's do."],
    )


def observed(results: Results) -> Table:
    return _measurements("observed", "|Vcb| from the observed data", results.observed)


def asimov(results: Results) -> Table:
    truth = f"|Vcb| = {results.injected['vcb']:.4g} and λ = {results.injected['lambda_bc']:.4g}"
    return _measurements("asimov", f"Fits of Asimov data with {truth}", results.asimov)


def _measurements(name: str, title: str, fits: list[Measurement]) -> Table:
    def digits(value: float | None) -> Cell:
        return None if value is None else f"{value:.5f}"

    rows: list[list[Cell]] = [
        [
            *(one.fit, one.kind, luminosity_key(one.luminosity)),
            STATUS.get(one.status, digits(one.vcb)),
            *(digits(one.vcb_low), digits(one.vcb_high), one.mu, one.lambda_bc),
            digits(one.vcb_without_lambda) if name == "asimov" else one.goodness_of_fit,
        ]
        for one in fits
    ]
    last = "|Vcb| with λ held at 1" if name == "asimov" else "p-value"
    columns = ["fit", "kind", "L (1/fb)", "|Vcb|", "68% from", "68% to", "μ", "λ", last]
    notes = [f"{one.fit}, {one.kind}: {one.reason}." for one in fits if one.reason]
    if any(0 in (one.vcb_low, one.vcb_without_lambda) for one in fits):
        notes.append("|Vcb| is given as 0 where the corresponding μ is negative.")
    return Table(name, title, columns, rows, notes)


def shape_gains(results: Results) -> Table:
    return Table(
        "shape_gains",
        "Shape fit against count, on the same events and without simulation statistics",
        ["fit", "L (1/fb)", "count", "shape", "reduction (%)"],
        [
            [g.fit, luminosity_key(g.luminosity), g.count, g.shape, 100 * (1 - g.shape / g.count)]
            for g in results.shape_gains
        ],
    )


def two_experiments(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for one in results.two_experiments:
        key = luminosity_key(one.luminosity)
        paper = published.TWO_EXPERIMENTS.get((one.fit, key))
        rows.append([one.fit, key, one.one, one.independent, paper, one.shared_systematics])
    return Table(
        "two_experiments",
        "Two like experiments",
        ["fit", "L each (1/fb)", "one", "two, independent", "paper", "two, shared systematics"],
        rows,
        [
            "Independent: nothing is correlated, which gives the paper's figure. Shared: flavour "
            "tagging and your own systematics are fully correlated; data, simulation and λ are not."
        ],
    )


def curves(results: Results) -> Table:
    return Table(
        "luminosity_curves",
        "Total uncertainty against luminosity",
        ["scenario", "fit", "L (1/fb)", "total", "total without mc_stat"],
        [
            [curve.scenario, curve.fit, *point]
            for curve in results.curves
            for point in zip(curve.luminosity, curve.total, curve.without_mc_stat, strict=True)
        ],
    )


def parameters(results: Results) -> Table:
    found = results.diagnostics.parameters if results.diagnostics else []
    impacts = [f"Δμ {when}-fit {side}" for when in ("pre", "post") for side in ("up", "down")]
    return Table(
        "parameters",
        "Fitted parameters and their impacts",
        ["parameter", "value", "error", *impacts],
        [[p.name, round(p.value, 4) + 0.0, p.error, *(p.impacts or [None] * 4)] for p in found],
    )


def toys(results: Results) -> Table:
    return Table(
        "toys",
        "Bias and coverage",
        [
            "fit",
            "L (1/fb)",
            "toys",
            "failed",
            "true μ",
            "mean μ",
            "error of the mean",
            "coverage",
            "error of the coverage",
        ],
        [
            [
                *(t.fit, luminosity_key(t.luminosity), t.toys, t.failed, t.true_mu),
                *(t.mean_mu, t.mean_mu_error, t.coverage, t.coverage_error),
            ]
            for t in results.toys
        ],
        ["The intervals should cover in 0.683 of the pseudo-experiments."],
    )


def premise_shifts(results: Results) -> Table:
    return Table(
        "premise_shifts",
        "The shift of |Vcb| if signal and top_bc have different D_bc scale factors",
        ["fit", "L (1/fb)", "signal's factor / top_bc's", "shift of |Vcb| (%)"],
        [
            [one.fit, luminosity_key(one.luminosity), one.ratio, 100 * one.vcb_shift]
            for one in results.premise_shifts
        ],
        ["No quoted uncertainty includes this shift."],
    )
