import click


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="FILE...")
def command(inputs: tuple[str, ...]) -> None:
    """Say what a file holds, and whether it suits the taggers.

    \b
    Examples:
      vcb inspect events.root
      vcb inspect out/tagged/*/*.parquet
    """
    from vcb_coffea.pipeline.contents import describe_file

    for location in inputs:
        click.echo(location)
        for topic, text in describe_file(location).items():
            click.echo(f"  {topic + ':':<22}{text}")
