"""Tables of what goes into the fits."""

from collections import Counter

from vcb_coffea.histograms.layout import NO_CANDIDATE, OUTSIDE_WINDOW
from vcb_coffea.report import yield_notes
from vcb_coffea.report.names import process_labels
from vcb_coffea.results.content import luminosity_key
from vcb_coffea.results.records import BinYields, Kind
from vcb_coffea.results.results import Results
from vcb_coffea.results.table import Cell, Table

_FITS = {"count": "counting fits", "shape": "shape fits", "measurement": "measurement's bins"}


def span_cell(limits: tuple[float, float] | None) -> Cell:
    if limits is None:
        return None
    low, high = limits
    if low != NO_CANDIDATE:
        return f"{low:g} to {high:g}"
    words = {OUTSIDE_WINDOW: "no W candidate", 0.0: "not in the mass window"}
    return words.get(high, f"none, or below {high:g}")


def yields(results: Results, kind: Kind = "count") -> Table:
    bins = sorted((one for one in results.bins if one.kind == kind), key=lambda b: b.luminosity)
    processes = list(dict.fromkeys(name for one in bins for name in one.yields))
    axes = list(dict.fromkeys(n for one in bins for n in one.spans if n not in ("d_bc", "score")))
    by_fit = kind == "measurement"

    def row(one: BinYields) -> list[Cell]:
        where: list[Cell] = [luminosity_key(one.luminosity), one.region]
        return [
            *([one.fit, *where, one.number + 1] if by_fit else where),
            *(span_cell(one.d_bc), span_cell(one.score)),
            *("{:g} to {:g}".format(*one.spans[n]) if n in one.spans else None for n in axes),
            *(one.yields.get(process) for process in processes),
            *(one.simulation_error, one.effective_events),
        ]

    return Table(
        f"{kind}_yields",
        f"Expected events in the {_FITS[kind]}",
        [
            *(["fit", "L (1/fb)", "region", "bin"] if by_fit else ["L (1/fb)", "region"]),
            *("D_bc", "score", *axes, *processes),
            *("simulation error", "effective background events"),
        ],
        [row(one) for one in bins],
        yield_notes.of_fits(results, kind),
        process_labels(results),
    )


def tagging(results: Results) -> Table:
    return Table(
        "tagging",
        "How the fits' yields are estimated",
        ["channel", "method", "p-value of closure", "excluded bias (%)"],
        [
            [name, one.method, one.p_value, one.excluded_bias and 100 * one.excluded_bias]
            for name, one in results.tagging.items()
        ],
        [
            "In the most signal-like tier of the background, a larger bias of the weighted yield "
            "is excluded at 95% confidence.",
            *(
                f"{', '.join(n for n, one in results.tagging.items() if one.reason == why)}: {why}."
                for why in dict.fromkeys(one.reason for one in results.tagging.values())
            ),
        ],
    )


def closure(results: Results) -> Table:
    cells = [(name, cell) for name, one in results.tagging.items() for cell in one.cells]
    # Results of format 1 have cells of D_bc and score in place of tiers.
    has_tiers = any(cell.purity is not None for _, cell in cells)
    tiers: Counter[tuple[str, str]] = Counter()
    rows: list[list[Cell]] = []
    for name, c in cells:
        tiers[name, c.process] += 1
        where = (
            (tiers[name, c.process], c.purity)
            if has_tiers
            else (span_cell(c.d_bc), span_cell(c.score))
        )
        rows.append([name, c.process, *where, c.direct, c.weighted, c.error, c.pull])
    return Table(
        "closure",
        "The closure test, in events for 1/fb",
        [
            *("channel", "process", *(("tier", "lowest S/B") if has_tiers else ("D_bc", "score"))),
            *("direct", "weighted", "error", "pull"),
        ],
        rows,
        ["Tier 1 is the most signal-like. The error is of the difference."] if has_tiers else [],
    )
