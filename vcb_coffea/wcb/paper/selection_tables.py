"""Tables of what goes into the counting fits."""

from collections import defaultdict

from vcb_coffea.report import yield_notes
from vcb_coffea.report.input_tables import span_cell
from vcb_coffea.report.names import file_name
from vcb_coffea.results.content import luminosity_key
from vcb_coffea.results.results import Results
from vcb_coffea.results.table import Cell, Table
from vcb_coffea.wcb.paper import published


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


def efficiencies(results: Results) -> Table:
    return Table(
        "d_bc_efficiency",
        "D_bc efficiency against classifier score",
        ["process", "D_bc above", "score", "efficiency", "error", "p-value of a flat efficiency"],
        [
            [one.process, one.d_bc, span_cell((low, high)), value, error, one.p_value]
            for one in results.efficiencies
            for low, high, value, error in zip(
                one.edges[:-1], one.edges[1:], one.values, one.errors, strict=True
            )
        ],
    )
