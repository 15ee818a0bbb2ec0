"""The test of efficiency weighting against direct tagging."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import synthetic_histograms as synthetic

from vcb_coffea.config.fit import Weighting
from vcb_coffea.histograms.cells import read_cells
from vcb_coffea.histograms.layout import METHODS
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.statistics.studies.closure import closure_test

SIMULATED = {"boosted": synthetic.boosted, "resolved": synthetic.resolved}


def closure(channel, **settings):
    region = next(iter(channel.layout.regions))
    cells = (read_cells(channel, region, method) for method in METHODS)
    return closure_test(channel, region, *cells, Weighting(**settings))[0]


def everywhere(process, score):
    return 1 / 1.2


def signal_like(process, score):
    return np.where((score > 0.7) & (not process.is_wcb), 1 / 1.2, 1)


def test_a_sound_weighting_seldom_fails():
    found = [closure(synthetic.boosted(2000, seed, weights={})) for seed in range(20)]
    assert sum(one.method == "direct" for one in found) <= 1
    # The paired errors are neither too small nor too large.
    cells = [cell for one in found for cell in one.cells if cell.error > 0]
    assert np.std([(c.direct - c.weighted) / c.error for c in cells]) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("bias", [everywhere, signal_like])
@pytest.mark.parametrize("name", SIMULATED)
def test_a_bias_of_a_fifth_is_caught(name, bias):
    assert closure(SIMULATED[name](30_000, bias=bias, weights={})).method == "direct"


def test_weighting_that_fails_is_not_used(histograms, quick):
    spoilt = AnalysisHistograms(
        histograms.channels | {"boosted": synthetic.boosted(bias=everywhere)}
    )
    results = quick(spoilt)
    assert [one.method for one in results.tagging.values()] == ["direct", "weighted"]
    assert "boosted channel uses direct tagging" in results.warnings[0]
    direct = quick(spoilt, weighting={"enabled": False})
    assert results.precision["boosted"] == direct.precision["boosted"]


def test_what_it_cannot_exclude_enters_the_fit(one_fit):
    """With the test's verdict ignored, the planted bias is still within the fit's error."""
    settings = {"thresholds": {"resolved_score": 0.7}, "weighting": {"min_p_value": 0}}
    sound, spoilt = (
        one_fit(AnalysisHistograms({"resolved": channel}), "resolved", "count", **settings)
        for channel in (synthetic.resolved(30_000, bias=b) for b in (lambda *_: 1, signal_like))
    )
    missing = (sound.prediction.asimov - spoilt.prediction.asimov)[0]
    signal = sum(t.yields[0] for t in sound.prediction.templates if t.name == "signal")
    shift = missing / signal / 2
    assert shift > 2 * sound.precision().other_syst
    assert spoilt.precision().other_syst > 0.7 * shift


def test_more_simulated_events_exclude_a_smaller_bias_in_the_same_bins():
    channels = (synthetic.resolved(events, weights={}) for events in (30_000, 120_000))
    few, many = (closure(one, closure_precision=0.3).cells[0] for one in channels)
    assert many.weighted == pytest.approx(few.weighted, rel=0.3)
    assert many.error / many.weighted == pytest.approx(few.error / few.weighted / 2, rel=0.2)


def only_ttb(size):
    return lambda process, score: 1 / size if process.extra_flavour == 5 else 1.0


def test_a_bias_of_one_small_process_is_caught_and_named(quick):
    """tt+b is 1% of the background, and less than 10% of the tier."""
    processes = [
        replace(p, tags=2.0, share=2) if p.extra_flavour else p for p in synthetic.RESOLVED
    ]
    tagging = {}
    for size in (1, 1.3):
        channel = synthetic.resolved(processes=processes, bias=only_ttb(size), weights={})
        results = quick(AnalysisHistograms({"resolved": channel}), measurement={"enabled": True})
        tagging[size] = results.tagging["resolved/patterns"]
    assert (tagging[1].method, tagging[1.3].method) == ("weighted", "direct")
    assert max(tagging[1.3].cells, key=lambda cell: abs(cell.pull)).process == "ttb"


def test_each_process_has_the_error_that_it_scatters_by():
    pulls = defaultdict(list)
    for seed in range(15):
        channel = synthetic.resolved(4000, seed, weights={})
        cells = (read_cells(channel, "three_tags", method, str) for method in METHODS)
        found, _ = closure_test(
            channel,
            "three_tags",
            *cells,
            Weighting(),
            process_of=lambda c: f"{c['tops']}{c['extra_flavour']}",
        )
        for cell in found.cells:
            pulls[cell.process].append((cell.direct - cell.weighted) / cell.error)
    assert {"20", "25", "00"} <= set(pulls)
    for name in ("20", "25", "00"):
        assert np.std(pulls[name]) == pytest.approx(1, abs=0.3)


def test_the_results_give_the_total_for_each_form_of_the_tilt(histograms, studied, one_fit):
    quoted = studied[0].measurement["resolved"]["140"]
    assert quoted.by_closure_form["log"] == quoted.total
    for form in ("sqrt", "linear"):
        total = one_fit(histograms, "resolved", weighting={"closure_form": form}).precision().total
        assert quoted.by_closure_form[form] == pytest.approx(total)
        assert total != pytest.approx(quoted.total)


def test_too_few_events_test_nothing():
    found = closure(synthetic.resolved(5))
    assert (found.method, found.p_value) == ("direct", None)
