"""Writing report.html, with its figures also as PDF and its tables as CSV."""

import base64
import io
import json
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import matplotlib

from vcb_coffea import extensions
from vcb_coffea.report import (
    closure_plot,
    fit_plots,
    input_tables,
    limit_plots,
    result_plots,
    result_tables,
    yield_notes,
)
from vcb_coffea.report.distribution_plots import stack_figures
from vcb_coffea.report.names import diagnosed_fit
from vcb_coffea.report.style import Plot
from vcb_coffea.report.variation_plots import variation_figures
from vcb_coffea.results import summary
from vcb_coffea.results.content import PrecisionTable
from vcb_coffea.results.records import Measurement, Precision
from vcb_coffea.results.results import Results
from vcb_coffea.results.table import Table, as_html

_PLOTS: dict[str, Plot] = {
    "limits": limit_plots.plot_limits,
    "breakdown": result_plots.plot_breakdown,
    "toys": result_plots.plot_toys,
    "ranking": fit_plots.plot_ranking,
    "pulls": fit_plots.plot_pulls,
    "correlations": fit_plots.plot_correlations,
    "scan": fit_plots.plot_scan,
    "closure": closure_plot.plot_closure,
}
#: The page shows this much of each provenance entry; results.json has all of it.
MAX_PROVENANCE_CHARACTERS = 100_000


def standard_plots() -> dict[str, Plot]:
    """The figures that any results can have."""
    added = (module.PLOTS for module in extensions.modules("report"))
    return _PLOTS | {name: plot for own in added for name, plot in own.items()}


def plots(results: Results) -> dict[str, Plot]:
    """Every figure, by the name of its PDF file."""
    return {**standard_plots(), **stack_figures(results), **variation_figures(results)}


def _in_report(results: Results) -> dict[str, Plot]:
    """A systematic that reaches the fit as it was filled is drawn only on request."""
    plain = {name for name, one in variation_figures(results).items() if not one.was_changed}
    return {name: plot for name, plot in plots(results).items() if name not in plain}


def tables(results: Results) -> dict[str, Table]:
    """Every table that has rows, by the name of its CSV file."""
    every = [
        summary.observed(results),
        summary.background_only(results),
        summary.measurement(results),
        summary.precision(results),
        summary.shape_precision(results),
        summary.limits(results),
        summary.asimov(results),
        result_tables.parameters(results),
        result_tables.declarations(results),
        result_tables.closure_forms(results),
        result_tables.toys(results),
        *(input_tables.yields(results, kind) for kind in summary.KINDS),
        input_tables.tagging(results),
        input_tables.closure(results),
        *(table for module in extensions.modules("report") for table in module.tables(results)),
    ]
    return {one.name: replace(one, is_trial=results.is_trial) for one in every if one.rows}


def write_report(results: Results, out: Path) -> None:
    """Write report.html, figures/*.pdf and tables/*.csv.

    Args:
        results: Of any release.
        out: A local folder, which is made if need be.
    """
    for folder in ("figures", "tables"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    found = tables(results)
    for name, table in found.items():
        (out / "tables" / f"{name}.csv").write_text(table.to_csv(), encoding="utf-8")
    for name in found.keys() & {"measurement", "precision", "shape_precision"}:
        found[name] = summary.quoted_rows(found[name])
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["physics"] = lambda text: jinja2.filters.do_mark_safe(as_html(text))
    fit, measured = _leading(results.measurement)
    page = environment.get_template("report.html.jinja").render(
        results=results,
        summary=summary,
        observed=_leading_observed(results),
        measured=(fit, measured),
        counted=_leading(results.precision, fit),
        diagnosed=diagnosed_fit(results),
        unranked=result_tables.unranked(results),
        score_note=yield_notes.of_scores(results),
        tables={name: table for name, table in found.items() if table.rows},
        figures=_write_figures(results, out / "figures"),
        stacks=stack_figures(results),
        variations=variation_figures(results),
        provenance={name: _shown(value) for name, value in results.provenance.items()},
    )
    (out / "report.html").write_text(page, encoding="utf-8")


def _leading(table: PrecisionTable, preferred: str = "") -> tuple[str, dict[str, Precision]]:
    """The last fit that has a number, as the fullest is listed last."""
    quoted = {fit: {k: one for k, one in row.items() if one.total} for fit, row in table.items()}
    fit = next((fit for fit in (preferred, *reversed(quoted)) if quoted.get(fit)), "")
    return fit, quoted.get(fit, {})


def _leading_observed(results: Results) -> Measurement | None:
    fits = [] if results.blind else results.observed[::-1]
    whole = [one for one in fits if None not in one.interval]
    return next((one for kind in summary.KINDS for one in whole if one.kind == kind), None)


def _write_figures(results: Results, folder: Path) -> dict[str, str]:
    """Save each figure as PDF, with the caveats in its metadata, and return it as base64 SVG."""
    encoded, caveats = {}, " ".join(summary.labels(results))
    # Without a salt, the names inside an SVG are random, and no two reports are the same.
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.hashsalt": "vcb"}):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        for name, plot in _in_report(results).items():
            if (figure := plot(results)) is not None:
                metadata = {"CreationDate": None, "Title": name, "Subject": caveats}
                figure.savefig(folder / f"{name}.pdf", metadata=metadata)
                buffer = io.BytesIO()
                figure.savefig(buffer, format="svg", metadata={"Date": None})
                encoded[name] = base64.b64encode(buffer.getvalue()).decode()
    return encoded


def _shown(value: Any) -> str:
    text = (
        value
        if isinstance(value, str)
        else json.dumps(value, indent=2, ensure_ascii=False, default=str)
    )
    if len(text) > MAX_PROVENANCE_CHARACTERS:
        return text[:MAX_PROVENANCE_CHARACTERS] + "\n… (results.json has the rest)"
    return text
