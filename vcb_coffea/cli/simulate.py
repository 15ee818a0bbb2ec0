"""`vcb simulate`"""

import os
import shlex
import sys
from pathlib import Path
from typing import Any

import click

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("process", required=False)
@click.option("-o", "--output", type=_FOLDER, default="samples", show_default=True)
@click.option("-n", "--events", type=float, help="Events in each slice; raise it to add more.")
@click.option("--name", help="The sample's name and folder.  [default: the process]")
@click.option("--pt", metavar="EDGES", help="Slices in the hard process's pT, as 0,200,inf.")
@click.option("--w-decay", metavar="LIST", help="Slices in W flavour: all, or cq,uq.")
@click.option(
    "--enrich",
    type=click.Choice(["resolved", "boosted"], case_sensitive=False),
    help="Spend the CPU on the events that this channel's fit needs, and weight them.",
)
@click.option("--energy", type=float, metavar="TEV", help="13, 13.6 or 14.  [default: 13]")
@click.option("--lepton-pt", default=0.0, help="Keep only events with an e or μ above this pT.")
@click.option("--mass", metavar="GEV", help="The H± mass, or LOW,HIGH of resonances (15,500).")
@click.option("--mass-over-pt", type=float, help="Limit a resonance's mass; 0.35 suits one jet.")
@click.option("--decays", metavar="MIX", help="sophon (default), sophon_ak4, or as bc=2,bb=1.")
@click.option("--lhe", type=_FILE, help="A Les Houches file, plain or .gz, for the process lhe.")
@click.option("--pythia", type=_FILE, help="More Pythia settings, such as jet matching.")
@click.option("--card", type=_FILE, help="A Delphes card in place of ours.")
@click.option("--pile-up", default=0.0, help="Mean pile-up, also with --card.  [default: 0]")
@click.option("--full", is_flag=True, help="Write every generated particle and every leaf.")
@click.option("--seed", default=0, show_default=True, help="Another gives independent events.")
@click.option("--events-per-job", type=click.IntRange(1, 100_000), default=2000, show_default=True)
@click.option("--workers", type=click.IntRange(1, 1024), help="[default: one a core]")
@click.option("--environment", type=_FOLDER, help="Pythia and Delphes; or VCB_SIMULATION_ENV.")
@click.option("--setup", is_flag=True, help="Install Pythia and Delphes from conda-forge (2.5 GB).")
def command(
    process: str | None,
    output: Path,
    events: float | None,
    events_per_job: int,
    workers: int | None,
    environment: Path | None,
    setup: bool,
    **settings: Any,
) -> None:
    """Make samples with Pythia 8 and Delphes. Repeat a command to resume it.

    \b
    PROCESS is, for an analysis: ttbar, tw, ww, ttbar_cb, tw_cb, ww_cb, wjets,
    ttbar_dilepton, ttbar_hplus, lhe;
    to train taggers: resonances, top_jets, qcd, b_mesons.

    \b
    Examples:
      vcb simulate --setup
      vcb simulate ttbar -n 10000 --pt 0,150,250,inf --w-decay cq,uq
      vcb simulate ttbar_cb -n 10000
      vcb simulate ttbar -n 10000 --enrich resolved --energy 14 -o enriched
      vcb simulate ttbar_hplus -n 10000 --mass 130 --enrich resolved
      vcb simulate lhe --lhe unweighted_events.lhe.gz --name tw
      vcb simulate resonances -n 1e5 --pt 200,800 --mass 40,200 --mass-over-pt 0.35
    """
    from vcb_coffea.simulation import snippet
    from vcb_coffea.simulation.commands import superseded_lines
    from vcb_coffea.simulation.environment import Environment
    from vcb_coffea.simulation.options import slices_from
    from vcb_coffea.simulation.production import produce

    if process is None and not setup:
        raise click.UsageError("name a process, or run with --setup")
    if events is not None and not (events >= 1 and events.is_integer()):
        raise click.UsageError("--events takes a whole number above 0")
    slices = slices_from(process, **settings) if process is not None else []
    if settings["pythia"] and (unused := superseded_lines(settings["pythia"])):
        click.echo(f"The command's options take the place of: {'; '.join(unused)}", err=True)
    if setup:
        created = Environment.create(environment)
        created.driver()
        click.echo(f"Pythia and Delphes are ready in {created.prefix}")
    if not slices:
        return
    records = produce(
        slices,
        output,
        None if events is None else int(events),
        Environment.find(environment),
        events_per_job=events_per_job,
        workers=workers or len(os.sched_getaffinity(0)),
        command=shlex.join(["vcb", *sys.argv[1:]]),
    )
    for record in records:
        click.echo(f"{output / record.slice.sample / record.slice.name}: {record.events} events")
    if text := snippet.snippet(output):
        if kept := snippet.save(output, text):
            click.echo(f"Your own {snippet.NAME} is now {kept}")
        click.echo(f"\nFor the analysis file, also in {output / snippet.NAME}:\n\n{text}")
