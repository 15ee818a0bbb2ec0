"""Typed counts, a data sample, and blinding."""

import numpy as np
import pytest
import synthetic_histograms as synthetic
from blinding_helpers import blinded

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.statistics.study import run_fits

PINNED = {"d_bc": 0.9, "boosted_score": 0.85, "resolved_score": 0.9}
ON = {"enabled": True}


def test_counts(histograms, quick):
    truth = quick(histograms, thresholds=PINNED, inject={"vcb": 0.05, "lambda_bc": 0.8})
    mu, r = (0.05 / 0.041) ** 2, 0.041**2 / 2
    counts = {}
    for one in truth.bins:
        signal, top_bc, hadronic, rest = one.yields.values()
        scale, less = 0.8 if "boosted" in one.region else 1, (1 - mu * r) / (1 - r)
        counts[one.region] = round(scale * (mu * signal + less * top_bc) + less * hadronic + rest)
    results = quick(histograms, thresholds=PINNED, observed={"luminosity": 140, "counts": counts})
    for found, expected in zip(results.observed, truth.asimov, strict=True):
        assert found.vcb == pytest.approx(0.05, rel=0.01)
        ends = [found.vcb_low, found.vcb_high]
        assert ends == pytest.approx([expected.vcb_low, expected.vcb_high], rel=0.03)
    assert results.diagnostics.workspace == "workspaces/combined_observed.json"
    assert not results.blind


def test_a_deficit_and_no_events(histograms, quick):
    counts = {"boosted_signal": 0, "boosted_calibration": 0, "resolved_signal": 4000}
    observed = {"luminosity": 140, "counts": counts}
    boosted, resolved, combined = quick(histograms, thresholds=PINNED, observed=observed).observed
    assert (boosted.status, boosted.vcb, combined.status) == ("no_sensitivity", None, "absent")
    assert resolved.mu < 0
    assert resolved.vcb == resolved.vcb_low == 0


def test_faulty_settings(histograms, quick):
    with pytest.raises(ConfigError, match="either counts or a data sample"):
        quick(histograms, observed={"luminosity": 140})
    for counts, message in (
        ({"resolved_signal": 5}, "needs thresholds.resolved_score"),
        ({"boosted_signal": 5}, "both"),
        ({"resolved_signal": 5, "resolved_exclusive": 6}, "a part of"),
        ({"resolved_signal": 5.5}, "integer"),
    ):
        with pytest.raises(ConfigError, match=message):
            FitSettings.parse({"observed": {"luminosity": 1, "counts": counts}}, "fit")


@pytest.fixture(scope="module")
def with_data():
    return synthetic.boosted(data=(140, synthetic.truth(mu=3.0, lambda_bc=0.8)))


def test_a_sample(with_data, quick):
    found = AnalysisHistograms({"boosted": with_data})
    results = quick(found, observed={"luminosity": 140}, measurement=ON)
    fits = [one for one in results.observed if one.fit == "boosted"]
    assert [one.kind for one in fits] == ["count", "measurement"]
    for one in fits:
        assert one.mu == pytest.approx(3, abs=1.5 * (one.mu_high - one.mu_low))
        assert one.mu_low > 1
        assert one.lambda_bc == pytest.approx(0.8, abs=0.1)
    assert fits[-1].goodness_of_fit > 0.01
    drawn = [one for one in results.distributions if one.stage == "postfit"]
    total = sum(sum(one.data) for one in drawn if one.kind == "measurement")
    assert total == with_data.observed("candidates").sum()
    with pytest.raises(ConfigError, match="needs its luminosity"):
        quick(found)


def blind_study(channel, out, provenance):
    settings = FitSettings(luminosities=[140], toys={"count": 0}, observed={"luminosity": 140})
    histograms = AnalysisHistograms({"boosted": blinded(channel)}, provenance=provenance)
    return run_fits(histograms, settings, out)


def with_counts(channel, change):
    counts = channel.entries["candidates/observed/"].copy()
    change(counts.view())
    return ChannelHistograms({**channel.entries, "candidates/observed/": counts}, channel.layout)


@pytest.mark.parametrize("provenance", [{"blind": True}, {}])
def test_blind_results_have_no_fitted_value(with_data, tmp_path, provenance):
    results = blind_study(with_data, tmp_path, provenance)
    assert (results.blind, results.observed) == (True, [])
    assert not list(tmp_path.rglob("*observed*"))
    assert {one.stage for one in results.distributions} == {"control", "prefit", "background_only"}
    (tight, _) = (one for one in results.distributions if one.name == "boosted_tight")
    assert tight.data[-1] is None
    fit = results.background_only[-1]
    assert (fit.kind, fit.mu, fit.vcb) == ("measurement", None, None)
    assert fit.goodness_of_fit > 0.01
    assert not any("badly" in warning for warning in results.warnings)


def test_no_blind_output_depends_on_the_signal_enriched_counts(with_data, tmp_path):
    def more_signal(counts):
        counts[-3:, -3:] += 1000

    outputs = []
    for name, channel in (("a", with_data), ("b", with_counts(with_data, more_signal))):
        results, out = blind_study(channel, tmp_path / name, {"blind": True}), tmp_path / name
        written = {path.relative_to(out): path.read_bytes() for path in out.rglob("*.*")}
        outputs.append((results, written))
    assert outputs[0] == outputs[1]


def test_the_background_only_fit_notices_a_wrong_background(with_data, tmp_path):
    def distorted(counts):
        counts[:2, :1] = np.round(1.5 * counts[:2, :1])

    results = blind_study(with_counts(with_data, distorted), tmp_path, {"blind": True})
    assert results.background_only[-1].goodness_of_fit < 1e-3
    assert any("background-only boosted measurement" in warning for warning in results.warnings)
