"""Options that name networks."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

TAGGER_FORMS = "published, compact, a model folder or an ONNX file in the published layout."


def served_model_options(command: Command) -> Command:
    """The arguments of `gather_models`."""
    command = click.option(
        "--model",
        "folders",
        metavar="FOLDER",
        multiple=True,
        help="Also serve each model in or under this folder, such as event classifiers.",
    )(command)
    for name, radius in (("--sophon-ak4", "small-R"), ("--sophon", "large-R")):
        command = click.option(
            name,
            metavar="M",
            default="published",
            show_default=True,
            help=f"The {radius} tagger: {TAGGER_FORMS}",
        )(command)
    return command


def instances_option(default: str) -> Callable[[Command], Command]:
    return click.option(
        "--instances",
        type=click.IntRange(1, 256),
        metavar="N",
        help=f"Copies of each tagger on each device.  [default: {default}]",
    )
