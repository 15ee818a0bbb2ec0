from typing import Any

import click

from vcb_coffea.cli._options import run_options, tagging_options, unblind_option


def show(results: object, output: str) -> None:
    from rich.console import Console

    Console().print(results)
    click.echo(f"Report: {output.rstrip('/')}/report.html")


def run_and_show(analysis: str, output: str, options: dict[str, Any]) -> None:
    from vcb_coffea.pipeline.run import run_analysis

    show(run_analysis(analysis, output, run_options(options)), output)


@click.command()
@click.argument("analysis")
@click.option("-o", "--output", required=True, metavar="OUT", help="Output folder or URL.")
@tagging_options
@unblind_option
@click.option(
    "--triton-classifiers",
    is_flag=True,
    help="Run transformer classifiers on the server too. It must have been given them.",
)
def command(analysis: str, output: str, **options: Any) -> None:
    """Run every stage of an analysis that is not up to date.

    Tags events, trains the event classifiers if there are none, fills histograms, fits and
    writes OUT/report.html. The same command resumes a run that was stopped.

    \b
    Examples:
      vcb run analysis.yml -o out
      vcb run analysis.yml -o trial --max-files 2
      vcb run analysis.yml -o out --scheduler tcp://head:8786 --triton gpu:8001
    """
    run_and_show(analysis, output, options)
