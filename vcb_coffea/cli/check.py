from typing import Any

import click

from vcb_coffea.cli._options import cluster_options, run_options


@click.command()
@click.argument("analysis")
@cluster_options
def command(analysis: str, **options: Any) -> None:
    """Check an analysis file and its inputs without running it.

    Runs the tagging and the processors on the first events of every file, reads the fit files, and
    lists what is wrong.

    \b
    Example:
      vcb check analysis.yml
    """
    from rich.console import Console
    from rich.table import Table

    from vcb_coffea.config.analysis import Analysis
    from vcb_coffea.pipeline.check import check_analysis

    checked = check_analysis(Analysis.load(analysis), run_options(options))
    table = Table("Dataset", "Role", "Files", "Events", "σ (pb)", "Worth (1/fb)", box=None)
    for name, dataset in checked.datasets.items():
        formats = ", ".join(f"{count} {kind}" for kind, count in dataset.formats.items())
        sigma = dataset.cross_section
        figures = (f"{sigma:.4g}", f"{dataset.events / sigma / 1000:.3g}") if sigma else ("", "")
        table.add_row(name, dataset.role, formats, f"{dataset.events:,}", *figures)
    Console(markup=False, emoji=False).print(table)
    if checked.problems:
        raise click.ClickException("\n".join(checked.problems))
    click.echo("No problems found.")
