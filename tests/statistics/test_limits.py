"""Limits on a signal that a user declares."""

import json
import logging
import re
from dataclasses import replace

import numpy as np
import pytest
import synthetic_histograms as synthetic
from blinding_helpers import blinded
from cabinetry.cli import cabinetry
from click.testing import CliRunner
from scipy.stats import norm

from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.report.page import write_report
from vcb_coffea.results.results import Results
from vcb_coffea.statistics.inference import limits

ON = {"enabled": True}
# Two new particles that look different: one has high scores, and one many tags.
SIGNALS = (
    synthetic.Process("light", 20, (6, 0.7), tags=2.0),
    synthetic.Process("heavy", 3, (0.8, 1.5), tags=0.5),
)
COMMON = """
General: {Limit: {Axis: "m [GeV]", Quantity: "B(<new>)", Unit: 0.001}}
Regions: [{Name: all, RegionPath: resolved/patterns, Split: tags, Variable: score}]
Samples: [{Name: signal, Filter: is_wcb}, {Name: tops, Filter: tops == 2}, {Name: rest}]
NormFactors:
  - {Name: mu, Samples: new, Bounds: [0, 100], Depletes: {Filter: tops == 2, Fraction: 0.002}}
  - {Name: norm_tops, Samples: tops}
"""


def point(sample, mass):
    return f"""
Include: common.yml
General: {{Measurement: {sample}, Limit: {{Point: {mass}}}}}
Samples: [{{Name: new, SamplePath: {sample}}}]
"""


def channel(**options):
    processes = (*synthetic.RESOLVED, *SIGNALS)
    return synthetic.resolved(20_000, processes=processes, searched=("light", "heavy"), **options)


@pytest.fixture(scope="module")
def found():
    return AnalysisHistograms({"resolved": channel()})


@pytest.fixture
def search(found, quick, fit_files):
    def run(histograms=found, common=COMMON, **settings):
        folder = fit_files(common=common, light=point("light", 60), heavy=point("heavy", 130.5))
        return quick(histograms, **{"configurations": folder, "measurement": ON} | settings)

    return run


def test_the_plain_cabinetry_command_gives_the_same_limits(search, tmp_path, caplog):
    common = COMMON.replace("Split: tags, ", "")
    limit = search(common=common, inject={"signals": {"light": 0.5}}).limits["60"]["140"]
    arguments = [str(tmp_path / limit.workspace)]
    with caplog.at_level(logging.INFO, "cabinetry"):
        for verb in (["limit", "--figfolder", str(tmp_path)], ["significance"]):
            CliRunner().invoke(cabinetry, verb + arguments, catch_exceptions=False)
    printed = dict(re.findall(r" (expected(?: [-+]\d sigma)?|observed) *: ([\d.]+)", caplog.text))
    ours = {
        "observed": limit.observed,
        "expected": limit.expected,
        **{f"expected -{n} sigma": getattr(limit, f"minus_{n}") for n in (1, 2)},
        **{f"expected +{n} sigma": getattr(limit, f"plus_{n}") for n in (1, 2)},
    }
    assert {k: float(v) / 1000 for k, v in printed.items()} == pytest.approx(ours, rel=0.02)
    significance = float(re.search(r"observed significance: ([\d.]+)", caplog.text)[1])
    assert significance == pytest.approx(limit.significance, abs=0.02)


def test_one_bin_by_hand(search):
    common = """
    General: {Limit: {}}
    Regions: [{Name: all, RegionPath: resolved/patterns}]
    Samples: [{Name: rest}]
    NormFactors: [{Name: mu, Samples: new, Bounds: [0, 1000]}]
    """
    plain = AnalysisHistograms({"resolved": channel(weights={})})
    results = search(plain, common, weighting={"enabled": False})
    (record,) = (one for one in results.bins if one.fit == "light")
    signal, background = record.yields["new"], record.yields["rest"]
    errors = background**0.5, 0.01 * background, record.simulation_error
    sigma, limit = np.linalg.norm(errors) / signal, results.limits["60"]["140"]
    assert limit.expected == pytest.approx(norm.isf(0.025) * sigma, rel=0.02)
    assert limit.minus_2 < limit.minus_1 < limit.expected < limit.plus_1 < limit.plus_2
    assert (limit.observed, results.measurement, results.precision) == (None, {}, {})


def test_a_bias_in_the_weighting_of_a_searched_signal_is_caught(search):
    def bias(process, score):
        return 1 / 1.2 if process is SIGNALS[0] else 1

    methods = [
        search(AnalysisHistograms({"resolved": one})).tagging["resolved/patterns"].method
        for one in (channel(), channel(bias=bias))
    ]
    assert methods == ["weighted", "direct"]


def test_a_signal_that_no_fit_of_the_channel_names_changes_no_limit(quick, fit_files):
    """Here it is large, and its weighting is wrong."""

    def limit(other, **options):
        processes, searched = (*synthetic.RESOLVED, SIGNALS[0], other), ("light", "heavy")
        made = synthetic.resolved(20_000, processes=processes, searched=searched, **options)
        folder = fit_files(common=COMMON, light=point("light", 60))
        found = quick(AnalysisHistograms({"resolved": made}), configurations=folder, measurement=ON)
        return found.tagging["resolved/patterns"].method, found.limits["60"]["140"].expected

    large = replace(SIGNALS[1], total=1000 * SIGNALS[1].total)
    disturbed = limit(large, bias=lambda process, score: 1 / 1.5 if process is large else 1)
    assert disturbed == ("weighted", pytest.approx(limit(SIGNALS[1])[1], rel=1e-6))


def test_a_limit_from_a_fit_that_describes_the_data_badly_says_so(search):
    results = search(inject={"signals": {"heavy": 60}})
    right, wrong = (results.limits[mass]["140"].goodness_of_fit for mass in ("130.5", "60"))
    assert wrong < 0.01 < 0.9 < right
    (warning,) = (one for one in results.warnings if "badly" in one)
    assert warning.startswith("The light fit describes the injected data at 140/fb badly")


def test_an_injected_signal_comes_back_at_its_point_and_rate(search):
    found = search(inject={"signals": {"heavy": 12}}).limits
    right, wrong = found["130.5"]["140"], found["60"]["140"]
    assert list(found) == ["60", "130.5"]
    assert right.best_fit == pytest.approx(0.012, rel=0.002)
    assert right.best_fit_low < 0.012 < right.best_fit_high < right.observed
    assert right.significance > 3 > 1 > wrong.significance
    assert right.delta_chi2 == 0
    assert wrong.delta_chi2 > 9


def test_the_points_are_compared_in_the_same_bins(quick, fit_files):
    """The true point's own bins are so coarse that a similar signal's fit sees more."""
    similar = replace(SIGNALS[0], sample="heavy", total=200, score=(3, 0.9), tags=3.0)
    processes, searched = (*synthetic.RESOLVED, SIGNALS[0], similar), ("light", "heavy")
    made = synthetic.resolved(20_000, processes=processes, searched=searched)
    region = "Name: all, RegionPath: resolved/patterns, Variable: score, Binning: [0, 0.2, 1]"
    coarse = f"Regions: [{{{region}}}]"
    folder = fit_files(common=COMMON, light=point("light", 60), heavy=point("heavy", 130) + coarse)

    def injected(size):
        settings = {"measurement": ON, "inject": {"signals": {"heavy": size}}}
        return quick(AnalysisHistograms({"resolved": made}), configurations=folder, **settings)

    results = injected(3)
    right, wrong = (results.limits[mass]["140"] for mass in ("130", "60"))
    assert wrong.significance > max(3, right.significance)
    assert right.delta_chi2 == 0
    assert wrong.delta_chi2 > 4
    assert "The largest Z need not be" in str(results)
    assert injected(0.001).limits["60"]["140"].delta_chi2 is None


def test_the_background_is_as_simulated_without_a_signal(search, tmp_path):
    results = search()
    workspace = json.loads((tmp_path / results.limits["60"]["140"].workspace).read_text())
    scales = json.loads((tmp_path / "fit_inputs/light_140_limit/scales.json").read_text())
    data = sum(np.sum(np.divide(o["data"], scales[o["name"]])) for o in workspace["observations"])
    light = [one.yields for one in results.bins if one.fit == "light"]
    with_signal = sum(n for one in light for name, n in one.items() if name != "new")
    tops = sum(one["tops"] + one["signal"] for one in light)
    assert data == pytest.approx(with_signal + tops * 0.002 / 0.998, rel=1e-9)


def test_toys_agree_with_the_formulas_and_catch_a_wrong_one(search, monkeypatch):
    # The formulas need bins with many simulated events.
    common = COMMON.replace("Split: tags, ", "Binning: [0, 0.2, 0.4, 0.7, 1], ")
    limit = search(common=common, toys={"count": 2000}).limits["60"]["140"]
    assert abs(limit.toy_cls - 0.05) < 2.5 * limit.toy_cls_error < 0.025

    right = limits.Limits.expected
    monkeypatch.setattr(limits.Limits, "expected", lambda *given: 0.7 * right(*given))
    results = search(common=common, toys={"count": 2000})
    limit = results.limits["60"]["140"]
    assert limit.toy_cls - 0.05 > 4 * limit.toy_cls_error
    assert any("Toys give CLs" in warning for warning in results.warnings)


def test_data_give_limits_only_when_unblinded(search, tmp_path):
    with_data = channel(data=(100, lambda process: 1.0))
    observed = {"luminosity": 100}
    common = COMMON.replace("Variable: score", "Variable: score, Binning: [0, 0.2, 0.4, 0.8, 1]")
    results = search(
        AnalysisHistograms({"resolved": blinded(with_data)}), common, observed=observed
    )
    assert [list(row) for row in results.limits.values()] == [["140"]] * 2
    assert not any(one.data for row in results.limits.values() for one in row.values())
    assert len(results.background_only) == 2
    assert not list(tmp_path.glob("workspaces/*observed*"))

    results = search(AnalysisHistograms({"resolved": with_data}), observed=observed)
    limit = results.limits["60"]["100"]
    assert limit.data == "observed"
    assert limit.goodness_of_fit > 0.01
    assert limit.minus_2 < limit.observed < limit.plus_2
    assert results.limits["60"]["140"].observed is None

    write_report(results, tmp_path)
    results.save(tmp_path / "results.json")
    assert Results.load(tmp_path / "results.json") == results
    page = (tmp_path / "report.html").read_text()
    assert "<h1>Limits on B(&lt;new&gt;)</h1>" in page
    assert "No precision" not in page + str(results)
    assert (tmp_path / "figures/limits.pdf").exists()
    assert (tmp_path / "tables/limits.csv").read_text().count("\n") == 5


def test_a_signal_that_lacks_one_of_its_channels_is_refused(found, search):
    both = AnalysisHistograms(found.channels | {"boosted": synthetic.boosted(500)})
    with pytest.raises(ConfigError, match="light has no events for the boosted channel"):
        search(both, COMMON.replace("resolved/patterns, Split: tags", "boosted/candidates"))


def test_a_limit_past_the_bounds_gives_no_number(search):
    limit = search(common=COMMON.replace("[0, 100]", "[0, 1.01]"), luminosities=[0.1]).limits["60"]
    assert (limit["0.1"].status, limit["0.1"].expected) == ("failed", None)
    assert "upper bound" in limit["0.1"].reason


def test_a_thin_signal_costs_only_what_its_error_at_the_limit_does(search):
    def expected(share):
        signals = [replace(one, total=100 * one.total, share=share) for one in SIGNALS]
        processes, searched = (*synthetic.RESOLVED, *signals), ("light", "heavy")
        made = synthetic.resolved(20_000, processes=processes, searched=searched)
        return search(AnalysisHistograms({"resolved": made})).limits["60"]["140"].expected

    assert expected(0.03) == pytest.approx(expected(1), rel=0.15)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"b": point("heavy", 60)}, "same General.Limit.Point"),
        ({"b": point("heavy", "null")}, "one scan"),
        ({"common": COMMON.replace("[0, 100]", "[-1, 100]")}, "Bounds from 0"),
    ],
)
def test_fit_files_that_make_no_scan_are_refused(fit_files, texts, message):
    with pytest.raises(ConfigError, match=message):
        read_fit_files(fit_files(**{"common": COMMON, "a": point("light", 60)} | texts))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"inject": {"vcb": 0.05}}, "keeps .Vcb. at"),
        ({"inject": {"signals": {"light": 1000}}}, "negative background"),
        ({"measurement": {"enabled": False}}, "limits are set with"),
        ({"configurations": None, "inject": {"signals": {"light": 1}}}, "no fit file has"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(search, settings, message):
    with pytest.raises(ConfigError, match=message):
        search(**settings)
