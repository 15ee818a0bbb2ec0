"""Whether the measurement can be believed: python reference/checks.py OUT CHECK_SAMPLES

OUT is the output folder of reference/analysis.yml, and CHECK_SAMPLES is what make_checks.sh wrote.
It prints the tables of docs/measurement.md. To run only some checks, add their methods' names.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path

import awkward as ak
import numpy as np
from coffea.processor import accumulate
from cuts import resolved_purity, top_bc_rejection
from influence import bin_influences, jobs_of
from rich import box
from rich.console import Console
from rich.table import Table

import vcb_coffea as vcb
from vcb_coffea.channels.processor import finish
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.identity import Purpose, split_of, uniform
from vcb_coffea.events.simulated import recorded_cross_section
from vcb_coffea.events.store import from_parquet
from vcb_coffea.events.tagged import TaggedChunk, join
from vcb_coffea.histograms.cells import Cells, read_cells
from vcb_coffea.histograms.layout import BACKGROUND, FLAVOUR_TAG_PREFIX, METHODS, SIGNAL, SPLITS
from vcb_coffea.pipeline.execution.map_reduce import over_blocks
from vcb_coffea.statistics.inference.fit import Fit, predict, run_fit
from vcb_coffea.statistics.inference.minimise import minimise
from vcb_coffea.statistics.inputs import FitInputs
from vcb_coffea.statistics.model.binned import Binned

OPTIONS = vcb.RunOptions(workers=0, progress=False)
LUMINOSITY = 3000
# The truth of the pseudo-data, in standard deviations or as a factor.
CHANGED = {"ftag_b_B1": -2, "ftag_c_C1": 2, "ftag_c_B1": 2, "ftag_light_B1": 2, "norm_ttb": 1.5}
# By group, the samples that make_checks.sh makes again.
REMADE = {BACKGROUND: "ttbar", SIGNAL: "ttbar_cb"}
Chunks = Iterator[tuple[str, TaggedChunk]]


def show(title: str, columns: list[str], rows: list[list]) -> None:
    table = Table(*columns, title=title, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, str) else f"{cell:.3g}" for cell in row))
    Console(width=140).print(table)


def read(files) -> TaggedChunk:
    return join([from_parquet(Path(one.location).read_bytes(), one.location) for one in files])


def reweighted(chunk: TaggedChunk, factor) -> TaggedChunk:
    events = ak.with_field(chunk.events, flat(chunk.events.weight) * factor, "weight")
    return replace(chunk, events=events[flat(events.weight) != 0])


def events_written(files) -> int:
    return sum(job.summary.events for job in jobs_of(files))


def mu_with_changes_held(fit: Fit) -> float:
    """A planted fault: the same fit, with no freedom in what the pseudo-data have changed."""
    likelihood = fit.likelihood
    changed = FLAVOUR_TAG_PREFIX, "shower_"
    held = np.array([name in CHANGED or name.startswith(changed) for name in likelihood.names])
    found = minimise(likelihood, likelihood.initial, likelihood.fixed | held)
    return found.points[0, likelihood.poi] if found.converged[0] else np.nan


class Checks:
    def __init__(self, out: str, samples: str) -> None:
        self.analysis = vcb.Analysis.load(Path(__file__).with_name("analysis.yml"))
        self.out, self.samples = Path(out), Path(samples)
        self.inputs = self.inputs_of(vcb.fill_analysis(self.analysis, out, OPTIONS))
        self.model = self.inputs.models["combined", "measurement"]
        self.parts = self.inputs.parts("combined", "measurement", LUMINOSITY)
        self.whole = self.fit(self.parts)

    @cached_property
    def prepared(self):
        return vcb.prepare_analysis(self.analysis, self.out, OPTIONS)

    def inputs_of(self, histograms: vcb.AnalysisHistograms, **systematics) -> FitInputs:
        analysis = self.analysis.changed(systematics=systematics)
        return FitInputs(histograms, read_fit_files(None), analysis.fit, analysis.all_systematics)

    def fit(self, parts, data=None, luminosity=LUMINOSITY, model=None) -> Fit:
        prediction = predict(model or self.model, parts, luminosity, self.analysis.fit)
        return run_fit("measurement", prediction, 0, data)

    def filled(self, chunks: Chunks, with_shifts: bool) -> vcb.AnalysisHistograms:
        """With the production's networks, responses and normalisation."""
        setup = self.prepared.setup if with_shifts else replace(self.prepared.setup, variations={})
        processors = {name: code.make(setup, name) for name, code in self.prepared.codes.items()}
        sums = dict.fromkeys(processors)
        for dataset, chunk in chunks:
            for name, one in processors.items():
                found = over_blocks(type(one).process, one, chunk, dataset)
                sums[name] = accumulate([found], sums[name])
        return vcb.AnalysisHistograms({n: finish(processors[n], h) for n, h in sums.items()})

    def in_bins(self, cells_of: Callable[[str, str], Cells], group: str | None = None):
        """For 1/fb, the yields in the measurement's bins, and their covariance."""
        yields, covariance = [], np.zeros((len(self.whole.prediction.asimov),) * 2)
        for part in self.parts:
            cells, start = cells_of(part.entry.channel, part.entry.region), sum(map(len, yields))
            members = np.array([one.cells for one in part.bins], float)
            groups, own = (
                [group] if group else [BACKGROUND, SIGNAL],
                slice(start, start + len(members)),
            )
            yields.append(members @ cells.total(*groups))
            covariance[own, own] = cells.covariance(members, *groups)
        return np.concatenate(yields), covariance

    def targets(self) -> None:
        rows = []
        for floor in (0.01, 0.03):
            changed = {"bin_floor": {"per_bin": floor, "only": "measurement"}}
            inputs = self.inputs_of(self.inputs.histograms, **changed)
            for name in inputs.files:
                for at in (140, LUMINOSITY):
                    parts, model = (
                        inputs.parts(name, "measurement", at),
                        inputs.models[name, "measurement"],
                    )
                    found = self.fit(parts, luminosity=at, model=model).precision()
                    keys = "total", "from_data", "stat", "mc_stat", "without_mc_stat"
                    rows.append([floor, name, str(at), *(getattr(found, key) for key in keys)])
        show("Precision", ["Floor", "Fit", "L", *keys], rows)

        signal, background, effective = resolved_purity(self.inputs, 25)
        print(f"Resolved S/B: {signal:.0f} / {background:.0f}, from {effective:.0f} events")
        rejection = top_bc_rejection(self.inputs, 0.13)
        print(f"top_bc rejection at 13% of matched signal: {rejection:.0f}")

        cells = self.inputs.read("boosted", "candidates", False).of("all")

        def past_d_bc(is_wcb: bool, category: str | None) -> np.ndarray:
            own = [
                one["is_wcb"] == is_wcb and category in (None, one["category"])
                for one in cells.labels
            ]
            by_d_bc = cells.nominal[own].sum(axis=0).reshape(cells.layout.shape).sum(axis=1)
            return by_d_bc[::-1].cumsum()

        matched, shares = (
            past_d_bc(True, "w_qq"),
            past_d_bc(False, "top_bc") / past_d_bc(False, None),
        )
        share = np.interp(0.25, matched / matched[-1], shares)
        print(f"top_bc share of the background past D_bc, at 25% of matched signal: {share:.2f}")

    def halves(self) -> None:
        """The tuning events are in both, as they measure the noise of each variation."""

        def half(which: int) -> Chunks:
            for dataset in self.prepared.samples.simulated:
                chunk = read(self.prepared.samples.files[dataset])
                quoted = split_of(chunk.events, self.analysis.tuning_fraction) == SPLITS.index(
                    "quote"
                )
                own = (uniform(chunk.events, Purpose.VALIDATION) < 0.5) == which
                yield dataset, reweighted(chunk, np.where(quoted, 2.0 * own, 1.0))

        both, rows = [self.inputs_of(self.filled(half(n), with_shifts=True)) for n in (0, 1)], []
        for number, (own, other) in enumerate((both, both[::-1]), start=1):
            parts = [own.in_bins(self.model, p.entry, "quote", p.bins) for p in self.parts]
            (_, ours), (data, theirs) = (
                self.in_bins(lambda *path, one=one: one.cells(*path).of("quote"))
                for one in (own, other)
            )
            asimov = self.fit(parts)
            influence = bin_influences(asimov)
            error = np.sqrt(influence @ (ours + theirs) @ influence)
            ratio = self.fit(parts, data * LUMINOSITY).values["mu"]
            as_in_paper = asimov.precision().as_in_paper / self.whole.precision().as_in_paper
            rows.append([str(number), (ratio - 1) / 2, error, as_in_paper])
        columns = ["Templates' half", "Shift of |Vcb|", "Simulation error", "as_in_paper / whole's"]
        show("One half fitted to the other", columns, rows)

    def other_events(self, suffix: str) -> tuple[vcb.AnalysisHistograms, dict[str, int]]:
        """The check samples with this ending, in place of the production's, and their sizes."""
        chunks, sizes, models = [], {}, self.analysis.models.model_dump()
        for sample, channel in product(REMADE.values(), self.prepared.codes):
            folder, dataset = f"{sample}{suffix}/{channel}", f"{sample}/{channel}"
            pattern, place = self.samples / folder / "*.root", self.out / "checks" / folder
            tagged = vcb.tag_files(pattern, place, **models, options=OPTIONS)
            files = [one for own in tagged.files.values() for one in own]
            chunk, sizes[dataset] = read(files), events_written(files)
            per_fb = 1000 * recorded_cross_section(chunk.origin.simulation)
            scale = chunk.totals.sum_weights * self.prepared.setup.datasets[dataset].scale[channel]
            chunks.append((dataset, reweighted(chunk, per_fb / scale)))
        return self.filled(iter(chunks), with_shifts=False), sizes

    def noise_of(self, sizes: dict[str, int], method: str, group: str) -> np.ndarray:
        """The covariance of other samples, scaled from the production's.

        A small sample's own would be far too low wherever it lacks a rare heavy event.
        """
        factors, quoted = [], 1 - self.analysis.tuning_fraction
        for part in self.parts:
            dataset = f"{REMADE[group]}/{part.entry.channel}"
            ours = quoted * events_written(self.prepared.samples.files[dataset])
            factors += [(ours / sizes[dataset]) ** 0.5] * len(part.bins)
        covariance = self.of_remade(self.inputs.histograms, method, "quote", group)[1]
        return covariance * np.outer(factors, factors)

    def of_remade(self, histograms, method: str, split: str, group=None):
        def cells_of(channel: str, region: str) -> Cells:
            own = histograms.channels[channel]
            cells = read_cells(own, region, method, lambda labels: labels["sample"]).of(split)
            wanted = np.array([labels["sample"] in REMADE.values() for labels in cells.labels])
            return replace(cells, values=cells.values * wanted[:, None, None])

        return self.in_bins(cells_of, group)

    def fresh(self) -> None:
        """The production's errors are of all its samples, not only ttbar, so are generous."""
        (fresh, sizes), rows = self.other_events(""), []
        (signal, _), (background, _) = (
            self.in_bins(lambda *path: self.inputs.cells(*path).of("tune"), group)
            for group in (SIGNAL, BACKGROUND)
        )
        purity = signal / background
        for group in (BACKGROUND, SIGNAL):
            expected, ours = self.of_remade(self.inputs.histograms, "weighted", "quote", group)
            found = [
                (
                    self.of_remade(fresh, method, "all", group)[0],
                    self.noise_of(sizes, method, group),
                )
                for method in METHODS
            ]
            for low, high in ((0.03, np.inf), (0.003, 0.03), (0, 0.003)):
                own, row = (purity >= low) & (purity < high), [group, f"{low:g} to {high:g}"]
                for yields, theirs in found:
                    ratio = own @ yields / (own @ expected)
                    error = np.sqrt(own @ (ours + theirs) @ own) / (own @ expected)
                    row.append(f"{ratio:.3f} ± {error:.3f}")
                rows.append(row)
        show("Fresh events over the templates", ["Events", "S/B of the bins", *METHODS], rows)

    def reweighted_shower(self, variation: str) -> np.ndarray:
        """The factor on each bin. The fit knows it only after smoothing."""

        def cells_of(channel: str, region: str) -> Cells:
            cells = self.inputs.cells(channel, region).of("quote")
            column = cells.values[:, [cells.variations.index(variation)]]
            return replace(cells, values=np.broadcast_to(column, cells.values.shape))

        return self.in_bins(cells_of)[0] / (self.whole.prediction.asimov / LUMINOSITY)

    def with_noise(self, covariance: np.ndarray) -> list[Binned]:
        """The fit's parts, allowing for the simulation error of pseudo-data too."""
        ends = np.cumsum([len(part.bins) for part in self.parts])
        places = map(slice, [0, *ends[:-1]], ends)
        return [
            replace(part, covariance=part.covariance + covariance[own, own])
            for part, own in zip(self.parts, places, strict=True)
        ]

    def changed_truth(self) -> None:
        """Weights change the shower without noise. Other events change more, but are few."""
        nominal, rows = self.whole.prediction.asimov / LUMINOSITY, []
        shower, sizes = self.other_events("_soft")
        noise = sum(self.noise_of(sizes, "weighted", group) for group in REMADE)
        new, old = (
            self.of_remade(histograms, "weighted", split)[0]
            for histograms, split in ((shower, "all"), (self.inputs.histograms, "quote"))
        )
        point, names = self.whole.best.points.copy(), self.whole.likelihood.names
        for name, value in CHANGED.items():
            point[0, names.index(name)] = value
        tags = self.whole.likelihood.expected(point)[0][0] / self.whole.likelihood.data
        weights = self.reweighted_shower("shower_isr_down") * self.reweighted_shower(
            "shower_fsr_up"
        )
        for label, data, covariance in (
            ("Tag efficiencies and tt+b", nominal * tags, 0 * noise),
            ("Those, and shower weights", nominal * tags * weights, 0 * noise),
            ("Those, and a weaker shower's events", (nominal + new - old) * tags, noise),
        ):
            for at in (140, LUMINOSITY):
                parts = self.with_noise(covariance)
                influence = bin_influences(self.fit(parts, luminosity=at))
                fit, own = self.fit(parts, data * at, at), influence @ covariance @ influence
                quoted = self.fit(self.parts, luminosity=at).precision().total
                shifts = ((mu - 1) / 2 for mu in (fit.values["mu"], mu_with_changes_held(fit)))
                rows.append([label, str(at), *shifts, quoted, own**0.5])
        columns = ["Changed", "L", "Shift of |Vcb|", "With those held", "Quoted error", "Noise"]
        show("Pseudo-data from another truth", columns, rows)


if __name__ == "__main__":
    checks = Checks(*sys.argv[1:3])
    for name in sys.argv[3:] or ("targets", "halves", "fresh", "changed_truth"):
        getattr(checks, name)()
