"""Options that the commands which use a cluster share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from vcb_coffea.pipeline.options import RunOptions

Command = TypeVar("Command", bound=Callable[..., Any])

_CLUSTER = (
    click.option(
        "--workers",
        type=click.IntRange(min=0),
        metavar="N",
        help="Local Dask workers; 0 works in this process.  [default: one a core, up to 8]",
    ),
    click.option("--scheduler", metavar="URL", help="Use this running Dask scheduler instead."),
)
_TAGGING = (
    click.option("--triton", metavar="HOST:PORT", help="Run the taggers on this Triton server."),
    click.option("--triton-tls", is_flag=True, help="Connect to it with TLS."),
    click.option(
        "--triton-ca",
        metavar="PEM",
        help="With TLS: a file, on each worker, of trusted authorities.",
    ),
    click.option(
        "--triton-token",
        metavar="VARIABLE",
        help="With TLS: the environment variable, on each worker, that holds a bearer token.",
    ),
    click.option(
        "--triton-retry",
        type=float,
        metavar="SECONDS",
        help="How long the server may be away before the run stops.  [default: 30]",
    ),
    click.option(
        "--max-files",
        type=click.IntRange(min=1),
        metavar="N",
        help="A quick trial on the first N files of each slice, normalised to the whole.",
    ),
    click.option(
        "--skip-bad-files",
        is_flag=True,
        help="Leave out missing, truncated or tree-less files, and normalise without them.",
    ),
    click.option(
        "--chunk-size", type=click.IntRange(min=1), metavar="N", help="Entries in one tagging task."
    ),
)

unblind_option = click.option(
    "--unblind", is_flag=True, help="Show the data in signal-enriched bins, and fit |Vcb| to them."
)


def _with(options: tuple[Callable[[Any], Any], ...], command: Command) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def cluster_options(command: Command) -> Command:
    return _with(_CLUSTER, command)


def tagging_options(command: Command) -> Command:
    return _with(_CLUSTER + _TAGGING, command)


def run_options(given: dict[str, Any]) -> "RunOptions":
    from vcb_coffea.pipeline.options import RunOptions
    from vcb_coffea.serving.settings import TritonSettings

    fields = {
        "triton": "url",
        "triton_tls": "tls",
        "triton_ca": "root_certificates",
        "triton_token": "token_variable",
        "triton_retry": "retry_seconds",
    }
    server = {
        field: given[name]
        for name, field in fields.items()
        if given.get(name) is not None and given[name] is not False
    }
    if server and "url" not in server:
        raise click.UsageError("the --triton-... options need --triton HOST:PORT")
    triton = TritonSettings.parse(server, "--triton") if server else None
    return RunOptions(triton=triton, **{k: v for k, v in given.items() if k not in fields})
