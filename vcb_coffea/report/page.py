"""Writing report.html, with its figures also as PDF and its tables as CSV."""

import base64
import io
import json
import warnings
from pathlib import Path
from typing import Any

import jinja2

from vcb_coffea.report import fit_plots, input_plots, input_tables, result_plots, result_tables
from vcb_coffea.report.style import Plot
from vcb_coffea.report.table import Table
from vcb_coffea.statistics.results import Results

PLOTS: dict[str, Plot] = {
    "luminosity": result_plots.plot_luminosity,
    "breakdown": result_plots.plot_breakdown,
    "scenarios": result_plots.plot_scenarios,
    "toys": result_plots.plot_toys,
    "ranking": fit_plots.plot_ranking,
    "pulls": fit_plots.plot_pulls,
    "correlations": fit_plots.plot_correlations,
    "scan": fit_plots.plot_scan,
    "scores": input_plots.plot_scores,
    "impacts": input_plots.plot_impacts,
    "shape_bins": input_plots.plot_shape_bins,
    "closure": input_plots.plot_closure,
    "d_bc_efficiency": input_plots.plot_efficiency,
}
#: The page shows this much of each provenance entry; results.json has all of it.
MAX_PROVENANCE_CHARACTERS = 100_000


def tables(results: Results) -> dict[str, Table]:
    """Every table that has rows, by the name of its CSV file."""
    every = [
        result_tables.observed(results),
        result_tables.precision(results),
        result_tables.shape_precision(results),
        result_tables.beside_paper(results),
        result_tables.shape_gains(results),
        result_tables.two_experiments(results),
        result_tables.curves(results),
        result_tables.asimov(results),
        result_tables.parameters(results),
        result_tables.toys(results),
        result_tables.premise_shifts(results),
        input_tables.thresholds(results),
        input_tables.yields(results, "count"),
        input_tables.yields(results, "shape"),
        input_tables.impacts(results),
        input_tables.cutflow(results, "boosted"),
        input_tables.cutflow(results, "resolved"),
        input_tables.cutflow_by_category(results),
        input_tables.weighting_gains(results),
        input_tables.closure(results),
        input_tables.efficiencies(results),
    ]
    return {table.name: table for table in every if table.rows}


def write_report(results: Results, out: Path) -> None:
    for folder in ("figures", "tables"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    found = tables(results)
    for name, table in found.items():
        (out / "tables" / f"{name}.csv").write_text(table.to_csv(), encoding="utf-8")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html.jinja").render(
        results=results,
        labels=result_tables.labels(results),
        tables=found,
        figures=_write_figures(results, out / "figures"),
        provenance={name: _shown(value) for name, value in results.provenance.items()},
    )
    (out / "report.html").write_text(page, encoding="utf-8")


def _write_figures(results: Results, folder: Path) -> dict[str, str]:
    """Save each figure as PDF, and return it as base64 SVG."""
    encoded = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        for name, plot in PLOTS.items():
            if (figure := plot(results)) is not None:
                figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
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
