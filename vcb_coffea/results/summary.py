"""The tables that a result shows itself as."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import get_args

from vcb_coffea.results.content import Content, PrecisionTable, luminosity_key
from vcb_coffea.results.records import Kind, Measurement, Outcome, Precision, Quantity, Scan, Status
from vcb_coffea.results.table import Cell, Table

PARTS = ("total", "stat", "flavour_tag", "d_bc", "mc_stat", "other_syst")
STATUS = {status: status.replace("_", " ") for status in get_args(Status) if status != "ok"}
KINDS: dict[Kind, str] = {"measurement": "measurement", "count": "count", "shape": "shape fit"}

LINEAR = "These figures are δμ/2μ, which stands for the error on |Vcb| only while it is small."
BLIND = (
    "Blind: no signal is fitted to the data, and signal-enriched bins are hidden until --unblind."
)
TRIAL = "Trial: --max-files left out part of the samples, so no number here is a result."


def measured(results: Content, fits: Iterable[str]) -> str:
    """What some fits measure, for a title."""
    return " and ".join(dict.fromkeys(results.quantity_of(fit).name for fit in fits)) or "|Vcb|"


def has_vcb(results: Content) -> bool:
    return not results.quantities or bool(
        {*results.measurement, *results.precision} - {*results.quantities}
    )


def parts_of(precisions: Sequence[Precision]) -> list[str]:
    """The total, and the parts that add up to it."""
    quoted = [precision for precision in precisions if precision.total]
    groups = dict.fromkeys(name for precision in quoted for name in precision.groups)
    has_papers = not quoted or any(precision.flavour_tag is not None for precision in quoted)
    others = ["other_syst"] if any(precision.other_syst for precision in quoted) else []
    return list(dict.fromkeys([*PARTS[: 4 if has_papers else 2], *groups, "mc_stat", *others]))


def summary(results: Content) -> list[Table]:
    """The result in short, with all that must be read beside it."""
    expected = [quoted_rows(one) for one in (measurement(results), precision(results))]
    tables = [one for one in expected if one.rows]
    notes = [LINEAR] if tables and has_vcb(results) else []
    tables += [one for one in (limits(results),) if one.rows]
    notes += [*reasons(results, ("measurement", "count")), *results.warnings, *labels(results)]
    last = tables.pop() if tables else Table("precision", "No precision can be quoted", [], [])
    tables.append(replace(last, notes=[*last.notes, *notes]))
    data = [one for one in (observed(results), background_only(results)) if one.rows]
    return [replace(one, is_trial=results.is_trial) for one in (*data, *tables)]


def labels(results: Content) -> list[str]:
    """What qualifies every number and figure."""
    models = ", ".join(f"{role} = {name}" for role, name in results.models.items())
    flags = [text for text, is_so in ((TRIAL, results.is_trial), (BLIND, results.blind)) if is_so]
    return [*flags, *results.caveats, *([f"Models: {models}"] if models else [])]


def by_kind(results: Content) -> dict[Kind, PrecisionTable]:
    return {
        "measurement": results.measurement,
        "count": results.precision,
        "shape": results.shape_precision,
    }


def measurement(results: Content) -> Table:
    title = f"{_title(results, results.measurement)}: the measurement"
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


def precision(results: Content) -> Table:
    whose = "the paper's" if has_vcb(results) else "the"
    title = f"{_title(results, results.precision)}: {whose} counting fits"
    note = "The cuts are chosen for as_in_paper, which has only the paper's systematics."
    table = _precision("precision", title, results.precision, "as_in_paper")
    return replace(table, notes=[note] if "as_in_paper" in table.columns else [])


def shape_precision(results: Content) -> Table:
    title = f"{_title(results, results.shape_precision)}: shape fits"
    return _precision("shape_precision", title, results.shape_precision)


def _title(results: Content, table: PrecisionTable) -> str:
    return f"Expected relative uncertainty on {measured(results, table)}"


def _precision(name: str, title: str, table: PrecisionTable, *more: str) -> Table:
    entries = [(fit, key, one) for fit, row in table.items() for key, one in row.items()]
    parts = parts_of([precision for *_, precision in entries])
    parts += [
        part
        for part in more
        if any(getattr(one, part) not in (None, one.total) for *_, one in entries)
    ]
    rows: list[list[Cell]] = [
        [fit, key, STATUS.get(one.status, one.total), *map(one.part, parts[1:])]
        for fit, key, one in entries
    ]
    return Table(name, title, ["fit", "L (1/fb)", *parts], rows)


def limits(results: Content) -> Table:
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


def reasons(results: Content, kinds: Iterable[Kind] = tuple(KINDS)) -> list[str]:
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


def background_only(results: Content) -> Table:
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


def observed(results: Content) -> Table:
    fits = [] if results.blind else results.observed
    title = f"{measured(results, (one.fit for one in fits))} from the observed data"
    return _measurements(results, "observed", title, fits)


def asimov(results: Content) -> Table:
    names = {"vcb": "|Vcb|", "lambda_bc": "λ"}
    truth = [
        f"{names.get(name, name)} = {value:.4g}"
        for name, value in results.injected.items()
        if has_vcb(results) or name not in names
    ]
    title = f"Fits of Asimov data with {' and '.join(truth) or 'the nominal values'}"
    return _measurements(results, "asimov", title, results.asimov)


def decimals(quantity: Quantity) -> int:
    """Enough for four digits of its nominal value."""
    return max(0, 3 - math.floor(math.log10(quantity.value)))


def _measurements(results: Content, name: str, title: str, fits: list[Measurement]) -> Table:
    def digits(value: float | None, fit: str) -> Cell:
        return None if value is None else f"{value:.{decimals(results.quantity_of(fit))}f}"

    labels = {one.fit: results.quantity_of(one.fit).label for one in fits}
    is_mixed, with_vcb = len(set(labels.values())) > 1, has_vcb(results)
    columns = ["fit", "kind", "L (1/fb)", *(["quantity"] if is_mixed else [])]
    columns += ["value" if is_mixed else min(labels.values(), default="|Vcb|")]
    columns += ["68% from", "68% to", "μ", *(["λ"] if with_vcb else [])]
    columns += ["p-value"] if name == "observed" else ["|Vcb| with λ held at 1"] * with_vcb
    rows: list[list[Cell]] = []
    for one in _measurement_first(fits):
        best, *ends = (digits(value, one.fit) for value in one.interval)
        row: list[Cell] = [one.fit, one.kind, luminosity_key(one.luminosity)]
        row += [labels[one.fit]] * is_mixed + [STATUS.get(one.status, best), *ends, one.mu]
        row += [one.lambda_bc] * with_vcb
        held = [digits(one.vcb_without_lambda, one.fit)] * with_vcb
        rows.append([*row, *([one.goodness_of_fit] if name == "observed" else held)])
    notes = _each_cause_once([(o.kind, o.fit, luminosity_key(o.luminosity), o) for o in fits])
    if stopped := [one.fit for one in fits if 0 in (one.interval[1], one.vcb_without_lambda)]:
        what = measured(results, stopped)
        notes.append(f"{what} is given as 0 where the corresponding μ is negative.")
    return Table(name, title, columns, rows, notes)
