"""Channel histograms of made-up events, whose true distributions are known.

An event's score is its own. Its D_bc and its pattern of tags are drawn with chances that depend
only on its process, and efficiency weighting uses those same chances, so it is exact unless a test
spoils it.
"""

import runpy
from dataclasses import dataclass, replace
from functools import cache
from types import SimpleNamespace

import hist
import numpy as np
from scipy.stats import beta

from vcb_coffea.config.channels import Boosted, Resolved
from vcb_coffea.config.fit import FitSettings
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.histograms.cells import group_of
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.fill import OUTSIDE, RegionSums, Rows
from vcb_coffea.histograms.layout import (
    METHODS,
    NO_CANDIDATE,
    NOMINAL,
    OUTSIDE_WINDOW,
    ChannelLayout,
    category_axis,
    entry_name,
    filled,
    truth_name,
)
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.resources import bundled

TUNING_FRACTION = 0.3
HOSTILE_NAME = "<b>t&t$_^{$"
D_BC_EDGES = (0, 0.1, 0.3, 0.6, 0.75, 0.85, 0.9, 0.95, 0.999, 1)
SCORE_EDGES = (0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.999, 1)
REPLICAS = tuple(f"response_{number}_up" for number in range(1, 5))
#: The chance that an event passes a region's cuts on tags.
TAG_EFFICIENCY = 0.5
#: Where a resolved event is on the overlap axis, and how often.
OVERLAP = {NO_CANDIDATE: 0.8, OUTSIDE_WINDOW: 0.1, 0.01: 0.09, 0.9995: 0.01}


@dataclass(frozen=True)
class Process:
    sample: str
    total: float
    """Preselected events for 1/fb."""
    score: tuple[float, float]
    """Of a Beta distribution, as is `d_bc`."""
    d_bc: tuple[float, float] = (0.3, 2.5)
    category: str = "non"
    is_wcb: bool = False
    tops: int = 2
    extra_flavour: int = 0
    tags: float = 2.0
    """Each pattern of tags is this many times as likely as the one before."""
    share: float = 1.0
    """Of the channel's number of simulated events for each process."""

    @property
    def labels(self):
        names = "is_wcb", "category", "tops", "extra_flavour"
        return {n: getattr(self, n) for n in names} | {"has_hadronic_w": self.category != "qcd"}


BOOSTED = (
    Process("ttbar_cb", 3, (4, 0.8), (2, 0.7), "w_qq", is_wcb=True),
    Process(HOSTILE_NAME, 500, (0.7, 2.5), (2, 0.7), "top_bc"),
    Process(HOSTILE_NAME, 3000, (3, 1), category="w_qq"),
    Process("wjets", 4000, (0.7, 2.5), category="qcd", tops=0),
)
RESOLVED = (
    Process("ttbar_cb", 70, (3, 0.8), is_wcb=True, tags=0.9),
    Process(HOSTILE_NAME, 32000, (0.5, 2.2)),
    Process(HOSTILE_NAME, 400, (0.8, 2.2), extra_flavour=5, tags=0.8, share=0.5),
    Process("wjets", 3000, (0.5, 3), category="qcd", tops=0, tags=2.5),
)
#: Factors on the weights, from a process and its events' scores.
WEIGHTS = {
    "ftag_b_B1_up": lambda process, score: 1 + 0.02 * score,
    "ftag_c_C1_up": lambda process, score: 1 + 0.03 * score**2 * (not process.is_wcb),
    "theory_up": lambda process, score: 1.1 if process.category == "qcd" else 1.0,
    "theory_down": lambda process, score: 0.95 if process.category == "qcd" else 1.0,
}


@cache
def declared(name, d_bc_edges=D_BC_EDGES, score_edges=SCORE_EDGES):
    """A shipped processor's regions, and its control plot of the score."""
    edges = {"score_edges": score_edges}
    boosted, resolved = Boosted(d_bc_edges=d_bc_edges, **edges), Resolved(**edges)
    owner = SimpleNamespace(
        analysis=SimpleNamespace(boosted=boosted, resolved=resolved, fit=FitSettings())
    )
    processor = runpy.run_path(f"{bundled('processors')}/{name}.py")[f"{name.title()}Processor"]
    regions = processor.regions(owner)
    plot = type(next(iter(regions.values())))({"score": processor.controls(owner)["score"]})
    return regions | {"score": plot}


def _chances(region, layout, process):
    """Of each bin of D_bc, and of each pattern of tags."""
    d_bc, tags = np.ones(1), np.ones(1)
    for axis in layout.axes:
        if axis.kind == "d_bc":
            d_bc = np.diff(beta.cdf(axis.edges, *process.d_bc))
        elif axis.kind == "tags":
            tags = process.tags ** np.arange(axis.size)
    return d_bc, tags / tags.sum() * (TAG_EFFICIENCY if region.tags else 1)


def _draw(random, process, size):
    return {
        "score": random.beta(*process.score, size),
        "overlap": random.choice(list(OVERLAP), size, p=list(OVERLAP.values())),
        **{name: random.random(size) for name in ("d_bc", "tags", "observable")},
    }


def _place(region, layout, process, drawn):
    """Each event's block, bin of score, and cell."""
    block = score = np.zeros(len(drawn["score"]), np.int64)
    scores = 1
    for axis in layout.axes:
        if axis.kind == "observable":
            values = drawn["overlap" if axis.edges[0] == NO_CANDIDATE else "observable"]
            block = block * axis.size + np.searchsorted(axis.edges[1:-1], values, "right")
        elif axis.kind == "score":
            score, scores = np.searchsorted(axis.edges[1:-1], drawn["score"], "right"), axis.size
    d_bc, tags = _chances(region, layout, process)
    band = np.searchsorted(d_bc.cumsum()[:-1], drawn["d_bc"])
    pattern = np.searchsorted(tags.cumsum(), drawn["tags"])
    cell = ((block * len(d_bc) + band) * len(tags) + pattern) * scores + score
    return block, np.eye(scores)[score], np.where(pattern < len(tags), cell, OUTSIDE)


def _fill(sums, region, process, rows, drawn, name, ratios, bias):
    """Under one shift, or under the nominal and every variation in `ratios`."""
    layout, every = sums.layout, np.column_stack([np.ones(len(rows.weight)), *ratios.values()])
    block, score, cell = _place(region, layout, process, drawn)
    sums.add_direct(rows, cell, [name, *ratios], every)
    if not layout.is_weighted:
        return
    d_bc, tags = _chances(region, layout, process)
    tags = (tags[:, None] * score[:, None]).reshape(len(score), -1)
    tags = tags * np.reshape(bias(process, drawn["score"]), (-1, 1))
    d_bc = np.tile(d_bc, (len(score), 1))
    sums.add_weighted(rows, block, [name], d_bc[..., None], tags[..., None])
    if name == NOMINAL:
        replicas = [1 + 0.002 * np.cos(3 * n * drawn["score"]) for n in range(len(REPLICAS))]
        chances = (d_bc[:, :, None] * tags[:, None]).reshape(len(score), -1)
        varied = np.column_stack([every[:, 1:], *replicas])
        sums.add_nominal(rows, block, [*ratios, *REPLICAS], chances, varied)


def _totals(process, rows, ratios, variations, is_background):
    sample, weight = category_axis("dataset", [process.sample], growth=True), rows.weight
    steps = category_axis("step", ["all", "preselected"])
    truth = hist.axis.Boolean(name="is_wcb"), category_axis("category", CATEGORIES)
    cutflow = hist.Hist(sample, *truth, steps, storage=hist.storage.Weight())
    sums = np.array([weight.sum(), weight @ weight])
    for step in range(2):
        cutflow[0, int(process.is_wcb), CATEGORIES.index(process.category), step] = sums
    before = [(weight * ratios.get(name, 1)).sum() for name in variations]
    axes = sample, category_axis("method", METHODS), category_axis("variation", variations)
    found = {"cutflow": cutflow, "before_tagging": filled(axes, np.array([before] * 2))}
    if is_background:
        slices = category_axis("slice", [process.sample], growth=True)
        found["slice_totals"] = filled((slices, steps), *np.transpose([sums] * 2))
    return found


def channel(
    regions,
    processes,
    events=10_000,
    seed=1,
    negative=0.0,
    weights=WEIGHTS,
    shifts=None,
    bias=lambda process, score: 1.0,
    data=None,
    **described,
):
    """Histograms as a processor would fill them.

    Args:
        regions: By name. One named `score` is a control plot.
        processes: Each is simulated by itself.
        events: For each process.
        seed: Of all random numbers.
        negative: The share of events with a negative weight.
        weights: As `WEIGHTS`.
        shifts: By variation: from a process, its scores and a generator to the shifted scores.
        bias: From a process and its scores to weighted over true yields.
        data: The luminosity, and a function that gives each process's true factor.
        described: More fields of the `ChannelLayout`.
    """
    random, shifts, total = np.random.default_rng(seed), shifts or {}, {}
    names = [NOMINAL, *weights, *shifts]
    layout = ChannelLayout(
        regions={
            name: one.layout(is_control_plot=name == "score", is_weighted=name != "score")
            for name, one in regions.items()
        },
        variations=(*names, *REPLICAS),
        tuning_fraction=TUNING_FRACTION,
        **described,
    )
    apart = layout.apart

    def add(found):
        for name, histogram in found.items():
            total[name] = total[name] + histogram if name in total else histogram

    for number, process in enumerate(processes):
        size = max(1, round(events * process.share))
        drawn, signs = _draw(random, process, size), np.where(random.random(size) < negative, -1, 1)
        rows = Rows(
            weight=signs * process.total / (size * (1 - 2 * negative)),
            split=(random.random(size) > TUNING_FRACTION).astype(np.int64),
            truth=np.zeros(size, np.int64),
            truths=[truth_name(process.labels)],
            groups=[group_of(process.labels | {"sample": process.sample}, apart)],
        )
        ratios = {n: np.broadcast_to(f(process, drawn["score"]), size) for n, f in weights.items()}
        # Shifts and data draw apart, so that adding them leaves the nominal events as they are.
        other = np.random.default_rng([seed, number])
        moved = {n: drawn | {"score": f(process, drawn["score"], other)} for n, f in shifts.items()}
        is_background = not process.is_wcb and process.sample not in apart
        add(_totals(process, rows, ratios, layout.variations, is_background))
        has_data = data and process.sample not in apart
        mean = process.total * data[0] * data[1](process) if has_data else 0
        observed = _draw(other, process, other.poisson(mean))
        for name, region in regions.items():
            own = layout.regions[name]
            sums = RegionSums(own, {"direct": names, "weighted": layout.variations})
            _fill(sums, region, process, rows, drawn, NOMINAL, ratios, bias)
            for shift, shifted in moved.items():
                _fill(sums, region, process, rows, shifted, shift, {}, bias)
            add(sums.histograms(name, process.sample, process.sample))
            if has_data:
                cell = _place(region, own, process, observed)[2]
                counts = np.bincount(cell[cell != OUTSIDE], minlength=own.cells).astype(float)
                add({entry_name(name, "observed"): own.histogram(counts)})
    return ChannelHistograms(total, layout)


def boosted(events=10_000, seed=1, processes=BOOSTED, **options):
    return channel(declared("boosted"), processes, events, seed, **options)


def resolved(events=10_000, seed=2, processes=RESOLVED, **options):
    return channel(declared("resolved"), processes, events, seed, **options)


def analysis(events=10_000, **options):
    channels = {"boosted": boosted(events, **options), "resolved": resolved(events, **options)}
    return AnalysisHistograms(channels)


def truth(mu=1.0, lambda_bc=1.0):
    """The factors of the boosted channel's processes, for `data`."""
    return lambda p: mu * lambda_bc if p.is_wcb else lambda_bc if p.category == "top_bc" else 1


def copy_of(processes, sample, name, **changes):
    """One sample's processes again, under another name."""
    return tuple(replace(one, sample=name, **changes) for one in processes if one.sample == sample)
