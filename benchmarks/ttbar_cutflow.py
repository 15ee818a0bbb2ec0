"""The cutflow before tagging of a simulated sample, with its slices weighted and errors.

python benchmarks/ttbar_cutflow.py samples/ttbar
"""

from pathlib import Path

import click
import numpy as np
from vcb_coffea.sources.delphes.select import select
from vcb_coffea.sources.delphes.truth import find_truth

from vcb_coffea.config.selection import Selection
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.simulation.snippet import manifests_of
from vcb_coffea.sources import delphes

EVENTS_PER_PB = 140_000


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    selection, parts = Selection(), []
    for record in manifests_of(folder):
        for job in record.jobs:
            path = folder / record.slice.name / job.file
            for leaves in delphes.open_blocks(str(path), 0, job.events):
                found = select(leaves, selection)
                truth = find_truth(leaves, found.w_candidates, selection.w_candidate.truth_match_dr)
                weight = np.full(len(leaves), EVENTS_PER_PB * record.cross_section / record.events)
                masks = (found.has_w_candidate, found.in_window, found.one_lepton_four_jets)
                parts.append((weight, truth.category, found.trigger, *masks))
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
