"""`vcb repository`."""

import click

from vcb_coffea.cli._models import instances_option, served_model_options


@click.command()
@click.option("-o", "--output", "out", metavar="OUT", required=True, help="A folder or URL.")
@served_model_options
@click.option(
    "--device",
    type=click.Choice(["gpu", "cpu"], case_sensitive=False),
    default="gpu",
    show_default=True,
    help="Where the server will run the models.",
)
@instances_option(default="2 on a GPU; else 8")
def command(
    out: str,
    sophon: str,
    sophon_ak4: str,
    folders: tuple[str, ...],
    device: str,
    instances: int | None,
) -> None:
    """Write a model repository for a facility's Triton server.

    It uses the ONNX Runtime backend of NVIDIA's container.

    \b
    Examples:
      vcb repository -o triton-models
      vcb repository -o triton-models --sophon compact --sophon-ak4 compact
    """
    from vcb_coffea.serving.gpu import OLDEST_CONTAINER
    from vcb_coffea.serving.protocol import served_name
    from vcb_coffea.serving.repository import Deployment, gather_models, write_repository

    models = gather_models(sophon, sophon_ak4, folders)
    gpu = device == "gpu"
    write_repository(out, models, Deployment("onnxruntime", gpu, instances or (2 if gpu else 8)))
    click.echo(f"Wrote {', '.join(map(served_name, models))} to {out}")
    if gpu:
        click.echo(f"Serve it with release {OLDEST_CONTAINER} or later of NVIDIA's container.")
