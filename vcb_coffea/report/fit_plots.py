"""cabinetry's figures of one fit. Each takes `Results` and returns a matplotlib figure."""

import re

import cabinetry
import numpy as np
from cabinetry.fit.results_containers import FitResults, RankingResults, ScanResults
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from vcb_coffea.report.names import diagnosed_fit
from vcb_coffea.report.style import as_text, styled
from vcb_coffea.results.records import Diagnostics
from vcb_coffea.results.results import Results

MOST_RANKED = 12
MOST_PULLED = 40
MOST_CORRELATED = 9


def _label(parameter: str) -> str:
    if found := re.fullmatch(r"lambda_bc(?:_(\d+))?", parameter):
        return rf"$\mathregular{{λ_{{bc{f',{found[1]}' if found[1] else ''}}}}}$"
    return "μ" if parameter == "mu" else as_text(parameter)


def _luminosity(results: Results) -> list[float]:
    fit = diagnosed_fit(results)
    return [fit.luminosity] if fit else []


def _fit_results(diagnostics: Diagnostics, kept: list[int]) -> FitResults:
    parameters = [diagnostics.parameters[index] for index in kept]
    return FitResults(
        bestfit=np.array([one.value for one in parameters]),
        uncertainty=np.array([one.error for one in parameters]),
        labels=[_label(one.name) for one in parameters],
        corr_mat=np.array(diagnostics.correlations)[np.ix_(kept, kept)],
        best_twice_nll=0.0,
    )


def _position_of_mu(diagnostics: Diagnostics) -> int:
    return [one.name for one in diagnostics.parameters].index(diagnostics.poi)


@styled(_luminosity)
def plot_ranking(results: Results) -> Figure | None:
    """The parameters that move mu most."""
    ranked = [p for p in results.diagnostics.parameters if p.impacts] if results.diagnostics else []
    impacts = np.array([one.impacts for one in ranked]).reshape(-1, 4)
    if not impacts.any():
        return None
    values, errors = np.array([(one.value, one.error) for one in ranked]).T
    ranking = RankingResults(values, errors, [_label(one.name) for one in ranked], *impacts.T)
    figure: Figure = cabinetry.visualize.ranking(ranking, max_pars=MOST_RANKED, save_figure=False)
    figure.set_figwidth(10)
    pull_axes, impact_axes = figure.axes
    pull_axes.yaxis.set_minor_locator(NullLocator())
    # cabinetry's limits cover pre-fit impacts only, which a free factor does not have.
    impact_axes.set_xlim(-1.1 * abs(impacts).max(), 1.1 * abs(impacts).max())
    return figure


@styled(_luminosity)
def plot_pulls(results: Results) -> Figure | None:
    """The systematics that the fit moves or constrains most, in units of their constraints."""
    if results.diagnostics is None:
        return None
    changes = {
        index: abs(one.value) + abs(1 - one.error)
        for index, one in enumerate(results.diagnostics.parameters)
        # Results of format 1 have staterror parameters, which are plain factors.
        if one.impacts and one.impacts[0] and not one.name.startswith("staterror_")
    }
    if not (kept := sorted(sorted(changes, key=lambda index: -changes[index])[:MOST_PULLED])):
        return None
    fit = _fit_results(results.diagnostics, kept)
    figure: Figure = cabinetry.visualize.pulls(fit, save_figure=False)
    figure.set_size_inches(7, 1.2 + 0.22 * len(kept))
    figure.axes[0].yaxis.set_minor_locator(NullLocator())
    return figure


@styled(_luminosity)
def plot_correlations(results: Results) -> Figure | None:
    """Among mu and the parameters that are most correlated with it."""
    if results.diagnostics is None:
        return None
    with_mu = np.abs(results.diagnostics.correlations[_position_of_mu(results.diagnostics)])
    kept = [index for index in np.argsort(-with_mu)[:MOST_CORRELATED].tolist() if with_mu[index]]
    if len(kept) < 2:
        return None
    fit = _fit_results(results.diagnostics, kept)
    figure: Figure = cabinetry.visualize.correlation_matrix(fit, save_figure=False)
    figure.axes[0].minorticks_off()
    return figure


@styled(_luminosity)
def plot_scan(results: Results) -> Figure | None:
    """The profile likelihood of mu."""
    if (found := results.diagnostics) is None or len(found.scan_mu) < 2:
        return None
    mu = found.parameters[_position_of_mu(found)]
    scan = ScanResults(
        _label(found.poi),
        mu.value,
        mu.error,
        np.array(found.scan_mu),
        np.array(found.scan_deviance),
    )
    figure: Figure = cabinetry.visualize.scan(scan, save_figure=False)
    figure.set_size_inches(6.5, 4.6)
    return figure
