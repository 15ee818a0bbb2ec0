from typing import Any

import click

from vcb_coffea.cli._options import cluster_options
from vcb_coffea.cli.run import run_and_show, show
from vcb_coffea.resources import bundled


@click.command()
@click.option("-o", "--output", help="Output folder.  [default: vcb-demo, or vcb-reference]")
@click.option(
    "--reference",
    is_flag=True,
    help="Fit the stored histograms of the reference production. This starts no workers.",
)
@cluster_options
def command(output: str | None, reference: bool, **options: Any) -> None:
    """Run the whole analysis on the bundled samples, offline.

    Those are a part of the reference production, so simulation statistics limit their precision.

    \b
    Examples:
      vcb demo
      vcb fit vcb-demo/analysis.resolved.yml -o vcb-demo
      vcb demo --reference
    """
    if not reference:
        run_and_show(str(bundled("demo") / "analysis.yml"), output or "vcb-demo", options)
        return
    if options["scheduler"]:
        raise click.UsageError("--reference only fits, which needs no --scheduler")
    from vcb_coffea.pipeline.run import fit_reference

    output = output or "vcb-reference"
    show(fit_reference(output), output)
