"""Tables of the fits' results."""

from vcb_coffea.results import published
from vcb_coffea.results.results import Results, luminosity_key
from vcb_coffea.results.summary import PARTS
from vcb_coffea.results.table import Cell, Table


def beside_paper(results: Results) -> Table:
    def pair(ours: float | None, paper: float | None) -> Cell:
        return f"{ours:.3f} ({'–' if paper is None else f'{paper:.3f}'})" if ours else None

    rows: list[list[Cell]] = []
    for fit, by_luminosity in published.PRECISION.items():
        for key, paper in by_luminosity.items():
            ours = results.precision.get(fit, {}).get(key)
            if ours and ours.status == "ok" and fit not in results.quantities:
                total = ours.as_in_paper or ours.without_mc_stat  # format 1 has only the second
                rows.append([fit, key, pair(total, paper["total"])])
                rows[-1] += [pair(getattr(ours, part), paper.get(part)) for part in PARTS[1:4]]
    return Table(
        "beside_paper",
        "The counting fits, with the paper's values in brackets",
        ["fit", "L (1/fb)", *PARTS[:4]],
        rows,
        ["As in the paper, the totals and cuts ignore simulation statistics and closure terms."],
    )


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
        "Two like experiments, each with the counting fit",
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
        "Total uncertainty of the counting fits against luminosity",
        ["scenario", "fit", "L (1/fb)", "total", "total without mc_stat"],
        [
            [curve.scenario, curve.fit, *point]
            for curve in results.curves
            for point in zip(curve.luminosity, curve.total, curve.without_mc_stat, strict=True)
        ],
    )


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


def premise_shifts(results: Results) -> Table:
    return Table(
        "premise_shifts",
        "The shift of |Vcb| if signal and top_bc have different D_bc scale factors",
        ["fit", "L (1/fb)", "signal's factor / top_bc's", "shift of |Vcb| (%)"],
        [
            [one.fit, luminosity_key(one.luminosity), one.ratio, 100 * one.vcb_shift]
            for one in results.premise_shifts
        ],
        ["These are the counting fits, whose quoted uncertainties do not include this shift."],
    )
