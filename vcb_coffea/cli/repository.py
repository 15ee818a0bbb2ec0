"""`vcb repository`."""

import click

from vcb_coffea.cli.serve import MODEL_HELP


@click.command()
@click.option("-o", "--output", "out", metavar="OUT", required=True, help="A folder or URL.")
@click.option("--sophon", metavar="M", default="published", show_default=True, help=MODEL_HELP)
@click.option("--sophon-ak4", metavar="M", default="published", show_default=True, help=MODEL_HELP)
@click.option(
    "--model",
    "folders",
    metavar="FOLDER",
    multiple=True,
    help="Also add each model in or under this folder, such as event classifiers.",
)
@click.option(
    "--device",
    type=click.Choice(["gpu", "cpu"], case_sensitive=False),
    default="gpu",
    show_default=True,
    help="Where the server will run the models.",
)
@click.option(
    "--instances",
    type=click.IntRange(1, 256),
    default=2,
    show_default=True,
    metavar="N",
    help="Copies of each tagger on each device.",
)
def command(
    out: str, sophon: str, sophon_ak4: str, folders: tuple[str, ...], device: str, instances: int
) -> None:
    """Write a model repository for a facility's Triton server.

    It uses the ONNX Runtime backend of NVIDIA's container.

    \b
    Examples:
      vcb repository -o triton-models
      vcb repository -o triton-models --sophon compact --sophon-ak4 compact
    """
    from vcb_coffea.serving.repository import Deployment, gather_models, write_repository

    models = gather_models(sophon, sophon_ak4, folders)
    write_repository(out, models, Deployment("onnxruntime", device == "gpu", instances))
    click.echo(f"Wrote {', '.join(model.card.name for model in models)} to {out}")
