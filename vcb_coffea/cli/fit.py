from typing import Any

import click

from vcb_coffea.cli._options import unblind_option
from vcb_coffea.cli.run import show


@click.command()
@click.argument("analysis")
@click.option("-o", "--output", required=True, metavar="OUT", help="The folder of a `vcb run`.")
@click.option("--luminosity", type=float, multiple=True, help="In 1/fb. May be repeated.")
@click.option("--d-bc", type=float, help="Pin the D_bc threshold.")
@click.option("--boosted-score", type=float, help="Pin the boosted classifier's threshold.")
@click.option("--resolved-score", type=float, help="Pin the resolved classifier's threshold.")
@click.option("--inject-vcb", type=float, help="The true |Vcb| of Asimov data and toys.")
@click.option("--inject-lambda", type=float, help="The true scale factor of the D_bc efficiency.")
@click.option("--toys", type=int, help="Pseudo-experiments for each fit.")
@unblind_option
def command(
    analysis: str,
    output: str,
    luminosity: tuple[float, ...],
    d_bc: float | None,
    boosted_score: float | None,
    resolved_score: float | None,
    inject_vcb: float | None,
    inject_lambda: float | None,
    toys: int | None,
    unblind: bool,
) -> None:
    """Redo the fits and the report of an analysis.

    The settings are the analysis file's `fit` section, and the options replace single ones.
    A threshold must be a bin edge of the histograms; for any other, pin it in the analysis file
    and use `vcb run`.

    \b
    Examples:
      vcb fit analysis.yml -o out
      vcb fit analysis.yml -o out --d-bc 0.9 --luminosity 300
      vcb fit analysis.yml -o out --inject-vcb 0.05 --inject-lambda 0.8
    """
    from vcb_coffea.pipeline.options import RunOptions
    from vcb_coffea.pipeline.run import fit_analysis

    def given(**values: Any) -> dict[str, Any]:
        return {name: value for name, value in values.items() if value not in (None, [], {})}

    overrides = given(
        luminosities=list(luminosity),
        thresholds=given(d_bc=d_bc, boosted_score=boosted_score, resolved_score=resolved_score),
        inject=given(vcb=inject_vcb, lambda_bc=inject_lambda),
        toys=given(count=toys),
    )
    show(fit_analysis(analysis, output, {"fit": overrides}, RunOptions(unblind=unblind)), output)
