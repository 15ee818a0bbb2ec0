"""Tables of what goes into the fits."""

from collections import defaultdict

from vcb_coffea.histograms.layout import NO_CANDIDATE, OUTSIDE_WINDOW, PROCESSES
from vcb_coffea.report.table import Cell, Table
from vcb_coffea.statistics import published
from vcb_coffea.statistics.records import Kind
from vcb_coffea.statistics.results import Results, luminosity_key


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
        [f"{name.capitalize()}: {events[split]}." for name, split in results.quoted_on.items()],
    )


def yields(results: Results, kind: Kind = "count") -> Table:
    bins = sorted((one for one in results.bins if one.kind == kind), key=lambda b: b.luminosity)
    return Table(
        f"{kind}_yields",
        f"Expected events in the {'counting' if kind == 'count' else kind} fits",
        [
            "L (1/fb)",
            "region",
            "D_bc",
            "score",
            *PROCESSES,
            "simulation error",
            "effective background events",
        ],
        [
            [
                *(luminosity_key(one.luminosity), one.region, _span(one.d_bc), _span(one.score)),
                *(one.yields[process] for process in PROCESSES),
                *(one.simulation_error, one.effective_events),
            ]
            for one in bins
        ],
    )


def impacts(results: Results) -> Table:
    sources = dict.fromkeys(name for found in results.impacts.values() for name in found)
    return Table(
        "impacts",
        "Rise of the signal region's background for +1σ of each source (%)",
        ["source", *results.impacts],
        [[name, *(100 * found[name] for found in results.impacts.values())] for name in sources],
    )


def cutflow(results: Results, channel: str) -> Table:
    """Backgrounds by sample, and all signal together."""
    sums: dict[str, dict[str | None, float]] = defaultdict(lambda: defaultdict(float))
    for entry in results.cutflow:
        if entry.channel == channel:
            sums[entry.step][None if entry.is_wcb else entry.sample] += entry.events
    samples = list(dict.fromkeys(name for row in sums.values() for name in row if name is not None))
    scale = results.luminosities[0] / published.LUMINOSITY
    rows: list[list[Cell]] = []
    for step, row in sums.items():
        paper = published.CUTFLOW[channel].get(step)
        background, signal = (f"{count * scale:.2g}" for count in paper) if paper else (None, None)
        by_sample = [row[name] for name in samples]
        rows.append([step, *by_sample, sum(by_sample, 0.0), background, row[None], signal])
    return Table(
        f"cutflow_{channel}",
        f"Cutflow of the {channel} channel at {results.luminosities[0]:g}/fb, with direct tagging",
        ["step", *samples, "all backgrounds", "paper's backgrounds", "signal", "paper's signal"],
        rows,
        ["The paper's numbers are for its own taggers and thresholds, and for unfiltered samples."],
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
            "weighted, with the maps' error",
            "gain with the maps' error",
        ],
        [
            [
                *(g.channel, luminosity_key(g.luminosity), g.process, g.direct),
                *(g.weighted, g.weighted / g.direct if g.direct else None),
                *(g.weighted_with_maps, g.weighted_with_maps / g.direct if g.direct else None),
            ]
            for g in results.weighting_gains
        ],
        [
            f"{name.capitalize()} fits use {one.method} tagging: {one.reason}."
            for name, one in results.tagging.items()
        ],
    )


def closure(results: Results) -> Table:
    return Table(
        "closure",
        "Cells of the closure test, in events for 1/fb",
        ["channel", "process", "D_bc", "score", "direct", "weighted", "error", "pull"],
        [
            [name, c.process, _span(c.d_bc), _span(c.score), c.direct, c.weighted, c.error, c.pull]
            for name, tagging in results.tagging.items()
            for c in tagging.cells
        ],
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
