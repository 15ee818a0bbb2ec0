import click


@click.command()
@click.option("-o", "--output", required=True, metavar="OUT", help="Output folder or URL.")
def command(output: str) -> None:
    """Fit the yields that the paper publishes.

    They go through the same workspaces and fits as an analysis's own histograms, which checks
    the statistics against Table 1 of arXiv:2503.00118.

    \b
    Example:
      vcb paper -o paper
    """
    import tempfile
    from pathlib import Path

    from rich.console import Console

    from vcb_coffea.pipeline.folder import OutputFolder
    from vcb_coffea.report.result_tables import beside_paper
    from vcb_coffea.statistics.paper import run_paper

    folder = OutputFolder(output)
    with folder.locked(), tempfile.TemporaryDirectory() as scratch:
        results = run_paper(Path(scratch))
        folder.publish("fits", "paper", Path(scratch), last="results.json")
    Console().print(results, beside_paper(results))
    click.echo(f"Report: {output.rstrip('/')}/report.html")
