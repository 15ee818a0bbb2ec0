"""What the figures hold, read back from matplotlib's artists."""

import numpy as np
import pytest
from matplotlib.colors import to_hex

import vcb_coffea as vcb
from vcb_coffea.errors import ConfigError
from vcb_coffea.report.distribution_plots import stack_figures


def legend(axes):
    found = axes.get_legend()
    return dict(zip((text.get_text() for text in found.texts), found.legend_handles, strict=True))


def area(axes, index):
    """The corners of one filled area."""
    return np.concatenate([path.vertices for path in axes.collections[index].get_paths()])


def test_the_stack_band_and_ratio_hold_the_numbers(make, region):
    plot = region("x", "control", data=[1100, 40, 10])
    upper, lower = vcb.plot(make(distributions=[plot]), "control_x").axes
    # Three processes with the signal on top, and then the band.
    assert set(area(upper, 2)[:, 1]) == {999, 1000, 48, 50, 6, 10}
    assert set(area(upper, 3)[:, 1]) == {950, 1050, 45, 55, 8, 12}
    ((points, _, (bars,)),) = upper.containers
    assert list(points.get_ydata()) == [1100, 40, 10]
    assert bars.get_segments()[2][:, 1] == pytest.approx([6.891, 14.267], abs=1e-3)
    assert list(lower.containers[0][0].get_ydata()) == pytest.approx([1.1, 0.8, 1])
    assert "Blind" not in legend(upper)


def test_a_ratio_beyond_the_panel_is_marked(make, region):
    plot = region("x", "control", data=[1000, 500, 10])
    lower = vcb.plot(make(distributions=[plot]), "control_x").axes[1]
    (arrows,) = [line for line in lower.lines if line.get_marker() == "^"]
    assert list(arrows.get_xdata()) == pytest.approx([(0.9 + 0.999) / 2])


def test_blind_bins_are_shaded_and_have_no_point(make, region):
    results = make(distributions=[region("x", "background_only", data=[1100, 40, None])])
    upper, lower = vcb.plot(results, "background_only_wide").axes
    edges = lower.get_xticks()
    for axes in upper, lower:
        assert axes.containers[0][0].get_xdata().max() < edges[2]
        assert set(area(axes, -2)[:, 0]) == set(edges[2:])
    assert "Blind" in legend(upper)


def test_score_bins_have_equal_width_and_are_labelled_by_their_edges(make):
    lower = vcb.plot(make(), "postfit_wide").axes[1]
    assert [text.get_text() for text in lower.get_xticklabels()] == ["0", "0.9", "0.999", "1"] * 2
    assert np.ptp(np.diff(lower.get_xticks()[:4])) == pytest.approx(0)


def test_a_small_signal_is_scaled_until_it_shows(make, region):
    plot = region("x", "control", processes={"signal": [1, 2, 1], "ttbar": [900, 800, 700]})
    upper = vcb.plot(make(distributions=[plot]), "control_x").axes[0]
    assert "W → bc × 200" in legend(upper)
    assert upper.lines[0].get_ydata().max() == 400


def test_every_region_is_in_one_figure_for_each_stage(make, region):
    plots = [region(f"r{n}", stage) for stage in ("prefit", "postfit") for n in range(18)]
    figures = stack_figures(make(distributions=plots))
    assert list(figures)[:4] == ["prefit_wide", "prefit_wide_2", "prefit_wide_3", "postfit_wide"]
    assert [plot for figure in figures.values() for plot in figure.plots] == plots


@pytest.mark.parametrize(
    "changes",
    [
        {"processes": {}, "error": [0, 0, 0], "data": [0, 3, None]},
        {"processes": {"signal": [-1, -2, -9], "ttbar": [900, -1, 4]}, "data": [None] * 3},
        {"edges": [], "categories": ["e", "μ", "τ"]},
    ],
)
@pytest.mark.filterwarnings("error")
def test_empty_negative_and_categorical_bins_are_drawn(make, region, changes):
    results = make(distributions=[region("x", s, **changes) for s in ("control", "prefit")])
    for name in "control_x", "prefit_wide":
        figure = vcb.plot(results, name)
        figure.draw_without_rendering()
        low, high = figure.axes[0].get_ylim()
        assert 0 <= low < high < 1e6


def test_a_process_has_one_label_and_colour(make):
    results = make()
    legends = [legend(vcb.plot(results, n).axes[0]) for n in ("prefit_wide", "shape_bins")]
    by_category, by_sample = map(legend, vcb.plot(results, "scores").axes)
    top = {to_hex(one["Top, b + c in the jet"].get_facecolor()) for one in (*legends, by_category)}
    assert len(top) == 1
    assert to_hex(legends[0]["tt + light"].get_facecolor()) not in top
    # The sample ttbar is more than the process of that name.
    assert "ttbar" in by_sample


def test_figures_carry_the_conditions_and_marks_but_no_caveats(make):
    def texts(name, **changes):
        return [text.get_text() for text in vcb.plot(make(**changes), name).texts]

    for name in "control_wide_msd", "scan":
        (conditions,) = texts(name, caveats=["Small samples."])
        assert "13.6 TeV, 140 " in conditions
    assert texts("toys", energy=None)[0].startswith("140 ")
    marked = texts("toys", is_trial=True, caveats=["Not a physics result: untrained."])
    assert marked[1] == "Trial, not a physics result"
    assert "m_{SD}" in vcb.plot(make(), "control_wide_msd").axes[1].get_xlabel()


def test_plot_says_which_names_it_takes(make):
    with pytest.raises(ConfigError, match=r"luminosity.*control_wide_msd"):
        vcb.plot(make(), "msd")
    with pytest.raises(ConfigError, match="nothing to draw"):
        vcb.plot(make(toys=[]), "toys")
