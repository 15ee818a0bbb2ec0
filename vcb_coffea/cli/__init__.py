"""The `vcb` command. Each verb is a module here with a click `command`."""

import importlib
import pkgutil
from typing import Any

import click

from vcb_coffea.cli._repeats import refuse_conflicting_repeats
from vcb_coffea.errors import VcbError


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(__path__)
        return sorted(module.name for module in modules if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            refuse_conflicting_repeats(click.Context(command, ctx, name), arguments)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            if ctx.params["debug"]:
                raise
            if isinstance(error, VcbError):
                raise click.ClickException(str(error)) from error
            summary = str(error).strip().partition("\n")[0]
            raise click.ClickException(
                f"{type(error).__name__}: {summary}\nFor the traceback, run: vcb --debug ..."
            ) from error


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
@click.version_option(package_name="vcb-coffea")
def main(debug: bool) -> None:
    """Measure |Vcb| from W → bc decays at the LHC.

    \b
    Examples:
      vcb demo -o demo
      vcb init my-analysis
      vcb run my-analysis/analysis.yml -o out
    """
