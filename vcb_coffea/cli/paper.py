import click


@click.command()
@click.option("-o", "--out", required=True, help="Folder or URL to write to.")
def command(out: str) -> None:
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

    from vcb_coffea import files
    from vcb_coffea.report.result_tables import beside_paper
    from vcb_coffea.statistics.paper import run_paper

    with tempfile.TemporaryDirectory() as scratch:
        results = run_paper(Path(scratch))
        written = [path for path in Path(scratch).rglob("*") if path.is_file()]
        for path in sorted(written, key=lambda path: path.name == "results.json"):
            name = path.relative_to(scratch).as_posix()
            files.write_bytes(files.absolute(name, out), path.read_bytes())
    Console().print(results, beside_paper(results))
    click.echo(f"Report: {files.absolute('report.html', out)}")
