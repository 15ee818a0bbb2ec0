from typing import Any

import click

from vcb_coffea.cli._options import run_options, tagging_options

_MODEL = "published (default), compact, a model folder, or an ONNX file in the published layout."


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="FILE...")
@click.option("-o", "--output", required=True, metavar="OUT", help="Output folder or URL.")
@click.option("--sophon", metavar="M", help=f"Large-R tagger: {_MODEL}")
@click.option("--sophon-ak4", metavar="M", help="Small-R tagger, in the same forms.")
@click.option("--analysis", metavar="FILE", help="Take the cuts and models from an analysis file.")
@tagging_options
def command(
    inputs: tuple[str, ...],
    output: str,
    sophon: str | None,
    sophon_ak4: str | None,
    analysis: str | None,
    **options: Any,
) -> None:
    """Select and tag events, and keep them as Parquet.

    FILE is a path, URL or quoted glob of Delphes files, the paper's ntuples or NanoAOD.

    \b
    Examples:
      vcb tag ttbar/*.root -o out
      vcb tag 'root://host//store/tt/*.root' -o out --sophon compact --sophon-ak4 compact
    """
    from vcb_coffea.config.analysis import Analysis
    from vcb_coffea.pipeline.stages.tag import tag_files

    tagged = tag_files(
        inputs,
        output,
        analysis=Analysis.load(analysis) if analysis else None,
        sophon=sophon,
        sophon_ak4=sophon_ak4,
        options=run_options(options),
    )
    for url, reason in tagged.skipped.items():
        click.echo(f"Skipped {url}: {reason}", err=True)
    headers = [part.header for parts in tagged.files.values() for part in parts]
    if (sophon or sophon_ak4 or options["triton"]) and all(h.stored_scores for h in headers):
        click.echo("No tagger was run: these files hold their own scores.", err=True)
    read, kept = sum(h.totals.n_events for h in headers), sum(h.rows for h in headers)
    click.echo(
        f"Kept {kept:,} of {read:,} events in {output.rstrip('/')}/tagged "
        f"({read - tagged.new_events:,} had been tagged before)."
    )
