"""Enriched against plain ttbar samples: do they agree, and what does a CPU-second buy?

python benchmarks/enrichment.py WORK --size 1

Repeat it to resume. The plain samples are made as release 0.1.0 made them, without variation
weights: one inclusive, and one in the slices of pT and W flavour that its demo used.
"""

from pathlib import Path

import awkward as ak
import click
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

import vcb_coffea as vcb
from vcb_coffea.channels.tags import TAGS, derive_thresholds, region_of
from vcb_coffea.config.channels import RegionEfficiencies
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.schema import Quark
from vcb_coffea.simulation.environment import Environment
from vcb_coffea.simulation.options import slices_from
from vcb_coffea.simulation.production import produce

PLAIN = {"lepton_pt": 18.0}
# For each sample, the options and the events of each of its slices.
SAMPLES = {
    "plain": [(PLAIN, 30_000)],
    "sliced": [
        (PLAIN | {"w_decay": "cq", "pt": pt}, events)
        for pt, events in (("0,120", 800), ("120,200", 1200), ("200,300", 3000), ("300,inf", 2000))
    ],
    "resolved": [({"enrich": "resolved"}, 90_000)],
    "boosted": [({"enrich": "boosted"}, 24_000)],
}


def make(work: Path, name: str, size: float, workers: int) -> tuple[ak.Array, float]:
    """The tagged events with `pb`, their weight as a cross section, and the CPU-seconds spent."""
    parts, seconds = [], 0.0
    for options, events in SAMPLES[name]:
        # Under their process's own name, the enriched events are the reference production's first.
        sample = "ttbar" if "enrich" in options else name
        (piece,) = slices_from("ttbar", name=sample, **options)
        if not piece.enrich:
            piece = piece.model_copy(update={"pythia": ("UncertaintyBands:doVariations = off",)})
        arguments = {"events_per_job": 6000, "workers": workers}
        (record,) = produce(
            [piece], work / name, round(size * events), Environment.find(), **arguments
        )
        seconds += sum(job.cpu_seconds for job in record.jobs)
        tagged = vcb.tag_files(
            work / name / sample / piece.name / "*.root",
            work / "tagged" / name / piece.name,
            sophon="compact",
            sophon_ak4="compact",
            options=vcb.RunOptions(workers=0, progress=False),
        )
        found = vcb.open_events([file.location for some in tagged.files.values() for file in some])
        scale = record.cross_section / found.attrs["totals"].sum_weights
        parts.append(ak.with_field(found, found.weight * scale, "pb"))
    return ak.concatenate(parts), seconds


def four_jets(events: ak.Array) -> ak.Array:
    return events[(events.n_leptons == 1) & (ak.num(events.jets) >= 4)]


def in_window(events: ak.Array) -> ak.Array:
    return events[~ak.is_none(events.w_candidate)]


def total(events: ak.Array) -> tuple[float, float]:
    return float(ak.sum(events.pb)), float(np.linalg.norm(flat(events.pb)))


def ratio(events: ak.Array, above: ak.Array, below: ak.Array | float = 1.0) -> tuple[float, float]:
    """Σ w above / Σ w below, with the error that comes of each event's counting once."""
    weight, above = flat(events.pb), flat(above, np.float64)
    below = np.broadcast_to(np.asarray(below, np.float64), weight.shape)
    value = weight @ above / (weight @ below)
    return value, float(np.linalg.norm(weight * (above - value * below)) / (weight @ below))


def resolved_quantities(events: ak.Array, thresholds) -> dict[str, tuple[float, float]]:
    events = four_jets(events)
    jets, n_jets = events.jets, ak.num(events.jets)
    region = ak.unflatten(region_of(flat(jets.prob_b), flat(jets.prob_c), thresholds), n_jets)

    def tag_rate(flavour: int, name: str) -> tuple[float, float]:
        among = jets.hadron_flavour == flavour
        tagged = ak.sum(among & (region == TAGS.index(name)), axis=1)
        return ratio(events, tagged, ak.sum(among, axis=1))

    extra_b = events[events.extra_flavour == 5]
    return {
        "One lepton and four jets, pb": total(events),
        "Mean number of jets": ratio(events, n_jets),
        "Mean pT of the leading jet, GeV": ratio(events, jets.pt[:, 0]),
        "Mean pT of the fourth jet, GeV": ratio(events, jets.pt[:, 3]),
        "tt+b share": ratio(events, events.extra_flavour == 5),
        "tt+c share": ratio(events, events.extra_flavour == 4),
        "Three b jets, pb": total(events[ak.sum(jets.hadron_flavour == 5, axis=1) >= 3]),
        "Mean number of jets in tt+b": ratio(extra_b, ak.num(extra_b.jets)),
        "b jets in B1": tag_rate(5, "B1"),
        "c jets in C1": tag_rate(4, "C1"),
        "Light jets in C2": tag_rate(0, "C2"),
        "Three tags, share": ratio(events, ak.sum(region != TAGS.index("N"), axis=1) >= 3),
    }


def boosted_quantities(events: ak.Array, _) -> dict[str, tuple[float, float]]:
    events = in_window(events)
    candidate = events.w_candidate
    return {
        "In the mass window, pb": total(events),
        "Mean pT of the W candidate, GeV": ratio(events, candidate.pt),
        "Mean m_SD, GeV": ratio(events, candidate.msd),
        "Mean number of jets": ratio(events, ak.num(events.jets)),
        "top_bc share": ratio(events, candidate.category == "top_bc"),
        "w_qq share": ratio(events, candidate.category == "w_qq"),
        "tt+b share": ratio(events, events.extra_flavour == 5),
        "D_bc above 0.5, share": ratio(events, candidate.d_bc > 0.5),
    }


def agreement(samples: dict[str, ak.Array]) -> Table:
    plain = four_jets(samples["plain"])
    columns = (flat(plain.jets[name]) for name in ("hadron_flavour", "prob_b", "prob_c"))
    weight = np.ones(ak.sum(ak.num(plain.jets)))
    thresholds = derive_thresholds(*columns, weight, RegionEfficiencies())
    table = Table("Enrichment", "Quantity", "Plain", "Enriched", "Ratio", "σ", box=box.MARKDOWN)
    for name, quantities in (("resolved", resolved_quantities), ("boosted", boosted_quantities)):
        enriched = quantities(samples[name], thresholds)
        for quantity, (value, error) in quantities(samples["plain"], thresholds).items():
            ours, our_error = enriched[quantity]
            both = np.hypot(error, our_error)
            cells = (f"{value:.4g}", f"{ours:.4g}", f"{ours / value:.3f} ± {both / value:.3f}")
            table.add_row(name, quantity, *cells, f"{(ours - value) / both:+.1f}")
    return table


def speed(samples: dict[str, ak.Array], seconds: dict[str, float]) -> Table:
    def extra_b(events: ak.Array) -> ak.Array:
        return four_jets(events[events.extra_flavour == 5])

    def like_signal(events: ak.Array) -> ak.Array:
        """An extra b jet has about the top's mass with the W's c jet and that top's b jet."""
        events = extra_b(events[events.w_up_flavour == 4])
        top_b, up = int(Quark.HADRONIC_TOP_B), int(Quark.W_UP)
        jets, taken = events.jets, top_b | up | int(Quark.LEPTONIC_TOP_B)
        b, c = (ak.firsts(jets[jets.quarks & quark > 0]) for quark in (top_b, up))
        mass = (jets[(jets.b_hadron_pt > 20) & (jets.quarks & taken == 0)] + b + c).mass
        return events[ak.fill_none(ak.any((mass > 130) & (mass < 175), axis=1), False)]

    def top_bc(events: ak.Array) -> ak.Array:
        events = in_window(events)
        return events[events.w_candidate.category == "top_bc"]

    names = ("Events", "Sample", "Simulated", "Effective", "CPU-seconds", "Effective per second")
    table = Table(*names, "Over plain", box=box.MARKDOWN)
    for label, chosen, compared in (
        ("Preselected tt+b", extra_b, ("plain", "resolved")),
        ("Of those, like the signal", like_signal, ("plain", "resolved")),
        ("top_bc in the window", top_bc, ("plain", "sliced", "boosted")),
    ):
        rates = {}
        for name in compared:
            found = chosen(samples[name])
            effective = np.divide(*total(found)) ** 2
            rates[name] = effective / seconds[name]
            counts = (f"{number:.0f}" for number in (len(found), effective, seconds[name]))
            gain = rates[name] / rates["plain"]
            table.add_row(label, name, *counts, f"{rates[name]:.3g}", f"{gain:.1f}")
    return table


@click.command(help=__doc__)
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--size", default=1.0, help="A factor on every sample. 1 is about a core-hour.")
@click.option("--workers", default=1)
def main(work: Path, size: float, workers: int) -> None:
    samples, seconds = {}, {}
    for name in SAMPLES:
        samples[name], seconds[name] = make(work, name, size, workers)
    Console(width=140).print(speed(samples, seconds), agreement(samples))


if __name__ == "__main__":
    main()
