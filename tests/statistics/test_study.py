import json

import numpy as np
import pytest
import synthetic_histograms as synthetic
from scipy.stats import beta

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.errors import ConfigError, FormatError
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.statistics.results import Results
from vcb_coffea.statistics.source import HistogramSource

PINNED = {"d_bc": 0.9, "boosted_score": 0.85, "resolved_score": 0.9}
PARTS = ("stat", "flavour_tag", "d_bc", "mc_stat", "other_syst")


def with_channels(histograms, **channels):
    return AnalysisHistograms(histograms.channels | channels)


def changed(channel, change):
    """A copy of a channel, with `change(name, histogram)` applied to each histogram."""
    copies = {name: histogram.copy() for name, histogram in channel.items()}
    for name, histogram in copies.items():
        change(name, histogram)
    return ChannelHistograms(copies, channel.tuning_fraction)


def test_parts_add_up_and_every_bin_has_its_minimum(studied):
    results, _ = studied
    assert not results.warnings
    for table in (results.precision, results.shape_precision):
        for one in (one for row in table.values() for one in row.values()):
            assert one.total == pytest.approx(np.linalg.norm([getattr(one, p) for p in PARTS]))
    assert min(one.effective_events for one in results.bins) >= 10
    assert all(gain.shape < gain.count for gain in results.shape_gains)
    assert len(results.shape_gains) == 9


def test_curves_pass_through_the_quoted_numbers(studied):
    results, _ = studied
    for curve in results.curves[:3]:
        for key, one in results.precision[curve.fit].items():
            assert curve.total[curve.luminosity.index(float(key))] == pytest.approx(one.total)


def test_results_round_trip(studied, tmp_path):
    results, path = studied[0], tmp_path / "results.json"
    results.save(path)
    assert Results.load(path) == results
    path.write_text(json.dumps({"format_version": 2}))
    with pytest.raises(FormatError, match="version 2"):
        Results.load(path)


def test_pinned_yields_and_precision_by_hand(histograms, quick):
    results = quick(histograms, thresholds=PINNED, weighting={"enabled": False})
    assert results.thresholds["140"] == PINNED | {"resolved_score_in_combination": 0.9}
    assert results.quoted_on == {"boosted": "all", "resolved": "all"}
    (region,) = (one for one in results.bins if one.region == "resolved_signal")
    signal, _, hadronic, rest = region.yields.values()
    assert signal == pytest.approx(35 * 140 * beta.sf(0.9, 3, 0.8), rel=0.03)
    r = 0.041**2 / 2
    slope, found = signal - hadronic * r / (1 - r), results.precision["resolved"]["140"]
    assert found.stat == pytest.approx(np.sqrt(signal + hadronic + rest) / slope / 2, rel=1e-4)
    assert found.mc_stat == pytest.approx(region.simulation_error / slope / 2, rel=2e-3)
    # Direct tagging drops only the 1% of events that are in a boosted region.
    (kept,) = (one for one in results.bins if one.region == "resolved_exclusive")
    assert kept.yields["signal"] / signal == pytest.approx(0.99, abs=0.005)


@pytest.mark.parametrize(("rule", "share"), [("boosted_regions", 0.9), ("w_candidate", 0.8)])
def test_overlap_with_weighting(histograms, quick, rule, share):
    bins = quick(histograms, thresholds=PINNED, overlap=rule).bins
    signal = {one.region: one.yields["signal"] for one in bins}
    assert signal["resolved_exclusive"] / signal["resolved_signal"] == pytest.approx(
        share, abs=0.01
    )


def test_one_part_chooses_and_the_other_is_quoted(histograms, quick):
    def more_signal_in(split):
        def change(name, histogram):
            if name == "weighted":
                histogram.view()[:, 1, :, split, :, :, :20] *= 50

        return AnalysisHistograms({"resolved": changed(histograms.channels["resolved"], change)})

    def study(found):
        results = quick(found, weighting={"min_p_value": 0})
        return results.thresholds["140"]["resolved_score"], results.bins[0].yields["signal"]

    cut, signal = study(AnalysisHistograms({"resolved": histograms.channels["resolved"]}))
    assert study(more_signal_in(1))[0] == cut
    looser, quoted = study(more_signal_in(0))
    assert looser < cut
    assert quoted / signal == pytest.approx(
        beta.sf(looser, 3, 0.8) / beta.sf(cut, 3, 0.8), rel=0.03
    )


def test_injection_in_counts_and_shapes(histograms, quick):
    inject = {"vcb": 0.035, "lambda_bc": 0.8}
    fits = quick(histograms, inject=inject, shape={"enabled": True}).asimov
    assert [one.vcb for one in fits] == pytest.approx([0.035] * 6, rel=1e-4)


def test_weighting_that_fails_its_closure_test_is_not_used(histograms, quick):
    spoilt = with_channels(histograms, boosted=synthetic.boosted(map_bias=1.3))
    results = quick(spoilt)
    assert [one.method for one in results.tagging.values()] == ["direct", "weighted"]
    assert "boosted channel uses direct tagging" in results.warnings[0]
    direct = quick(spoilt, weighting={"enabled": False})
    assert results.precision["boosted"] == direct.precision["boosted"]


def test_closure_test_seldom_fails_a_sound_weighting():
    settings = FitSettings(shape={"enabled": False}, thresholds=PINNED)
    found = [AnalysisHistograms({"boosted": synthetic.boosted(2000, seed)}) for seed in range(8)]
    assert min(HistogramSource(one, settings).tagging["boosted"].p_value for one in found) > 0.05


def test_gain_of_weighting_is_the_inverse_efficiency(histograms, quick):
    gain = quick(histograms, thresholds=PINNED).weighting_gains[1]
    assert (gain.channel, gain.process) == ("boosted", "signal")
    assert gain.weighted / gain.direct == pytest.approx(1 / beta.sf(0.9, 2, 0.7), rel=0.05)
    assert gain.weighted_with_maps < gain.weighted


def test_a_false_premise_is_noticed(histograms, studied, quick):
    for one in studied[0].efficiencies:
        assert one.values[0] == pytest.approx(beta.sf(one.d_bc, 2, 0.7), abs=4 * one.errors[0])

    def change(name, histogram):
        if name == "direct":
            histogram.view()[:, 0, 1, :, :, 10:, 8:] *= 2

    tilted = with_channels(histograms, boosted=changed(histograms.channels["boosted"], change))
    warnings = quick(tilted, weighting={"enabled": False}, thresholds=PINNED).warnings
    assert any("efficiency of top_bc depends" in warning for warning in warnings)


class TestObserved:
    def test_counts(self, histograms, quick):
        truth = quick(histograms, thresholds=PINNED, inject={"vcb": 0.05, "lambda_bc": 0.8})
        mu, r = (0.05 / 0.041) ** 2, 0.041**2 / 2
        counts = {}
        for one in truth.bins:
            signal, top_bc, hadronic, rest = one.yields.values()
            scale, less = 0.8 if "boosted" in one.region else 1, (1 - mu * r) / (1 - r)
            counts[one.region] = round(
                scale * (mu * signal + less * top_bc) + less * hadronic + rest
            )
        observed = {"luminosity": 140, "counts": counts}
        results = quick(histograms, thresholds=PINNED, observed=observed)
        for found, expected in zip(results.observed, truth.asimov, strict=True):
            ends = [found.vcb_low, found.vcb, found.vcb_high]
            assert ends == pytest.approx([expected.vcb_low, 0.05, expected.vcb_high], rel=0.01)
        assert results.diagnostics.workspace == "workspaces/combined_observed.json"
        assert "from the observed data" in str(results)

    def test_a_deficit_and_no_events(self, histograms, quick):
        counts = {"boosted_signal": 0, "boosted_calibration": 0, "resolved_signal": 4000}
        observed = {"luminosity": 140, "counts": counts}
        boosted, resolved, combined = quick(
            histograms, thresholds=PINNED, observed=observed
        ).observed
        assert (boosted.status, boosted.vcb, combined.status) == ("failed", None, "absent")
        assert resolved.mu < 0
        assert resolved.vcb == resolved.vcb_low == 0

    def test_sample(self, quick):
        channel = synthetic.boosted(data=(140, 2.0, 0.8))
        found = AnalysisHistograms({"boosted": channel})
        results = quick(found, observed={"luminosity": 140}, shape={"enabled": True})
        for one in (results.observed[0], results.observed[3]):
            assert one.mu == pytest.approx(2, abs=1.5 * (one.mu_high - one.mu_low))
            assert one.mu_low > 1
            assert one.lambda_bc == pytest.approx(0.8, abs=0.04)
        with pytest.raises(ConfigError, match="needs its luminosity"):
            quick(found)

    def test_faulty_settings(self, histograms, quick):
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


class TestThinInputs:
    def test_absent_and_empty_channels(self, histograms, quick):
        empty = changed(histograms.channels["boosted"], lambda _, histogram: histogram.reset())
        resolved = {"resolved": histograms.channels["resolved"]}
        for found, reason in (
            (AnalysisHistograms(resolved, {"boosted": "no bc score"}), "no bc score"),
            (with_channels(histograms, boosted=empty), "no simulated event"),
        ):
            precision = {fit: row["140"] for fit, row in quick(found).precision.items()}
            assert precision["resolved"].total > 0
            for one in (precision["boosted"], precision["combined"]):
                assert (one.status, one.total, one.workspace) == ("absent", None, None)
                assert reason in one.reason

    def test_too_thin_gives_a_workspace_and_no_number(self, quick, tmp_path):
        results = quick(synthetic.analysis(events=300), min_effective_events=1000)
        for row in results.precision.values():
            assert (row["140"].status, row["140"].total) == ("too_thin", None)
            assert (tmp_path / row["140"].workspace).exists()
        assert not results.curves
        assert "too thin" in str(results)

    def test_an_empty_pinned_region(self, quick):
        found = synthetic.analysis(events=30)
        thresholds = {"d_bc": 0.999, "boosted_score": 0.999, "resolved_score": 0.999}
        results = quick(found, thresholds=thresholds, min_effective_events=0)
        assert {row["140"].status for row in results.precision.values()} == {"too_thin"}

    def test_no_signal(self, histograms, quick):
        def change(name, histogram):
            if name in ("direct", "weighted"):
                histogram.view()[:, 1] *= 0

        found = AnalysisHistograms({"resolved": changed(histograms.channels["resolved"], change)})
        assert "no simulated signal" in quick(found).precision["resolved"]["140"].reason

    def test_a_sample_that_misses_the_signal_region_is_named(self, histograms, quick):
        results = quick(histograms, thresholds=PINNED, weighting={"enabled": False})
        assert any("wjets has no simulated event in the boosted" in w for w in results.warnings)

    def test_negative_weights(self, histograms, quick):
        plain = quick(histograms, thresholds=PINNED).precision["combined"]["140"]
        signed = quick(synthetic.analysis(negative=0.2), thresholds=PINNED).precision["combined"][
            "140"
        ]
        assert signed.stat == pytest.approx(plain.stat, rel=0.1)
        assert signed.mc_stat / plain.mc_stat == pytest.approx(1 / 0.6, rel=0.2)

    @pytest.mark.parametrize("events", [2, 10, 100])
    def test_few_events_of_both_signs_give_a_number_or_a_reason(self, quick, events):
        found = synthetic.analysis(events, negative=0.3)
        results = quick(found, min_effective_events=0, shape={"enabled": True}, toys={"count": 20})
        for table in (results.precision, results.shape_precision):
            for one in (row["140"] for row in table.values()):
                assert one.total > 0 if one.status == "ok" else one.reason and one.total is None
