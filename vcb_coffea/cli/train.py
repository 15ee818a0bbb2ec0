"""`vcb train`"""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import click

from vcb_coffea.errors import ConfigError

_MODEL_FILES = ("card.yml", "model.onnx", "model.pt", "training.json", "tagging_power.json")


@contextmanager
def _keeping_earlier_model(output: str) -> Iterator[None]:
    """A trained network may have made a published number, so none is ever lost."""
    from vcb_coffea import files
    from vcb_coffea.pipeline.cache.folder import OutputFolder

    folder = OutputFolder(output)
    names = {name: name for name in _MODEL_FILES if files.exists(folder / name)}
    place = folder.keep_copy(names, "earlier/")
    try:
        yield
    finally:
        if any(
            files.checksum(folder / n) != files.checksum(folder / f"{place}/{n}") for n in names
        ):
            click.echo(f"The model that was there is now in {folder / place}")
        elif names:
            folder.remove(place if len(folder.names("earlier")) > 1 else "earlier")


@click.command()
@click.argument("recipe")
@click.argument("inputs", metavar="[FILES]...", nargs=-1)
@click.option("-o", "--output", required=True, help="The model folder, or an analysis's output.")
@click.option(
    "--import",
    "weights",
    metavar="FILE.pt",
    help="Export this weaver state dict with the recipe's architecture, instead of training.",
)
@click.option(
    "--head-layout",
    type=click.Choice(["grouped", "interleaved"], case_sensitive=False),
    help="With --import and no ONNX file beside FILE.pt: interleaved if Sophon's branch of weaver "
    "wrote it, grouped if weaver-core 0.5 did.",
)
@click.option("--start-from", metavar="MODEL", help="Start from a model folder's or .pt's weights.")
@click.option("--cache", metavar="DIR", help="Keep decoded jets here.  [default: OUTPUT/work/jets]")
@click.option(
    "--workers", type=click.IntRange(1, 256), help="Processes that decode files.  [default: 1]"
)
def command(
    recipe: str,
    inputs: tuple[str, ...],
    output: str,
    weights: str | None,
    head_layout: Literal["grouped", "interleaved"] | None,
    start_from: str | None,
    cache: str | None,
    workers: int | None,
) -> None:
    """Train a jet tagger, or an analysis's event classifiers.

    RECIPE is a YAML recipe, an analysis file, or a bundled recipe: sophon, sophon_ak4,
    compact_sophon, compact_sophon_ak4, upart, glopart or deepset. After an interruption, the same
    command goes on from the last finished epoch.

    \b
    Examples:
      vcb train compact_sophon_ak4 samples/*/*.root -o my-tagger
      vcb train sophon JetClassII/*.parquet -o sophon --workers 8
      vcb train sophon_ak4 --import model.pt -o imported
      vcb train analysis.yml -o out
      vcb train b_flavour samples/b_mesons/*/*.root -o b-flavour
    """
    if head_layout and not weights:
        raise click.UsageError("--head-layout goes with --import")
    from vcb_coffea.training.recipe import is_analysis, load_recipe

    training_options = bool(inputs or start_from or cache or workers)
    if is_analysis(recipe):
        if training_options or weights:
            raise click.UsageError("an analysis file names its own samples; give only -o with it")
        from vcb_coffea.pipeline.run import prepare_analysis

        prepared = prepare_analysis(recipe, output)
        for name, reason in prepared.absent.items():
            click.echo(f"No {name} classifier: {reason}.")
        for name in prepared.setup.classifiers:
            named = prepared.processor(name).settings.classifier.model
            click.echo(f"The {name} classifier is in {named or f'{output}/classifiers/{name}'}")
        return

    if not all(importlib.util.find_spec(name) for name in ("torch", "weaver")):
        raise ConfigError("training needs torch and weaver-core: pip install 'vcb-coffea[train]'")
    from rich.console import Console

    from vcb_coffea.b_flavour import is_flavour_recipe

    if is_flavour_recipe(recipe):
        if not inputs or weights or start_from or cache or workers:
            raise click.UsageError("b_flavour takes FILES from `vcb simulate b_mesons`, and -o")
        from vcb_coffea.b_flavour.study import FlavourRecipe, train_flavour_tagger

        console = Console()
        with _keeping_earlier_model(output), console.status("Training"):
            study = train_flavour_tagger(FlavourRecipe.named(recipe), inputs, output)
        console.print(study.table())
        return

    chosen = load_recipe(recipe)
    if weights and training_options:
        raise click.UsageError("--import trains nothing; to train from weights, use --start-from")
    if not (weights or inputs):
        raise click.UsageError("give FILES to train on, or --import")
    from vcb_coffea.training.tagger import import_tagger, train_tagger

    with _keeping_earlier_model(output):
        if weights:
            model = import_tagger(chosen, weights, output, head_layout=head_layout)
        else:
            model = train_tagger(
                chosen,
                inputs,
                output,
                start_from=start_from,
                cache=cache,
                workers=workers or 1,
                console=Console(stderr=True),
            )
    click.echo(f"Wrote the model {model.card.name} to {output}")
