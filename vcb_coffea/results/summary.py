"""The tables that a result shows itself as."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import get_args

from vcb_coffea.results.records import Kind, Measurement, Outcome, Scan, Status
from vcb_coffea.results.results import PrecisionTable, Results, luminosity_key
from vcb_coffea.results.table import Cell, Table

PARTS = ("total", "stat", "flavour_tag", "d_bc", "mc_stat", "other_syst")
STATUS = {status: status.replace("_", " ") for status in get_args(Status) if status != "ok"}
KINDS: dict[Kind, str] = {"measurement": "measurement", "count": "count", "shape": "shape fit"}

LINEAR = "These figures are δμ/2μ, which stands for the error on |Vcb| only while it is small."
BLIND = (
    "Blind: no signal is fitted to the data, and signal-enriched bins are hidden until --unblind."
)
TRIAL = "Trial: --max-files left out part of the samples, so no number here is a result."
_TITLE = "Expected relative uncertainty on |Vcb|"


def summary(results: Results) -> list[Table]:
    """The result in short, with all that must be read beside it."""
    expected = [quoted_rows(one) for one in (measurement(results), precision(results))]
    tables = [one for one in expected if one.rows]
    notes = [LINEAR] if tables else []
    tables += [one for one in (limits(results),) if one.rows]
    notes += [*reasons(results, ("measurement", "count")), *results.warnings, *labels(results)]
    last = tables.pop() if tables else Table("precision", "No precision can be quoted", [], [])
    tables.append(replace(last, notes=[*last.notes, *notes]))
    data = [one for one in (observed(results), background_only(results)) if one.rows]
    return [replace(one, is_trial=results.is_trial) for one in (*data, *tables)]


def labels(results: Results) -> list[str]:
    """What qualifies every number and figure."""
    models = ", ".join(f"{role} = {name}" for role, name in results.models.items())
    flags = [text for text, is_so in ((TRIAL, results.is_trial), (BLIND, results.blind)) if is_so]
    return [*flags, *results.caveats, *([f"Models: {models}"] if models else [])]


def by_kind(results: Results) -> dict[Kind, PrecisionTable]:
    return {
        "measurement": results.measurement,
        "count": results.precision,
        "shape": results.shape_precision,
    }


def measurement(results: Results) -> Table:
    title = f"{_TITLE}: the measurement"
    if not any(one.from_data for row in results.measurement.values() for one in row.values()):
        return _precision("measurement", title, results.measurement, "as_in_paper")
    table = _precision("measurement", title, results.measurement, "from_data")
    notes = [
        "from_data is the scatter of this fit's result from the data's fluctuations alone. stat is "
        "smaller, as it takes the background as known."
    ]
    for fit, row in list(results.measurement.items())[-1:]:
        forms = {key: one.by_closure_form.values() for key, one in row.items()}
        if spans := [f"{min(t):.3f} to {max(t):.3f} at {key}/fb" for key, t in forms.items() if t]:
            notes.append(f"Over the closure term's forms, the {fit} total is {', '.join(spans)}.")
    return replace(table, notes=notes)


def precision(results: Results) -> Table:
    title = f"{_TITLE}: the paper's counting fits"
    note = "The cuts are chosen for as_in_paper, which has only the paper's systematics."
    table = _precision("precision", title, results.precision, "as_in_paper")
    return replace(table, notes=[note] if "as_in_paper" in table.columns else [])


def shape_precision(results: Results) -> Table:
    return _precision("shape_precision", f"{_TITLE}: shape fits", results.shape_precision)


def _precision(name: str, title: str, table: PrecisionTable, *more: str) -> Table:
    entries = [(fit, key, one) for fit, row in table.items() for key, one in row.items()]
    parts = list(PARTS if any(one.other_syst for _, _, one in entries) else PARTS[:-1])
    parts += [
        part
        for part in more
        if any(getattr(one, part) not in (None, one.total) for *_, one in entries)
    ]
    rows: list[list[Cell]] = [
        [fit, key, STATUS.get(one.status, one.total), *(getattr(one, part) for part in parts[1:])]
        for fit, key, one in entries
    ]
    return Table(name, title, ["fit", "L (1/fb)", *parts], rows)


def limits(results: Results) -> Table:
    scan = results.scan or Scan(quantity="", axis="")
    entries = [(at, key, one) for at, row in results.limits.items() for key, one in row.items()]
    keys = {"minus_2": "−2σ", "minus_1": "−1σ", "plus_1": "+1σ", "plus_2": "+2σ"}
    optional = {"observed": "observed", "best_fit": "best fit", "significance": "Z"}
    for key, heading in (optional | {"delta_chi2": "Δχ²", "toy_cls": "CLs, toys"}).items():
        keys |= {key: heading} if any(getattr(e[2], key) is not None for e in entries) else {}
    rows: list[list[Cell]] = [
        [at, key, STATUS.get(one.status, one.expected), *(getattr(one, name) for name in keys)]
        for at, key, one in entries
    ]
    notes = _each_cause_once([("measurement", one.fit, key, one) for _, key, one in entries])
    if any(one.data == "injected" for _, _, one in entries):
        where = sorted({key for _, key, one in entries if one.data == "injected"}, key=float)
        notes.append(
            f"At {', '.join(where)}/fb, 'observed' is Asimov data with an injected signal."
        )
    if "significance" in keys:
        notes.append("Z is the local significance, with no allowance for the other points.")
    if "delta_chi2" in keys:
        notes.append(
            "The largest Z need not be at the signal's point. Δχ² compares every point's signal "
            "in the bins that gave it, and is 0 for the one that fits best."
        )
    columns = [scan.axis or "fit", "L (1/fb)", "expected", *keys.values()]
    return Table("limits", f"Upper limits at 95% CL: {scan.quantity}", columns, rows, notes)


def quoted_rows(table: Table) -> Table:
    """A table of precisions without the rows that have no number, which `reasons` explains."""
    return replace(table, rows=[row for row in table.rows if isinstance(row[2], float)])


def reasons(results: Results, kinds: Iterable[Kind] = tuple(KINDS)) -> list[str]:
    """Why expected precisions are missing."""
    return _each_cause_once(
        [
            (kind, fit, key, one)
            for kind in kinds
            for fit, row in by_kind(results)[kind].items()
            for key, one in row.items()
        ]
    )


def _each_cause_once(outcomes: list[tuple[Kind, str, str, Outcome]]) -> list[str]:
    """Reasons that differ only in their figures or their region have one cause."""
    causes: dict[tuple[str, str], list[tuple[Kind, str, str, Outcome]]] = {}
    for entry in outcomes:
        if cause := entry[3].reason:
            if entry[3].status in ("too_thin", "no_sensitivity"):
                varying = r"the signal|the background in \S+|^\S+(?= has a bin)|\d[\d.e+-]*"
                cause = re.sub(varying, "", cause.split(". ")[0])
            causes.setdefault((entry[3].status, cause), []).append(entry)
    notes = []
    for (status, _), entries in causes.items():
        places: dict[Kind, dict[str, list[str]]] = {}
        for kind, fit, key, _ in entries:
            places.setdefault(kind, {}).setdefault(fit, []).append(key)
        where = "; ".join(_where(kind, fits) for kind, fits in places.items())
        # The fullest fit of the leading kind speaks for the rest.
        kind, fit, key, one = [entry for entry in entries if entry[0] == entries[0][0]][-1]
        is_same = all(entry[3].reason == one.reason for entry in entries)
        example = "" if is_same else f"in the {fit} {KINDS[kind]} at {key}/fb, for one, "
        notes.append(f"{STATUS.get(status, status).capitalize()} ({where}): {example}{one.reason}.")
    return notes


def _where(kind: Kind, fits: dict[str, list[str]]) -> str:
    together: dict[str, list[str]] = {}
    for fit, keys in fits.items():
        together.setdefault(", ".join(keys), []).append(fit)
    return "; ".join(f"{', '.join(f)} {KINDS[kind]} at {keys}/fb" for keys, f in together.items())


def background_only(results: Results) -> Table:
    return Table(
        "background_only",
        "Background-only fits of the data in the bins that are not blind",
        ["fit", "kind", "L (1/fb)", "p-value"],
        [
            [one.fit, one.kind, luminosity_key(one.luminosity), one.goodness_of_fit]
            for one in _measurement_first(results.background_only)
        ],
    )


def _measurement_first(fits: list[Measurement]) -> list[Measurement]:
    return sorted(fits, key=lambda one: list(KINDS).index(one.kind))


def observed(results: Results) -> Table:
    fits = [] if results.blind else results.observed
    return _measurements("observed", "|Vcb| from the observed data", fits)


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
        for one in _measurement_first(fits)
    ]
    last = "|Vcb| with λ held at 1" if name == "asimov" else "p-value"
    columns = ["fit", "kind", "L (1/fb)", "|Vcb|", "68% from", "68% to", "μ", "λ", last]
    notes = _each_cause_once([(o.kind, o.fit, luminosity_key(o.luminosity), o) for o in fits])
    if any(0 in (one.vcb_low, one.vcb_without_lambda) for one in fits):
        notes.append("|Vcb| is given as 0 where the corresponding μ is negative.")
    return Table(name, title, columns, rows, notes)
