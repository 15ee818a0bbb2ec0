"""Tables of what goes into the fits."""

from collections import Counter, defaultdict

from vcb_coffea.histograms.layout import NO_CANDIDATE, OUTSIDE_WINDOW
from vcb_coffea.report import yield_notes
from vcb_coffea.report.names import file_name, process_labels
from vcb_coffea.results import published
from vcb_coffea.results.records import BinYields, Kind
from vcb_coffea.results.results import Results, luminosity_key
from vcb_coffea.results.table import Cell, Table

_FITS = {"count": "counting fits", "shape": "shape fits", "measurement": "measurement's bins"}


def _span(limits: tuple[float, float] | None) -> Cell:
    if limits is None:
        return None
    low, high = limits
    if low != NO_CANDIDATE:
        return f"{low:g} to {high:g}"
    words = {OUTSIDE_WINDOW: "no W candidate", 0.0: "not in the mass window"}
    return words.get(high, f"none, or below {high:g}")


def thresholds(results: Results) -> Table:
    names = list(dict.fromkeys(name for cuts in results.thresholds.values() for name in cuts))
    events = {
        "all": "its thresholds are pinned, so the count is quoted on all simulated events",
        "quote": "thresholds are chosen on one part of the simulation and quoted on the rest",
    }
    return Table(
        "thresholds",
        "Thresholds of the counting fits",
        ["L (1/fb)", *names],
        [
            [key, *(f"{cuts[name]:g}" if name in cuts else None for name in names)]
            for key, cuts in results.thresholds.items()
        ],
        [f"{name}: {events[split]}." for name, split in results.quoted_on.items()],
    )


def yields(results: Results, kind: Kind = "count") -> Table:
    bins = sorted((one for one in results.bins if one.kind == kind), key=lambda b: b.luminosity)
    processes = list(dict.fromkeys(name for one in bins for name in one.yields))
    axes = list(dict.fromkeys(n for one in bins for n in one.spans if n not in ("d_bc", "score")))
    by_fit = kind == "measurement"

    def row(one: BinYields) -> list[Cell]:
        where: list[Cell] = [luminosity_key(one.luminosity), one.region]
        return [
            *([one.fit, *where, one.number + 1] if by_fit else where),
            *(_span(one.d_bc), _span(one.score)),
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


def impacts(results: Results) -> Table:
    sources = dict.fromkeys(name for found in results.impacts.values() for name in found)
    return Table(
        "impacts",
        "Rise of the signal region's background for +1σ of each source (%)",
        ["source", *results.impacts],
        [
            [name, *(100 * one[name] if name in one else None for one in results.impacts.values())]
            for name in sources
        ],
    )


def cutflow(results: Results, channel: str) -> Table:
    """Backgrounds by sample, and all signal together."""
    sums: dict[str, dict[str | None, float]] = defaultdict(lambda: defaultdict(float))
    for entry in results.cutflow:
        if entry.channel == channel:
            sums[entry.step][None if entry.is_wcb else entry.sample] += entry.events
    samples = list(dict.fromkeys(name for row in sums.values() for name in row if name is not None))
    scale = results.luminosities[0] / published.LUMINOSITY
    paper = published.CUTFLOW.get(channel, {})
    columns = ["step", *samples, "all backgrounds", "signal"]
    notes = [yield_notes.of_cutflow(results, channel)]
    rows: list[list[Cell]] = []
    for step, row in sums.items():
        by_sample = [row[name] for name in samples]
        rows.append([step, *by_sample, sum(by_sample, 0.0), row[None]])
        if paper:
            theirs = [f"{count * scale:.2g}" for count in paper.get(step, ())]
            background, signal = theirs or (None, None)
            rows[-1][-1:] = background, row[None], signal
    if paper:
        columns[-1:] = "paper's backgrounds", "signal", "paper's signal"
        notes.append(
            "The paper's numbers are for its own taggers and thresholds, and unfiltered samples."
        )
    return Table(
        file_name(f"cutflow_{channel}"),
        f"Cutflow of the {channel} channel at {results.luminosities[0]:g}/fb, with direct tagging",
        columns,
        rows,
        notes,
    )


def cutflow_by_category(results: Results) -> Table:
    return Table(
        "cutflow_by_category",
        f"Cutflow by sample and truth category at {results.luminosities[0]:g}/fb",
        ["channel", "step", "sample", "W → bc", "category", "events", "error"],
        [
            [
                e.channel,
                e.step,
                e.sample,
                "yes" if e.is_wcb else "no",
                e.category,
                e.events,
                e.error,
            ]
            for e in results.cutflow
        ],
        [yield_notes.CUTFLOW],
    )


def weighting_gains(results: Results) -> Table:
    return Table(
        "weighting_gains",
        "Effective simulated events in the counting fits' signal regions",
        [
            "channel",
            "L (1/fb)",
            "process",
            "direct",
            "weighted",
            "gain",
            "weighted, with the response's error",
            "gain with the response's error",
        ],
        [
            [
                *(g.channel, luminosity_key(g.luminosity), g.process, g.direct),
                *(g.weighted, g.weighted / g.direct if g.direct else None),
                *(g.weighted_with_maps, g.weighted_with_maps / g.direct if g.direct else None),
            ]
            for g in results.weighting_gains
        ],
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
        where = (tiers[name, c.process], c.purity) if has_tiers else (_span(c.d_bc), _span(c.score))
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


def efficiencies(results: Results) -> Table:
    return Table(
        "d_bc_efficiency",
        "D_bc efficiency against classifier score",
        ["process", "D_bc above", "score", "efficiency", "error", "p-value of a flat efficiency"],
        [
            [one.process, one.d_bc, _span((low, high)), value, error, one.p_value]
            for one in results.efficiencies
            for low, high, value, error in zip(
                one.edges[:-1], one.edges[1:], one.values, one.errors, strict=True
            )
        ],
    )
