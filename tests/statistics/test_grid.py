"""The optimiser's sums and precision against the histograms and the workspaces."""

from dataclasses import replace

import numpy as np
import pytest

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.histograms.layout import BACKGROUND, SIGNAL
from vcb_coffea.statistics.binning.axes import axis_of
from vcb_coffea.statistics.binning.grid import Grid
from vcb_coffea.statistics.inputs import FitInputs


def grid_of(histograms, name, weighted=True, configurations=None):
    """On the quoted events, with those events, the cells of the plane and the fit regions."""
    inputs = FitInputs(histograms, read_fit_files(configurations), FitSettings(), {})
    model = inputs.models[name, "count"]
    (entry,) = model.file.regions_of("count")
    path = entry.channel, entry.region
    cells = (inputs.cells(*path) if weighted else inputs.read(*path, False)).of("quote")
    axes = (axis_of(entry, cells.layout, axis) for axis in ("d_bc", "score"))
    first, second = (np.arange(axis.size)[:, None] == index for axis, index in axes)
    plane, regions = first[:, None] & second, [entry.Calibration, entry.Name]
    regions = list(filter(None, regions))
    return Grid(model, cells, plane.astype(float), regions), cells, plane, regions


def optimisers_error(histograms, fit, name, configurations=None):
    grid, cells, *_ = grid_of(histograms, name, configurations=configurations)
    layout, (part,) = cells.layout, fit.prediction.parts
    boxes = [
        [axis.edges.index(edge) for axis in layout.axes for edge in one.span(layout, axis.name)]
        for one in part.bins
    ]
    return grid.error(np.array([boxes]), fit.luminosity)[0] / 2


def without_simulation(fit):
    """Nor the closure terms."""
    likelihood = fit.likelihood
    prior = np.where(np.char.startswith(likelihood.names, "closure_"), 1e9, likelihood.prior)
    return replace(fit.information, prior=prior).error("mc_stat")


@pytest.mark.parametrize("name", ["boosted", "resolved"])
def test_precision_equals_the_workspaces(histograms, one_fit, name):
    fit = one_fit(histograms, name, "count", 3000)
    assert optimisers_error(histograms, fit, name) == pytest.approx(without_simulation(fit), 0.02)


def test_the_optimiser_follows_an_edited_fit_file(histograms, one_fit, extended):
    folder = extended("Systematics: [{Name: wide, Samples: top_bc, Up: {Normalization: 0.5}}]")
    fit = one_fit(histograms, "own", "count", 3000, configurations=folder)
    total = without_simulation(fit)
    assert optimisers_error(histograms, fit, "own", folder) == pytest.approx(total, rel=0.02)
    assert optimisers_error(histograms, fit, "boosted") < 0.8 * total


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ["boosted", "resolved"])
def test_effective_events_equal_the_histograms(histograms, name, weighted):
    (grid, cells, plane, _), random = grid_of(histograms, name, weighted), np.random.default_rng(1)
    for _ in range(10):
        d_bc, score = (np.sort(random.choice(n + 1, 2, replace=False)) for n in plane.shape[:2])
        members = plane[slice(*d_bc), slice(*score)].sum(axis=(0, 1))[None].astype(float)
        expected = min(cells.effective_events(members, g)[0] for g in (SIGNAL, BACKGROUND))
        assert grid.effective_events(np.array([[[*d_bc, *score]]]))[0] == pytest.approx(expected)
