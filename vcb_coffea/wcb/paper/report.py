"""The figures and tables that the paper's count adds to a report."""

from vcb_coffea.report.style import Plot
from vcb_coffea.results.results import Results
from vcb_coffea.results.table import Table
from vcb_coffea.wcb.paper import projection_plots, result_tables, selection_plots, selection_tables

PLOTS: dict[str, Plot] = {
    "luminosity": projection_plots.plot_luminosity,
    "scenarios": projection_plots.plot_scenarios,
    "scores": selection_plots.plot_scores,
    "impacts": selection_plots.plot_impacts,
    "shape_bins": selection_plots.plot_shape_bins,
    "d_bc_efficiency": selection_plots.plot_efficiency,
}


def tables(results: Results) -> list[Table]:
    channels = dict.fromkeys(entry.channel for entry in results.cutflow)
    return [
        result_tables.beside_paper(results),
        result_tables.shape_gains(results),
        result_tables.two_experiments(results),
        result_tables.curves(results),
        result_tables.premise_shifts(results),
        selection_tables.thresholds(results),
        selection_tables.impacts(results),
        *(selection_tables.cutflow(results, channel) for channel in channels),
        selection_tables.cutflow_by_category(results),
        selection_tables.weighting_gains(results),
        selection_tables.efficiencies(results),
    ]
