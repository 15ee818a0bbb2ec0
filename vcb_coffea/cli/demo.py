from typing import Any

import click

from vcb_coffea.cli._options import cluster_options
from vcb_coffea.cli.run import run_and_show
from vcb_coffea.resources import bundled


@click.command()
@click.option("-o", "--output", default="vcb-demo", show_default=True, help="Output folder.")
@cluster_options
def command(output: str, **options: Any) -> None:
    """Run the whole analysis on the bundled samples, offline.

    It uses the compact taggers and small samples, so its precision is not the paper's.

    \b
    Examples:
      vcb demo
      vcb fit vcb-demo/analysis.resolved.yml -o vcb-demo
    """
    run_and_show(str(bundled("demo") / "analysis.yml"), output, options)
