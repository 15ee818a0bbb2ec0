import click


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="FILE...")
@click.option("--analysis", metavar="FILE", help="Read with this analysis's cuts and branch names.")
def command(inputs: tuple[str, ...], analysis: str | None) -> None:
    """Say what a file holds, and whether it suits the taggers.

    \b
    Examples:
      vcb inspect events.root
      vcb inspect out/tagged/*/*.parquet
    """
    from vcb_coffea.config.analysis import Analysis
    from vcb_coffea.pipeline.inspect import describe_file

    settings = Analysis.load(analysis) if analysis else None
    for location in inputs:
        click.echo(location)
        for topic, text in describe_file(location, settings).items():
            click.echo(f"  {topic + ':':<22}{text}")
