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

    from vcb_coffea.pipeline.execution.context import open_context
    from vcb_coffea.pipeline.stages.fit import RESULTS, refuse_analysis_folder
    from vcb_coffea.pipeline.stages.histograms import FIT_STAGE
    from vcb_coffea.wcb.paper.result_tables import beside_paper
    from vcb_coffea.wcb.paper.table_c1 import run_paper

    with open_context(output, None) as context, tempfile.TemporaryDirectory() as scratch:
        refuse_analysis_folder(context)
        results = run_paper(Path(scratch))
        context.publish_folder(FIT_STAGE, "paper", Path(scratch), last=RESULTS)
    Console().print(results, beside_paper(results))
    click.echo(f"Report: {output.rstrip('/')}/report.html")
