"""`vcb evaluate`"""

import click

from vcb_coffea.cli._models import TAGGER_FORMS

_TAGGER = f"tagger: {TAGGER_FORMS} Repeat it to compare several."


@click.command()
@click.argument("inputs", metavar="FILES...", nargs=-1, required=True)
@click.option("-o", "--output", required=True, help="The folder for tables and figures.")
@click.option("--sophon", metavar="M", multiple=True, help=f"The large-R {_TAGGER}")
@click.option("--sophon-ak4", metavar="M", multiple=True, help=f"The small-R {_TAGGER}")
@click.option(
    "--smear",
    type=float,
    default=0.0,
    metavar="X",
    help="Shift impact parameters at random by X times their errors, to test robustness.",
)
def command(
    inputs: tuple[str, ...],
    output: str,
    sophon: tuple[str, ...],
    sophon_ak4: tuple[str, ...],
    smear: float,
) -> None:
    """Measure a jet tagger's performance.

    On Delphes files it runs the taggers that you name, or with none named, the published two. On
    NanoAOD it takes the stored scores. Every jet counts once, whatever its event's weight.

    \b
    Examples:
      vcb evaluate ttbar/*.root --sophon-ak4 compact -o small-r
      vcb evaluate ttbar/*.root --sophon-ak4 compact --sophon-ak4 my-tagger -o compared
      vcb evaluate x_bb/*.root x_cc/*.root qcd/*.root --sophon my-tagger -o large-r
      vcb evaluate nano.root -o cms
    """
    from rich.console import Console

    from vcb_coffea.evaluation.run import evaluate, write_evaluations

    evaluations = evaluate(
        inputs, sophon=sophon, sophon_ak4=sophon_ak4, smearing=smear, console=Console(stderr=True)
    )
    write_evaluations(evaluations, output)
    console = Console(markup=False, highlight=False)
    for evaluation in evaluations:
        console.print(f"{evaluation.name}: {evaluation.jets} jets, 68% intervals\n", style="bold")
        for table in evaluation.summary():
            console.print(table)
        if evaluation.unfilled:
            console.print(
                f"Too few jets of the needed kinds for: {'; '.join(evaluation.unfilled)}\n"
            )
    console.print(f"Wrote the tables and figures to {output}")
