"""The cutflow before tagging of a simulated sample, with its slices weighted and errors.

python benchmarks/ttbar_cutflow.py samples/ttbar
"""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.events.building.select import select
from vcb_coffea.events.building.truth import find_truth
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.simulation.snippet import manifests_of
from vcb_coffea.sources import delphes

EVENTS_PER_PB = 140_000


def columns(leaves: delphes.Leaves) -> tuple[np.ndarray, ...]:
    """Each event's weight, the category of its W candidate, and the steps that it passes."""
    selection, raw = Selection(), delphes.read_events(leaves)
    cuts = selection.w_candidate
    raw = replace(raw, large_jets=find_truth(raw, cuts.truth_match_dr).large_jets)
    found = select(raw, selection, Margins.at(selection))
    leading = found.large_jets.first_of_each_event()
    category, msd = np.full(len(raw), -1), np.zeros(len(raw))
    category[leading.event], msd[leading.event] = leading.more["category"], leading.more["msd"]
    window = (msd > cuts.min_msd) & (msd < cuts.max_msd)
    jets = np.bincount(found.jets.event, minlength=len(raw))
    resolved = (found.n_leptons == 1) & (jets >= selection.resolved_min_jets)
    return raw.weight, category, found.n_leptons > 0, category >= 0, window, resolved


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    records, parts = manifests_of(folder), []
    if not records or any(record.slice.enrich for record in records):
        raise click.UsageError(f"{folder} must be a sample from vcb simulate, without --enrich")
    for record in records:
        scale = EVENTS_PER_PB * record.cross_section / sum(job.weight for job in record.jobs)
        for job in record.jobs:
            path = folder / record.slice.name / job.file
            for leaves in delphes.open_blocks(str(path), 0, job.events):
                weight, *rest = columns(leaves)
                parts.append((scale * weight, *rest))
    weight, category, trigger, candidate, window, resolved = map(
        np.concatenate, zip(*parts, strict=True)
    )

    def share(name: str, passed: np.ndarray, among: np.ndarray) -> None:
        total = weight[among].sum()
        value = weight[passed & among].sum() / total
        error = np.linalg.norm((weight * (passed - value))[among]) / total
        click.echo(f"{name}: {100 * value:.1f} ± {100 * error:.1f}%")

    triggered = weight[trigger]
    click.echo(f"{len(weight)} events")
    click.echo(f"Triggered at 140/fb: {triggered.sum():.3g} ± {np.linalg.norm(triggered):.1g}")
    share("With a W candidate", candidate, trigger)
    share("In the mass window", window, trigger)
    for name in ("top_bc", "top_bq", "w_qq", "non"):
        share(f"  {name}", category == CATEGORIES.index(name), window)
    share("One lepton and four jets", resolved, trigger)


if __name__ == "__main__":
    main()
