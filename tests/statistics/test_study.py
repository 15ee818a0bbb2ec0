"""The counting fits, and what stands beside them."""

import json
from dataclasses import replace

import numpy as np
import pytest
import synthetic_histograms as synthetic
from scipy.stats import beta

from vcb_coffea.errors import ConfigError, FormatError
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.results.results import Results

PINNED = {"d_bc": 0.9, "boosted_score": 0.85, "resolved_score": 0.9}
PARTS = ("stat", "flavour_tag", "d_bc", "mc_stat", "other_syst")
ON, OFF = {"enabled": True}, {"enabled": False}


def with_channels(histograms, **channels):
    return AnalysisHistograms(histograms.channels | channels)


def changed(channel, change):
    """A copy of a channel, with `change(name, histogram)` applied to each stored histogram."""
    copies = {name: histogram.copy() for name, histogram in channel.entries.items()}
    for name, histogram in copies.items():
        change(name, histogram)
    return ChannelHistograms(copies, channel.layout)


def test_parts_add_up_and_every_bin_has_its_minimum(studied):
    results, _ = studied
    assert all("only the linear measure" in warning for warning in results.warnings)
    for table in (results.precision, results.measurement):
        for one in (one for row in table.values() for one in row.values()):
            assert one.total == pytest.approx(np.linalg.norm([getattr(one, p) for p in PARTS]))
    assert min(one.effective_events for one in results.bins) >= 10


def test_curves_pass_through_the_quoted_numbers(studied):
    results, _ = studied
    for curve in results.curves[:3]:
        for key, one in results.precision[curve.fit].items():
            assert curve.total[curve.luminosity.index(float(key))] == pytest.approx(one.total)


def test_results_round_trip(studied, tmp_path):
    results, path = studied[0], tmp_path / "results.json"
    results.save(path)
    assert Results.load(path) == results
    path.write_text(json.dumps({"format_version": 3}))
    with pytest.raises(FormatError, match="version 3"):
        Results.load(path)


def test_pinned_yields_and_precision_by_hand(histograms, quick):
    results = quick(histograms, thresholds=PINNED, weighting=OFF)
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
        share, abs=0.015
    )


def test_one_part_chooses_and_the_other_is_quoted(histograms, quick):
    def more_signal_in(split):
        def change(name, histogram):
            if name == "three_tags/weighted/ttbar_cb":
                histogram.view()[:, split, ..., :4] *= 50
            elif name == "three_tags/direct/ttbar_cb":
                histogram.view().value[:, split, ..., :4] *= 50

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


def test_the_cuts_are_the_best_on_the_papers_terms(quick):
    """The simulation's error has no say: with far more of it at the top, the cut stays."""

    def noisier(name, histogram):
        if "/direct/" in name:
            histogram.view().variance[..., -2:] *= 1e6

    channel, settings = synthetic.resolved(), {"weighting": OFF, "min_effective_events": 0}
    plain, noisy = (
        quick(AnalysisHistograms({"resolved": one}), **settings)
        for one in (channel, changed(channel, noisier))
    )
    assert plain.thresholds == noisy.thresholds
    chosen, found = plain.precision["resolved"]["140"], AnalysisHistograms({"resolved": channel})
    for cut in (0.6, 0.8):
        pinned = quick(found, thresholds={"resolved_score": cut}, **settings)
        assert chosen.as_in_paper < pinned.precision["resolved"]["140"].as_in_paper


def test_injection_in_counts(histograms, quick):
    inject = {"vcb": 0.035, "lambda_bc": 0.8}
    fits = quick(histograms, inject=inject).asimov
    assert [one.vcb for one in fits] == pytest.approx([0.035] * 3, rel=1e-4)


def test_a_cut_between_edges_is_refused(histograms, quick):
    with pytest.raises(ConfigError, match=r"d_bc: 0\.87 is not a bin edge.*0\.85 or 0\.9"):
        quick(histograms, thresholds={"d_bc": 0.87})


def test_an_alternative_sample_is_in_no_nominal_summary(quick):
    name = synthetic.HOSTILE_NAME
    other = [replace(p, sample="other", d_bc=(5, 1)) for p in synthetic.BOOSTED if p.sample == name]
    both = {"processes": (*synthetic.BOOSTED, *other), "alternatives": {"gen": ("other", name)}}
    plain, found = (
        quick(AnalysisHistograms({"boosted": synthetic.boosted(3000, **more)}), thresholds=PINNED)
        for more in ({}, both)
    )
    for field in ("efficiencies", "cutflow", "scores", "bins"):
        assert getattr(found, field) == getattr(plain, field)


def test_gain_of_weighting_is_the_inverse_efficiency(histograms, quick):
    gain = quick(histograms, thresholds=PINNED).weighting_gains[1]
    assert (gain.channel, gain.process) == ("boosted", "signal")
    assert gain.weighted / gain.direct == pytest.approx(1 / beta.sf(0.9, 2, 0.7), rel=0.05)
    assert gain.weighted_with_maps < gain.weighted


def test_a_false_premise_is_noticed(histograms, studied, quick):
    for one in studied[0].efficiencies:
        assert one.values[0] == pytest.approx(beta.sf(one.d_bc, 2, 0.7), abs=4 * one.errors[0])

    def change(name, histogram):
        if name == f"candidates/direct/{synthetic.HOSTILE_NAME}":
            histogram.view().value[..., 5:, 2:] *= 2

    tilted = with_channels(histograms, boosted=changed(histograms.channels["boosted"], change))
    warnings = quick(tilted, weighting=OFF, thresholds=PINNED).warnings
    assert any("efficiency of top_bc depends" in warning for warning in warnings)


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
        assert "Too thin" in str(results)

    def test_an_empty_pinned_region(self, quick):
        found = synthetic.analysis(events=30)
        thresholds = {"d_bc": 0.999, "boosted_score": 0.999, "resolved_score": 0.999}
        results = quick(found, thresholds=thresholds, min_effective_events=0)
        assert {row["140"].status for row in results.precision.values()} == {"too_thin"}

    def test_no_signal(self, quick):
        channel = synthetic.resolved(2000, processes=synthetic.RESOLVED[1:])
        results = quick(AnalysisHistograms({"resolved": channel}), measurement=ON)
        for table in (results.precision, results.measurement):
            assert "no simulated signal" in table["resolved"]["140"].reason

    def test_no_channel_at_all(self, quick):
        results = quick(AnalysisHistograms({}), measurement=ON)
        assert {row["140"].status for row in results.measurement.values()} == {"absent"}

    def test_a_slice_with_no_event_in_a_bin_adds_an_uncertainty(self, quick):
        sparse = synthetic.Process("sparse", 3000, (0.5, 30), share=0.01)
        channel = synthetic.resolved(processes=(*synthetic.RESOLVED, sparse))
        unaware = ChannelHistograms(channel.entries, channel.layout)
        del unaware.entries["slice_totals"]
        results, without = (
            quick(AnalysisHistograms({"resolved": one}), thresholds=PINNED)
            for one in (channel, unaware)
        )
        (found,), (plain,) = results.bins, without.bins
        assert found.yields == plain.yields
        # No more than its share of the preselected background, nor than one of its events.
        added = np.sqrt(found.simulation_error**2 - plain.simulation_error**2)
        background = sum(found.yields.values()) - found.yields["signal"]
        assert 0.01 * background < added < min(0.1 * background, 30 * 140)
        errors = [one.precision["resolved"]["140"].mc_stat for one in (results, without)]
        assert errors[0] > errors[1]

    def test_a_slice_that_could_matter_is_named(self, quick):
        sparse = synthetic.Process("sparse", 30_000, (0.5, 30), share=0.0001)
        channel = synthetic.resolved(processes=(*synthetic.RESOLVED, sparse))
        warnings = quick(AnalysisHistograms({"resolved": channel}), thresholds=PINNED).warnings
        assert any("sparse has no simulated event in resolved_signal" in one for one in warnings)

    def test_negative_weights(self, histograms, quick):
        plain, signed = (
            quick(one, thresholds=PINNED | {"resolved_score": 0.7}).precision["combined"]["140"]
            for one in (histograms, synthetic.analysis(negative=0.2))
        )
        assert signed.stat == pytest.approx(plain.stat, rel=0.1)
        assert signed.mc_stat / plain.mc_stat == pytest.approx(1 / 0.6, rel=0.2)

    @pytest.mark.parametrize("events", [2, 10, 100])
    def test_few_events_of_both_signs_give_a_number_or_a_reason(self, quick, events):
        found = synthetic.analysis(events, negative=0.3)
        results = quick(found, min_effective_events=0, measurement=ON, toys={"count": 20})
        for table in (results.precision, results.measurement):
            for one in (row["140"] for row in table.values()):
                assert one.total > 0 if one.status == "ok" else one.reason and one.total is None
