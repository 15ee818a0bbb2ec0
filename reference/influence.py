"""Which simulated events carry the variance of |Vcb|.

    python reference/influence.py ANALYSIS OUT [LUMINOSITY]

An event's influence is the amount by which leaving it out would move the combined measurement, by
default at 3000/fb. The best share of CPU for a slice goes as the root of its variance times its
present cost.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator

import awkward as ak
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

import vcb_coffea as vcb
from vcb_coffea.channels.filling import Filling
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.simulated import JobRecord
from vcb_coffea.histograms.fill import OUTSIDE
from vcb_coffea.pipeline.cache.tagged_store import TaggedFile
from vcb_coffea.pipeline.run import Prepared
from vcb_coffea.statistics.inference.fit import Fit, predict, run_fit
from vcb_coffea.statistics.inference.minimise import best_covariance
from vcb_coffea.statistics.inputs import FitInputs

LUMINOSITY = 3000


def bin_influences(fit: Fit) -> np.ndarray:
    """The relative change of |Vcb| for one more event per 1/fb in each bin of the data."""
    (expected,), (slopes,) = fit.likelihood.expected(fit.best.points)
    row = best_covariance(fit.likelihood, fit.best)[fit.likelihood.poi]
    return slopes @ row / expected * fit.prediction.scale * fit.luminosity / 2


def cell_influences(
    analysis: vcb.Analysis, histograms: vcb.AnalysisHistograms, luminosity: float = LUMINOSITY
) -> dict:
    """By channel and region: the change of |Vcb| for one more event per 1/fb in each cell."""
    files = read_fit_files(analysis.fit.configurations)
    inputs = FitInputs(histograms, files, analysis.fit, analysis.all_systematics)
    parts = inputs.parts("combined", "measurement", luminosity)
    prediction = predict(inputs.models["combined", "measurement"], parts, luminosity, analysis.fit)
    of_bins = iter(bin_influences(run_fit("measurement", prediction, 0)))
    found: dict = defaultdict(float)
    for part in parts:
        for one in part.bins:
            found[part.entry.channel, part.entry.region] += next(of_bins) * one.cells
    return found


def event_influences(
    prepared: Prepared, of_cells: dict, dataset: str
) -> Iterator[tuple[ak.Array, np.ndarray]]:
    """Batches of a dataset's preselected events, each with its influence."""
    for tagged in prepared.samples.files[dataset]:
        events = vcb.open_events(tagged.location, dataset=dataset, margins=True)
        for (channel, region), influence in of_cells.items():
            processor = prepared.processor(channel)
            if not (len(events) and processor.has_events_in(events)):
                continue
            by_block = influence.reshape(processor.layout.regions[region].blocks, -1)
            for some, block, chances in Filling(processor, events).chances(region):
                own = (chances * by_block[block]).sum(axis=1) * (block != OUTSIDE)
                yield some, own * flat(some.weight_per_fb)


def jobs_of(files: list[TaggedFile]) -> set[JobRecord]:
    """Each once, though its events may be in several tagged files."""
    return {job for one in files for job in one.header.origin.simulation}


def kinds_of(events: ak.Array) -> np.ndarray:
    extra, up = flat(events.extra_flavour), flat(events.w_up_flavour)
    decay = np.select([up == 4, up == 2], ["W → cq", "W → uq"], "no hadronic W")
    return np.char.add(decay, np.select([extra == 5, extra == 4], [", extra b", ", extra c"], ""))


def main(path: str, out: str, luminosity: float = LUMINOSITY) -> None:
    analysis, options = vcb.Analysis.load(path), vcb.RunOptions(workers=0)
    of_cells = cell_influences(analysis, vcb.fill_analysis(analysis, out, options), luminosity)
    prepared = vcb.prepare_analysis(analysis, out, options)
    squares: dict = defaultdict(list)
    for name in prepared.samples.simulated:
        for events, influence in event_influences(prepared, of_cells, name):
            kinds = kinds_of(events) if name.startswith("ttbar/") else np.full(len(events), "")
            for kind in set(kinds):
                squares[name, kind] += (influence[kinds == kind] ** 2).tolist()
    total = sum(map(sum, squares.values()))
    names = "Slice", "Events", "Preselected", "Share of the variance", "Of that, in 5 events"
    table = Table(*names, "Slice's CPU, s", box=box.MARKDOWN)
    for (name, kind), own in sorted(squares.items()):
        seconds = sum(job.summary.cpu_seconds for job in jobs_of(prepared.samples.files[name]))
        shares = f"{sum(own) / total:.1%}", f"{sum(sorted(own)[-5:]) / (sum(own) or 1):.0%}"
        table.add_row(name, kind, str(len(own)), *shares, f"{seconds:.0f}")
    Console(width=140).print(table, f"Together they give ±{total**0.5:.4f} on |Vcb|.")


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(float, sys.argv[3:]))
