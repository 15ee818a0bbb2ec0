"""Tables of the fits' results."""

from vcb_coffea.results.content import luminosity_key
from vcb_coffea.results.results import Results
from vcb_coffea.results.table import Cell, Table


def unranked(results: Results) -> list[str]:
    names = ", ".join(results.diagnostics.unranked if results.diagnostics else [])
    return [f"Not ranked, because a fit with them held failed: {names}."] if names else []


def parameters(results: Results) -> Table:
    found = results.diagnostics.parameters if results.diagnostics else []
    impacts = [f"Δμ {when}-fit {side}" for when in ("pre", "post") for side in ("up", "down")]
    return Table(
        "parameters",
        "Fitted parameters and their impacts",
        ["parameter", "value", "error", *impacts],
        [[p.name, round(p.value, 4) + 0.0, p.error, *(p.impacts or [None] * 4)] for p in found],
        unranked(results),
    )


def declarations(results: Results) -> Table:
    """Only what did not reach a fit just as it was declared."""
    rows: list[list[Cell]] = []
    for own in results.declarations:
        notes: list[str] = [*own.treatments] if own.status == "used" else [own.status]
        if own.status == "used" and own.pruned_at:
            notes.append(f"pruned at {', '.join(map(luminosity_key, own.pruned_at))}/fb")
        rows += [[own.fit, own.kind, own.section, own.name, ", ".join(notes)]] if notes else []
    return Table(
        "declarations",
        "What was smoothed, symmetrised, pruned or empty",
        ["fit", "kind", "declared as", "name", "became"],
        rows,
        [
            "Empty: it acts on no simulated event of that fit. Pruned: its effect is below 0.5% of "
            "every bin's error. Symmetrised: where only one side moves or both go the same way, "
            "the larger is mirrored. Bounded: a varied yield was empty or of the other sign."
        ],
    )


def closure_forms(results: Results) -> Table:
    entries = [(f, key, one) for f, row in results.measurement.items() for key, one in row.items()]
    forms = list(dict.fromkeys(form for *_, one in entries for form in one.by_closure_form))
    return Table(
        "closure_forms",
        "The measurement's total for each form of the closure test's tilt",
        ["fit", "L (1/fb)", *forms],
        [
            [fit, key, *map(precision.by_closure_form.get, forms)]
            for fit, key, precision in entries
            if precision.by_closure_form
        ],
        ["A bias may grow as the logarithm of a bin's S/B, as its square root, or linearly."],
    )


def toys(results: Results) -> Table:
    return Table(
        "toys",
        "Bias and coverage",
        [
            "fit",
            "kind",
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
                *(t.fit, t.kind, luminosity_key(t.luminosity), t.toys, t.failed, t.true_mu),
                *(t.mean_mu, t.mean_mu_error, t.coverage, t.coverage_error),
            ]
            for t in results.toys
        ],
        ["The intervals should cover in 0.683 of the pseudo-experiments."],
    )
