"""Compact versions of the small-R designs, trained alike on the same events and compared.

python -m benchmarks.designs train TRAINING_FILES... -o designs
python -m benchmarks.designs compare TTBAR_FILES... --regression FILE -o designs
python -m benchmarks.designs precision ANALYSIS.yml -o designs
"""

import json
import time
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from vcb_coffea.config.analysis import Analysis
from vcb_coffea.evaluation.metrics import Measured
from vcb_coffea.evaluation.run import evaluate
from vcb_coffea.evaluation.small_r import B_EFFICIENCY
from vcb_coffea.pipeline.options import RunOptions
from vcb_coffea.pipeline.run import fill_analysis
from vcb_coffea.statistics.study import run_fits
from vcb_coffea.tagging.cards import load_model
from vcb_coffea.tagging.inference import predict
from vcb_coffea.tagging.inputs import Particles
from vcb_coffea.training.readers import read_jets
from vcb_coffea.training.recipe import parse_recipe

_TRANSFORMER = {
    "kind": "transformer",
    "embed_dims": [64, 32],
    "pair_embed_dims": [8],
    "num_heads": 2,
    "num_layers": 2,
    "num_cls_layers": 1,
    "fc_dims": [64],
    "dropout": 0,
    "track_significance": True,
}
_UPART = {"architecture": _TRANSFORMER | {"blocks": "upart"}, "regression_weight": 0.2}
DESIGNS: dict[str, dict[str, Any]] = {
    "deepset": {"based_on": "deepset"},
    "part": {"architecture": _TRANSFORMER},
    "upart": _UPART,
    "upart_adversarial": _UPART | {"adversary": {"epsilon": 1.0, "weight": 1.0}},
    "vertex": {},
}
SMEARING = 1.0
_TIMED_ROUNDS = 3


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("inputs", nargs=-1, required=True)
@click.option("-o", "--output", type=Path, required=True)
@click.option("--epochs", default=3, show_default=True, help="Of 100,000 jets each.")
def train(inputs: tuple[str, ...], output: Path, epochs: int) -> None:
    """Every design gets the same jets, classes, optimiser and number of steps."""
    import torch

    from vcb_coffea.training.tagger import train_tagger

    torch.set_num_threads(1)
    optimisation = {"epochs": epochs, "examples_per_epoch": 100_000, "batch_size": 256}
    common = {"based_on": "compact_sophon_ak4", "max_particles": 24, "optimisation": optimisation}
    for name, changes in DESIGNS.items():
        named = {"name": f"design_{name}", "description": f"A compact {name} small-R tagger."}
        recipe = parse_recipe(common | named | changes)
        train_tagger(recipe, inputs, output / name, cache=output / "jets", console=Console())


def _shown(found: Measured, digits: int) -> str:
    if found.value is None or found.low is None or found.high is None:
        return f"> {found.low:.{digits}f}"
    return f"{found.value:.{digits}f} ± {(found.high - found.low) / 2:.{digits}f}"


def _jets_per_second(folder: Path, jets: Particles) -> float:
    model = load_model(folder)
    seconds = []
    for _ in range(_TIMED_ROUNDS + 1):  # the first round loads the model
        started = time.process_time()
        predict(model, jets)
        seconds.append(time.process_time() - started)
    return len(jets) / min(seconds)


@main.command()
@click.argument("inputs", nargs=-1, required=True)
@click.option("-o", "--output", type=Path, required=True, help="The folder that `train` wrote.")
@click.option("--regression", required=True, help="Held-out top jets, which have GenJet.")
def compare(inputs: tuple[str, ...], output: Path, regression: str) -> None:
    """Print a Markdown table. Speed is that of one thread on the first file's selected jets."""
    jets, particles = next(read_jets(inputs[0], "flavour"))
    timed = particles.take((jets.pt > 25) & (abs(jets.eta) < 2.5))
    header = ["Design", "Parameters", "Training, CPU s", "Light rejection", "c rejection"]
    header += ["Light, smeared", "c, smeared", "b-jet resolution gain, %", "Jets/s"]
    click.echo(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for name in DESIGNS:
        folder = output / name
        training = json.loads((folder / "training.json").read_text())
        seconds = sum(epoch["cpu_seconds"] for epoch in training["history"])
        cells = [name, f"{training['parameters']:,}", f"{seconds:.0f}"]
        nominal, smeared = (
            evaluate(inputs, sophon_ak4=folder, smearing=width)[0] for width in (0, SMEARING)
        )
        for found in (nominal, smeared):
            for row in found.rows(
                "rejection", discriminant="b_vs_all", signal_efficiency=B_EFFICIENCY
            ):
                rejection = Measured(row["rejection"], row["low"], row["high"])
                cells.append(_shown(rejection, 0 if row["background"] == "light" else 1))
        (with_truth,) = evaluate([regression], sophon_ak4=folder)
        gains = with_truth.rows("regression", flavour="b", quantity="gain in resolution")
        percent = [Measured(*(100 * row[key] for key in Measured._fields)) for row in gains]
        cells.append(_shown(percent[0], 1) if percent else "")
        cells.append(f"{round(_jets_per_second(folder, timed), -2):,.0f}")
        click.echo(f"| {' | '.join(cells)} |")


@main.command()
@click.argument("analysis")
@click.option("-o", "--output", type=Path, required=True, help="The folder that `train` wrote.")
@click.option("--score", default=0.9, show_default=True, help="The classifier's threshold.")
@click.option("--max-files", type=int, help="Use only this many files of each slice.")
def precision(analysis: str, output: Path, score: float, max_files: int | None) -> None:
    """Print the resolved channel's precision at 3000/fb with each design as the small-R tagger."""
    fit = {
        "luminosities": [3000],
        "thresholds": {"resolved_score": score},
        "measurement": {"enabled": False},
        "toys": {"count": 0},
    }
    resolved = Analysis.load(analysis).changed(processors={"boosted": None}, fit=fit)
    options = RunOptions(workers=0, max_files=max_files, progress=False)
    click.echo("| Design | Tagging | Statistical | With flavour tagging | Effective background |")
    click.echo(f"|{' --- |' * 5}")
    for name in DESIGNS:
        changed = resolved.changed(models={"sophon_ak4": str((output / name).resolve())})
        folder = output / "analyses" / name
        results = run_fits(fill_analysis(changed, folder, options), changed.fit, folder)
        found = results.precision["resolved"]["3000"]
        parts = found.stat, found.without_mc_stat
        cells = [found.status if part is None else f"{part:.3f}" for part in parts]
        gains = [gain for gain in results.weighting_gains if gain.process == "background"]
        cells.append(f"{gains[0].weighted_with_maps:.0f}" if gains else "")
        click.echo(f"| {name} | {results.tagging['resolved'].method} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
