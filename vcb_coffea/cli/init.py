from pathlib import Path

import click


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), metavar="DIR")
@click.option("--ntuples", is_flag=True, help="For the paper's public ntuples, not Delphes files.")
@click.option("--demo", is_flag=True, help="With a copy of the demo's samples, so it runs at once.")
def command(folder: Path, ntuples: bool, demo: bool) -> None:
    """Start an analysis to edit.

    Writes a commented analysis file, and copies of the processors and fit configurations.

    \b
    Examples:
      vcb init my-analysis
      vcb init paper --ntuples
      vcb init playground --demo
    """
    from vcb_coffea.pipeline.scaffold import create_analysis

    if ntuples and demo:
        raise click.UsageError("give --ntuples or --demo, not both")
    analysis = create_analysis(folder, "ntuples" if ntuples else "demo" if demo else "delphes")
    if demo:
        click.echo(f"Wrote {analysis}. Run it with `vcb run`.")
        return
    click.echo(f"Wrote {analysis}. Point its samples at your files, then try `vcb check` on it.")
    if ntuples:
        click.echo("It needs from you the cross section of each filtered sample, W+jets at least.")
