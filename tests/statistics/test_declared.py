"""A systematic reaches the fit as it was declared, or the results say what became of it."""

import json
from dataclasses import replace

import numpy as np
import pytest
import synthetic_histograms as synthetic
from hypothesis import given, settings
from hypothesis import strategies as st

import vcb_coffea as vcb
from vcb_coffea.channels.regions import Observable, Region
from vcb_coffea.config.fit import FitSettings
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.config.systematics import Systematic
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.statistics.inputs import FitInputs
from vcb_coffea.statistics.studies.fitter import Fitter

ON, OFF = {"enabled": True}, {"enabled": False}
RATE = "Up: {Normalization: 0.1}"


def on_signal(factor, noise=0.0):
    def weights(process, score):
        return factor * (1 + noise * np.cos(1e4 * score)) if process.is_wcb else 1.0

    return weights


def resolved(weights, events=3000, **options):
    return AnalysisHistograms({"resolved": synthetic.resolved(events, weights=weights, **options)})


def rate(up, down=None, more="Samples: signal"):
    other = "" if down is None else f", Down: {{Normalization: {down}}}"
    return f"Systematics: [{{Name: it, {more}, Up: {{Normalization: {up}}}{other}}}]"


def added(fit, without):
    return (fit.precision().total ** 2 - without.precision().total ** 2) ** 0.5


@pytest.fixture(scope="module")
def plain(one_fit):
    return one_fit(resolved({}), "resolved", systematics={})


@settings(max_examples=8)
@given(
    larger=st.sampled_from([0.8, 1.1, 1.2, 1.4]),
    share=st.sampled_from([0, 0.3, 0.9, 1]),
    is_up=st.booleans(),
    noise=st.sampled_from([0, 0.2]),
)
def test_one_sided_and_same_sign_weights_keep_their_size(
    one_fit, plain, larger, share, is_up, noise
):
    sides = [on_signal(larger, noise), on_signal(larger**share, noise / 2)]
    weights = dict(zip(("it_up", "it_down"), sides if is_up else sides[::-1], strict=True))
    systematics = {"it": Systematic(weights="any", smooth=bool(noise))}
    fit = one_fit(resolved(weights), "resolved", systematics=systematics)
    assert added(fit, plain) == pytest.approx(abs(np.log(larger)) / 2, rel=0.1)


@pytest.mark.parametrize(("up", "down"), [(0.2, 0.18), (0.18, 0.2), (0.2, 0), (0, 0.2)])
def test_and_so_do_rates(one_fit, plain, extended, up, down):
    folder = extended(rate(up, down), base="resolved")
    fit = one_fit(resolved({}), "own", systematics={}, configurations=folder)
    assert added(fit, plain) == pytest.approx(np.log(1.2) / 2, rel=0.02)


def test_a_same_sign_effect_in_a_few_bins_is_kept_too(one_fit):
    def side(bulk, top):
        return lambda p, score: np.where(score > 0.6, top, bulk) if p.is_wcb else 1.0

    fit = one_fit(resolved({"it_up": side(1.1, 1.2), "it_down": side(0.9, 1.18)}), "resolved")
    signal = next(one for one in fit.prediction.templates if one.sample == "signal")
    up, down = signal.variations["it"]
    assert [up[0], down[0], up[-1], down[-1]] == pytest.approx([1.1, 0.9, 1.2, 1 / 1.2])


@pytest.mark.parametrize("is_typed", [True, False])
def test_a_large_change_is_not_replaced(quick, extended, tmp_path, is_typed):
    def on_wjets(factor):
        return lambda process, score: factor if process.sample == "wjets" else 1.0

    text = rate(1.0, -0.96, "Samples: no_hadronic_w") if is_typed else ""
    weights = {} if is_typed else {"it_up": on_wjets(2), "it_down": on_wjets(0.04)}
    results = quick(resolved(weights), configurations=extended(text, base="resolved"))
    workspace = json.loads((tmp_path / results.precision["own"]["140"].workspace).read_text())
    (sample,) = (s for s in workspace["channels"][0]["samples"] if s["name"] == "no_hadronic_w")
    (modifier,) = (one for one in sample["modifiers"] if one["name"] == "it")
    assert modifier["data"] == pytest.approx({"hi": 2, "lo": 0.04})


@pytest.mark.parametrize(
    ("up", "down", "message"),
    [
        (0.3, 0.3, "did you mean Down -0.3"),
        (-0.3, -0.3, "did you mean Down 0.3"),
        (1.1, 0.9, "did you mean 0.1 and -0.1"),
        (0.9, 1.1, "did you mean -0.1 and 0.1"),
        (1.0, 0.9, "not factors"),
        (1.05, None, "did you mean 0.05"),
        (10, None, "For 10%, write 0.1"),
        (0.05, -5, "For -5%, write -0.05"),
    ],
)
def test_slips_in_a_size_are_refused(extended, up, down, message):
    with pytest.raises(ConfigError, match=message):
        read_fit_files(extended(rate(up, down)))


def test_what_is_in_no_fit_is_named(quick, extended):
    text = f"""
Regions: [{{Name: no_bin, RegionPath: resolved/patterns, Filter: score > 1}}]
Samples: [{{Name: four_tops, Filter: tops == 4}}]
NormFactors: [{{Name: norm_none, Filter: extra_flavour == 3}}]
Systematics:
  - {{Name: rate_none, Filter: extra_flavour == 3, {RATE}}}
  - {{Name: rate_tiny, Samples: signal, Up: {{Normalization: 1e-7}}, Only: measurement}}
  - {{Name: rate_fine, Samples: signal, {RATE}}}
"""
    systematics = {"on_none": Systematic(up=1.5, truth="extra_flavour == 3")}
    found, folder = resolved({"on_none_up": lambda *_: 1.0}), extended(text, base="resolved")
    results = quick(found, systematics, configurations=folder, measurement=ON)
    status = {one.name: one.status for one in results.declarations if one.kind == "measurement"}
    empty = ["no_bin", "four_tops", "norm_none", "rate_none", "on_none"]
    assert [status[name] for name in [*empty, "rate_tw"]] == ["empty"] * 6
    assert (status["rate_tiny"], status["rate_fine"]) == ("pruned", "used")
    warned = " ".join(results.warnings)
    assert [name for name in [*empty, "rate_tiny"] if name not in warned] == []
    assert "rate_fine" not in warned
    assert "rate_tw" not in warned, "a default with nothing to act on is listed, and no warning"


def test_a_small_sample_with_a_large_factor_keeps_its_systematics(one_fit, extended):
    """As a searched signal that is normalised far below its limit."""
    faint = [replace(p, total=1e-3) if p.sample == "wjets" else p for p in synthetic.RESOLVED]
    found = resolved({}, processes=faint)
    for nominal, is_kept in ((1, False), (1e6, True)):
        factor = f"{{Name: k, Samples: no_hadronic_w, Nominal: {nominal}, Bounds: [0, 1e7]}}"
        folder = extended(f"NormFactors: [{factor}]", base="resolved")
        inputs = FitInputs(found, read_fit_files(folder), FitSettings(), {})
        prediction = Fitter(inputs, None).predict("own", "measurement", 140)
        assert any("rate_wjets" in one.variations for one in prediction.templates) == is_kept


def test_a_variation_that_empties_a_bin_is_named(quick):
    def vetoed(process, score):
        return 1.0 * (score < 0.9) if process.sample == "wjets" else 1.0

    results = quick(resolved({"it_up": vetoed}, 20_000), thresholds={"resolved_score": 0.9})
    (declared,) = (one for one in results.declarations if one.name == "it")
    assert (declared.status, declared.treatments) == ("used", ["bounded"])
    (drawn,) = (one for one in results.variations if one.parameter == "it")
    assert drawn.processes["no_hadronic_w"].raw_up == [0]


def test_each_systematic_can_be_drawn_raw_and_smoothed(quick):
    systematics = {"it": Systematic(weights="any")}
    results = quick(resolved({"it_up": on_signal(1.2, 0.5)}), systematics, measurement=ON)
    variations = {one.parameter: one for one in results.variations}
    (signal,) = variations["it"].processes.values()
    assert np.std(signal.up) < 0.5 * np.std(signal.raw_up)
    assert variations["rate_wjets"].processes["no_hadronic_w"].raw_up is None
    (axes,) = vcb.plot(results, "systematic_it").axes
    assert axes.lines[0].get_ydata() == pytest.approx(100 * (np.array(signal.raw_up) - 1))
    assert axes.patches[0].get_data().values == pytest.approx(100 * (np.array(signal.up) - 1))
    assert len(vcb.plot(results, "systematic_rate_wjets").axes) == 1


def test_the_defaults_free_the_shape_of_ttb_and_the_signals_acceptance(plain):
    (part,) = plain.prediction.parts
    purity, shifts = [], []
    for own in (one for one in part.templates if one.sample == "ttb"):
        region = [one for one in part.templates if one.region == own.region]
        signal = sum(one.yields for one in region if one.sample == "signal")
        purity += [*np.log(signal / (sum(one.yields for one in region) - signal))]
        unmoved = (np.ones(len(signal)),)
        bumps = [own.variations.get(f"ttb_shape_{n}", unmoved)[0] for n in range(1, 9)]
        shifts.append(np.log(bumps))
    shifts, purity = np.hstack(shifts) / np.log(1.1), np.array(purity)
    inside = (purity > -10) & (purity < -1)
    wanted = np.exp(-(np.subtract.outer(purity, purity) ** 2) / (2 * 2**2))
    assert inside.sum() > 20
    assert (shifts.T @ shifts - wanted)[np.ix_(inside, inside)] == pytest.approx(0, abs=0.05)
    moved = {t.sample: t.variations for t in part.templates if "signal_acceptance" in t.variations}
    assert list(moved) == ["signal"]
    assert moved["signal"]["signal_acceptance"][0] == pytest.approx(1.03)


def test_a_fine_control_plot_has_the_yields_and_band_of_a_coarse_one(quick):
    plots = []
    for bins in (10, 1000):
        plot = Region({"x": Observable(None, np.linspace(0, 1, bins + 1))})
        regions = synthetic.declared("resolved") | {"score": plot}
        weights = {"it_up": lambda *_: 1.5}
        channel = synthetic.channel(regions, synthetic.RESOLVED[:2], 50_000, weights=weights)
        results = quick(AnalysisHistograms({"resolved": channel}), weighting=OFF)
        plots.append(results.distributions[0])
    coarse, fine = (np.array(one.processes["signal"]) for one in plots)
    assert fine.reshape(10, -1).sum(axis=1) == pytest.approx(coarse)
    for plot in plots:
        total = np.sum(list(plot.processes.values()), axis=0)
        assert min(plot.error / total) == pytest.approx(np.log(1.5), rel=0.05)
