"""The optimiser's sums and precision against the histograms and the workspaces."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.config.fit import FitSettings, Shape
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.histograms.layout import BACKGROUND, SIGNAL
from vcb_coffea.statistics.binning.axes import axis_of
from vcb_coffea.statistics.binning.bands import Band, boxes_of, d_bc_changes, score_changes
from vcb_coffea.statistics.binning.grid import Grid
from vcb_coffea.statistics.inputs import FitInputs
from vcb_coffea.statistics.model.templates import log_effect


def grid_of(histograms, name, weighted=True, configurations=None):
    """On the quoted events, with those events, the cells of the plane and the fit regions."""
    inputs = FitInputs(histograms, read_fit_files(configurations), FitSettings(), {})
    model = inputs.models[name, "count"]
    (entry,) = model.file.regions_of("count")
    path = entry.channel, entry.region
    cells = (inputs.cells(*path) if weighted else inputs.read(*path, False)).of("quote")
    axes = (axis_of(entry, cells.layout, axis) for axis in ("d_bc", "score"))
    first, second = (np.arange(axis.size)[:, None] == index for axis, index in axes)
    plane, regions = first[:, None] & second, [entry.Name, entry.Calibration, *entry.Slices]
    regions = list(filter(None, regions))
    return Grid(model, cells, plane.astype(float), regions), cells, plane, regions


def optimisers_error(histograms, fit, name, configurations=None):
    grid, cells, _, regions = grid_of(histograms, name, configurations=configurations)
    layout, (part,) = cells.layout, fit.prediction.parts
    boxes = [
        [axis.edges.index(edge) for axis in layout.axes for edge in one.span(layout, axis.name)]
        for one in part.bins
    ]
    numbers = [regions.index(one.region) for one in part.bins]
    return grid.error(np.array([boxes]), np.array([numbers]), fit.luminosity)[0] / 2


@pytest.mark.parametrize("kind", ["count", "shape"])
@pytest.mark.parametrize("name", ["boosted", "resolved"])
def test_precision_equals_the_workspaces(histograms, one_fit, name, kind):
    fit = one_fit(histograms, name, kind, 3000)
    assert optimisers_error(histograms, fit, name) == pytest.approx(fit.precision().total, rel=0.02)


def test_the_optimiser_follows_an_edited_fit_file(histograms, one_fit, extended):
    folder = extended("Systematics: [{Name: wide, Samples: top_bc, Up: {Normalization: 0.5}}]")
    fit = one_fit(histograms, "own", "count", 3000, configurations=folder)
    total = fit.precision().total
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


@given(st.randoms())
def test_changes_keep_bins_apart_and_within_limits(random):
    binning, limits = (Band(7, 10, (0, 5, 8)),), Shape(max_score_bins=4)
    for _ in range(10):
        binning = random.choice([*score_changes(binning, limits), *d_bc_changes(binning, limits)])
        covered = np.zeros((10, 8))
        for d_low, d_high, low, high in boxes_of(binning):
            assert d_low < d_high
            covered[d_low:d_high, low:high] += 1
        assert (covered[binning[-1].d_low :] == 1).all()
        assert len(binning) <= 3
        assert max(len(part.score_edges) for part in binning) <= 5


def test_a_variation_is_left_out_where_weights_cancel():
    yields = {"nominal": np.array([10, 0.01, 0]), "a_up": np.array([11, -0.489, 0])}
    assert np.exp(log_effect(yields, "a")) == pytest.approx([1.1, 1, 1])
