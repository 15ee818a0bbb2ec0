"""The shipped processors, against a plain event loop and against themselves."""

from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from synthetic_events import THRESHOLDS, random_chunk, setup_for

from vcb_coffea import run_processor
from vcb_coffea.channels.classifier_inputs import classifier_inputs
from vcb_coffea.channels.regions import assign_regions
from vcb_coffea.events.arrays import as_dataset, flat
from vcb_coffea.histograms.channel import Box, overlap_limit
from vcb_coffea.pipeline.calibrate import count_outcomes
from vcb_coffea.pipeline.processors import read_processors


def run(channel, chunk, setup=None):
    """With a classifier whose score is known: it rises with the number of B1 jets."""
    setup = setup or setup_for()
    events = as_dataset(chunk, "ttbar")
    setup = replace(setup, maps=count_outcomes((setup.analysis, THRESHOLDS), events))

    class Known(read_processors(setup.analysis)[channel].load()):
        def classify(self, events):
            return np.minimum(flat(ak.sum(events.jets.region == 0, axis=1)), 4) / 4

    return run_processor(Known(setup), events)


def is_tagged(jet):
    return jet["prob_b"] >= THRESHOLDS.b2 or jet["prob_c"] >= THRESHOLDS.c2


def process_of(event, category):
    if event["is_wcb"]:
        return 0
    return 1 if category == "top_bc" else 2 if event["has_hadronic_w"] else 3


def test_boosted_yields_equal_an_event_loop():
    chunk, expected = random_chunk(400), np.zeros(4)
    for event in chunk.events.to_list():
        if (candidate := event["w_candidate"]) and candidate["d_bc"] >= 0.5:
            expected[process_of(event, candidate["category"])] += event["weight"] * 1e9
    histograms = run("boosted", chunk)
    found = histograms.yields([Box(d_bc=(0.5, 1))], "direct")
    np.testing.assert_allclose(found.nominal[:, 0], expected)
    cutflow = histograms["cutflow"].project("step")
    assert cutflow["all"].value == pytest.approx(chunk.totals.sum_weights * 1e9)
    assert cutflow["mass_window"].value == pytest.approx(chunk.totals.table[3, ..., 1].sum() * 1e9)


@pytest.mark.parametrize("channels", [("boosted", "resolved"), ("resolved",)])
def test_resolved_yields_and_overlap_equal_an_event_loop(channels):
    chunk, expected = replace(random_chunk(600), channels=channels), np.zeros((4, 3))
    if "boosted" not in channels:
        hidden = ak.mask(chunk.events.w_candidate, np.zeros(600, bool))
        chunk = replace(chunk, events=ak.with_field(chunk.events, hidden, "w_candidate"))
    for event in chunk.events.to_list():
        jets, candidate = event["jets"], event["w_candidate"]
        if event["n_leptons"] == 1 and len(jets) >= 4 and sum(map(is_tagged, jets)) >= 3:
            may_be_boosted = candidate and candidate["d_bc"] >= 0.5
            if "boosted" not in channels:
                may_be_boosted = event["has_fatjet"]
            kept = np.array([True, not may_be_boosted, not event["has_fatjet"]])
            expected[process_of(event, None)] += event["weight"] * 1e9 * kept
    limits = (overlap_limit(rule, 0.5, "direct") for rule in ("boosted_regions", "w_candidate"))
    boxes = [Box(), *(Box(d_bc=(-np.inf, limit)) for limit in limits)]
    np.testing.assert_allclose(run("resolved", chunk).yields(boxes, "direct").nominal, expected)


def test_w_to_bc_events_come_from_one_sample_only():
    chunk = random_chunk(300)
    whole, inclusive, signal = (
        run("boosted", chunk, setup_for(**keeps))
        for keeps in ({}, {"keeps_wcb": False}, {"keeps_others": False})
    )
    for name, only in (("direct", {"variation": "nominal"}), ("cutflow", {})):
        both = whole[name][only].project("is_wcb").values()
        assert both.all()
        np.testing.assert_allclose(inclusive[name][only].project("is_wcb").values(), both * [1, 0])
        np.testing.assert_allclose(signal[name][only].project("is_wcb").values(), both * [0, 1])


def test_flavour_variations_move_tagged_yields_but_not_the_total():
    setup = setup_for({"systematics": {"rate": {"up": 1.1}}})
    found = run("boosted", random_chunk(500), setup).yields([Box(), Box(score=(0.5, 1))], "direct")
    ratio = {name: up.sum(0) / found.nominal.sum(0) for name, up in found.variations.items()}
    assert ratio.pop("rate_up") == pytest.approx([1.1, 1.1])
    assert [total for total, _ in ratio.values()] == pytest.approx([1] * 15)
    assert ratio["ftag_b_B1_up"][1] > 1.01


@pytest.mark.parametrize(
    ("channel", "box"), [("boosted", Box((0.5, 1), (0.5, 1))), ("resolved", Box(score=(0.5, 0.75)))]
)
def test_weighting_agrees_with_direct_tagging_and_has_less_variance(channel, box):
    chunk = random_chunk(20_000)
    # With more b jets than this, an event keeps its own tags.
    chunk = replace(chunk, events=chunk.events[ak.sum(chunk.events.jets.flavour == 5, axis=1) <= 2])
    histograms = run(channel, chunk, setup_for({"resolved": {"samplings": 8}}))
    direct, weighted = (histograms.yields([box], method) for method in ("direct", "weighted"))
    variance = direct.covariance.sum()
    assert weighted.nominal.sum() == pytest.approx(direct.nominal.sum(), abs=3 * variance**0.5)
    assert weighted.covariance.sum() < 0.7 * variance
    assert 0 < weighted.map_toys.sum(axis=1).var() < variance
    shift = [y.variations["ftag_b_B1_up"].sum() / y.nominal.sum() - 1 for y in (direct, weighted)]
    assert shift[1] == pytest.approx(shift[0], rel=0.15)


@pytest.mark.parametrize("channel", ["boosted", "resolved"])
def test_a_chunk_with_no_events_gives_empty_histograms(channel):
    histograms = run(channel, random_chunk(0))
    assert not any(histogram.values().any() for histogram in histograms.values())


def test_data_is_counted_without_weights():
    chunk = random_chunk(200)
    histograms = run("boosted", chunk, setup_for(is_data=True))
    assert set(histograms) == {"observed"}
    assert histograms["observed"].sum() == chunk.totals.events_at("mass_window")


def test_the_boosted_classifier_sees_nothing_of_the_candidates_content():
    events = assign_regions(as_dataset(random_chunk(50), "ttbar"), THRESHOLDS)
    events = events[~ak.is_none(events.w_candidate)]
    bare = ak.with_field(events, events.w_candidate[["pt", "eta", "phi", "mass"]], "w_candidate")
    full, blind = (classifier_inputs(e, "boosted", 5) for e in (events, bare))
    np.testing.assert_array_equal(full.features, blind.features)
    np.testing.assert_array_equal(full.lengths, 3 + np.minimum(flat(ak.num(events.jets)), 5))
    np.testing.assert_allclose(full.vectors[full.offsets[:-1] + 2, 3], events.w_candidate.E, 1e-5)
