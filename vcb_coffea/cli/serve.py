"""`vcb serve`."""

import os
import signal
import sys

import click

from vcb_coffea.cli._models import instances_option, served_model_options


@click.command()
@click.option(
    "--port", type=click.IntRange(1, 65535), default=8001, show_default=True, help="gRPC port."
)
@served_model_options
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Anyone who can reach it can use the server.",
)
@click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "gpu"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="auto takes every GPU, if there is one.",
)
@instances_option(default="2 on a GPU; else one a core, up to 8")
def command(
    port: int,
    sophon: str,
    sophon_ak4: str,
    folders: tuple[str, ...],
    host: str,
    device: str,
    instances: int | None,
) -> None:
    """Start NVIDIA's Triton server with the taggers.

    The first use downloads the server into an environment of its own.

    \b
    Examples:
      vcb serve --port 8001 --sophon compact --sophon-ak4 compact
      vcb run analysis.yml -o out --triton 127.0.0.1:8001
    """
    from vcb_coffea.serving.environment import require_supported_system
    from vcb_coffea.serving.gpu import has_gpu
    from vcb_coffea.serving.protocol import served_name
    from vcb_coffea.serving.repository import gather_models
    from vcb_coffea.serving.serve import serving

    require_supported_system()
    models = gather_models(sophon, sophon_ak4, folders)
    gpu = has_gpu() if device == "auto" else device == "gpu"
    instances = instances or (2 if gpu else min(len(os.sched_getaffinity(0)), 8))
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(0))
    with serving(
        models, port, host=host.strip(), gpu=gpu, instances=instances, announce=click.echo
    ) as server:
        names = ", ".join(map(served_name, models))
        click.echo(f"Serving {names} on {'every GPU' if gpu else 'the CPU'}. Log: {server.log}")
        click.echo(f"READY: use --triton {server.url}. Stop with Ctrl-C.")
        raise server.failure(f"ended with status {server.wait()}")
