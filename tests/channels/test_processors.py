"""The shipped processors, against a plain event loop and against themselves."""

from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from channel_helpers import run, setup_for, trained_assignment, with_responses
from synthetic_events import THRESHOLDS, random_chunk

import vcb_coffea as vcb
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.dataset import as_dataset
from vcb_coffea.histograms.cells import read_cells


def n_tags(event):
    return sum(j["prob_b"] >= THRESHOLDS.b2 or j["prob_c"] >= THRESHOLDS.c2 for j in event["jets"])


def nominal(histogram, *axes):
    return histogram[{"variation": "nominal"}].project(*axes)


def test_boosted_yields_equal_an_event_loop():
    chunk = random_chunk(400)
    histograms = run("boosted", chunk)
    found = nominal(histograms["direct"], "is_wcb", "category", "d_bc")
    expected = found.copy().reset()
    for event in chunk.events.to_list():
        if candidate := event["w_candidate"]:
            place = event["is_wcb"], candidate["category"], candidate["d_bc"]
            expected.fill(*place, weight=event["weight"] * 1e9)
    np.testing.assert_allclose(found.values(), expected.values(), atol=1e-9)
    np.testing.assert_allclose(found.variances(), expected.variances())
    cutflow = histograms["cutflow"].project("step")
    assert list(cutflow.axes[0]) == ["all", "trigger", "w_candidate", "mass_window"]
    assert cutflow["all"].value == pytest.approx(chunk.totals.sum_weights * 1e9)
    assert cutflow["mass_window"].value == pytest.approx(expected.sum().value)
    assert nominal(histograms["msd"], "msd").sum().value == pytest.approx(expected.sum().value)


@pytest.mark.parametrize("channels", [("boosted", "resolved"), ("resolved",)])
def test_resolved_yields_and_overlap_equal_an_event_loop(channels):
    chunk = replace(random_chunk(600), channels=channels)
    if "boosted" not in channels:
        hidden = chunk.events.large_jets[:, :0]
        chunk = replace(chunk, events=ak.with_field(chunk.events, hidden, "large_jets"))
    histograms = run("resolved", chunk)
    found = nominal(histograms["direct"], "d_bc")
    expected = found.copy().reset()
    for event in chunk.events.to_list():
        if event["n_leptons"] == 1 and len(event["jets"]) >= 4 and n_tags(event) >= 3:
            d_bc = (event["w_candidate"] or {"d_bc": -1})["d_bc"] if "boosted" in channels else 0.99
            expected.fill(d_bc if event["has_fatjet"] else -2, weight=event["weight"] * 1e9)
    np.testing.assert_allclose(found.values(), expected.values(), atol=1e-9)
    steps = histograms["cutflow"].project("step")
    assert steps["three_tags"].value == pytest.approx(expected.sum().value)


def test_w_to_bc_events_come_from_one_sample_only():
    chunk = random_chunk(300)
    whole, inclusive, signal = (
        run("boosted", chunk, setup_for(chunk, **keeps))
        for keeps in ({}, {"keeps_wcb": False}, {"keeps_others": False})
    )
    for name, only in (("direct", {"variation": "nominal"}), ("cutflow", {})):
        both = whole[name][only].project("is_wcb").values()
        assert both.all()
        np.testing.assert_allclose(inclusive[name][only].project("is_wcb").values(), both * [1, 0])
        np.testing.assert_allclose(signal[name][only].project("is_wcb").values(), both * [0, 1])


def test_flavour_variations_move_tagged_yields_but_not_the_total():
    chunk = random_chunk(500)
    histograms = run("boosted", chunk, setup_for(chunk, {"rate": {"up": 1.1}}))
    for name in ("direct", "msd"):
        totals = histograms[name].project("variation")
        ratios = dict(zip(totals.axes[0], totals.values() / totals["nominal"].value, strict=True))
        assert ratios.pop("rate_up") == pytest.approx(1.1)
        assert list(ratios.values()) == pytest.approx([1] * 16)
    tight = histograms["direct"][{"score": slice(0.5j, None)}].project("variation")
    assert tight["ftag_b_B1_up"].value > 1.01 * tight["nominal"].value


@pytest.fixture(scope="module")
def large():
    chunk = random_chunk(6000)
    return chunk, with_responses(setup_for(chunk, changes={"resolved": {"samplings": 6}}), chunk)


def exact_classifier(channel, chunk, setup):
    processor = vcb.shipped_processor(channel)(setup, channel)
    events = processor.selected(as_dataset(chunk, "ttbar"))
    return trained_assignment(processor, events, flat(events.entry) % 3)


@pytest.mark.parametrize(
    ("channel", "region", "is_exact"),
    [
        ("boosted", "candidates", True),
        ("boosted", "candidates", False),
        ("resolved", "patterns", True),
        ("resolved", "three_tags", False),
    ],
)
def test_weighting_agrees_with_direct_tagging_and_has_less_variance(
    large, channel, region, is_exact
):
    chunk, setup = large
    classifier = exact_classifier(channel, chunk, setup) if is_exact else None
    histograms = run(channel, chunk, setup, classifier)
    direct, weighted = (read_cells(histograms, region, m).of("all") for m in ("direct", "weighted"))
    axes = direct.layout.axes
    place = dict(zip((a.name for a in axes), np.indices(direct.layout.shape), strict=True))
    tight = place["tags"] < 4 if "tags" in place else place["score"] >= 4 * (channel == "resolved")
    members = (tight & (place["d_bc"] >= 4 * (channel == "boosted"))).reshape(1, -1) * 1.0

    def sums(cells):
        return dict(zip(cells.variations, cells.values.sum(axis=0) @ members[0], strict=True))

    (variance,), (smaller,) = (
        c.variances(members, "signal", "background") for c in (direct, weighted)
    )
    tagged, expected = sums(direct), sums(weighted)
    assert expected["nominal"] == pytest.approx(tagged["nominal"], abs=3 * variance**0.5)
    assert 0 < smaller < 0.8 * variance
    of_response = sum(
        (n - expected["nominal"]) ** 2 for k, n in expected.items() if "response" in k
    )
    assert 0 < of_response < variance
    rises = [one["ftag_b_B1_up"] / one["nominal"] - 1 for one in (tagged, expected)]
    assert rises[1] == pytest.approx(rises[0], rel=0.15, abs=2e-3)


def test_weighting_keeps_the_total_under_every_variation(large):
    chunk, setup = large
    histograms = run("boosted", chunk, setup, exact_classifier("boosted", chunk, setup))
    totals = histograms["weighted"].project("variation").values()
    preselected = histograms["cutflow"].project("step")["mass_window"].value
    np.testing.assert_allclose(totals, preselected, rtol=1e-9)


@pytest.mark.parametrize("channel", ["boosted", "resolved"])
def test_a_chunk_with_no_events_gives_empty_histograms(large, channel):
    chunk, setup = large
    classifier = exact_classifier(channel, chunk.rows(0, 200), setup)
    histograms = run(channel, random_chunk(0), setup, classifier)
    assert not any(histogram.values().any() for histogram in histograms.values())


def test_data_is_counted_without_weights_and_is_blind_by_default():
    chunk = random_chunk(200)
    setup = setup_for(chunk, role="data")
    histograms = run("boosted", chunk, replace(setup, unblind=True))
    assert histograms["observed"].sum() == chunk.totals.events_at("mass_window")
    assert histograms["msd/observed"].sum() == histograms["observed"].sum()
    assert np.isnan(run("boosted", chunk, setup)["observed"].values()).all()


def test_a_region_takes_its_own_cuts_axes_and_truth_labels():
    class Own(vcb.shipped_processor("resolved")):
        def regions(self):
            met = vcb.Observable(lambda events: events.met.pt, [20, 50, 100])
            cuts = {"two_b": lambda n: n.B1 >= 2}
            return {"own": vcb.Region({"met": met}, lambda e: ak.num(e.jets) == 5, cuts)}

        def truth(self, events):
            return super().truth(events) | {"forward": np.abs(flat(events.lepton.eta)) > 1}

    chunk, expected = random_chunk(1500), np.zeros((2, 2))
    for event in chunk.events.to_list():
        n_b1, met = sum(jet["prob_b"] >= THRESHOLDS.b1 for jet in event["jets"]), event["met"]["pt"]
        if (event["n_leptons"], len(event["jets"])) == (1, 5) and n_b1 >= 2 and 20 <= met <= 100:
            expected[int(abs(event["lepton"]["eta"]) > 1), int(met >= 50)] += event["weight"] * 1e9
    found = np.zeros((2, 2))
    for labels, values, _ in run("resolved", chunk, processor=Own).parts("own", "direct", "ttbar"):
        found[int(labels["forward"])] += values[:, 0].sum(axis=0)
    assert expected.all()
    np.testing.assert_allclose(found, expected)


def test_a_weighted_region_cannot_read_the_tags_that_are_summed_over(large):
    def processor(weighted):
        class Own(vcb.shipped_processor("resolved")):
            def regions(self):
                cut = lambda events: ak.any(events.jets.prob_b > 0.9, axis=1)  # noqa: E731
                return {"own": vcb.Region(where=cut, weighted=weighted)}

        return Own

    chunk, setup = large[0].rows(0, 100), large[1]
    assert run("resolved", chunk, setup, processor=processor(False))["direct"].values().any()
    with pytest.raises(AttributeError, match="prob_b"):
        run("resolved", chunk, setup, processor=processor(True))


def test_a_preselection_cannot_be_looser_than_what_tagging_kept():
    class Loose(vcb.shipped_processor("resolved")):
        def preselect(self, events, cuts):
            cuts.add("three_jets", ak.num(events.jets) >= 3)

    with pytest.raises(ConfigError, match=r"3 jets.*selection.resolved_min_jets = 4"):
        run("resolved", random_chunk(100), processor=Loose)
