"""Tables of the counting fits' results."""

from vcb_coffea.results.content import luminosity_key
from vcb_coffea.results.results import Results
from vcb_coffea.results.summary import PARTS
from vcb_coffea.results.table import Cell, Table
from vcb_coffea.wcb.paper import published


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
