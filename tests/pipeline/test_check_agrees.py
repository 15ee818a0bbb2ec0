"""`vcb check` and a run agree on whether the tag regions can be derived."""

from analyses import QUICK, fixture_samples

import vcb_coffea as vcb
from vcb_coffea.pipeline import check


def analysis_with(**changes):
    return vcb.Analysis.parse({"samples": fixture_samples(), **QUICK}, "test").changed(**changes)


def test_no_selected_ttbar_event_is_a_problem_for_both(refused):
    analysis = analysis_with(selection={"resolved_min_jets": 15})
    refused(analysis, "no selected b jets or no c jets")


def test_it_reads_on_where_only_the_first_events_fail(monkeypatch):
    monkeypatch.setattr(check, "FIRST_ENTRIES", 1)
    analysis = analysis_with(fit={"weighting": {"enabled": False}})
    assert check.check_analysis(analysis).problems == []
    monkeypatch.setattr(check, "_ENTRIES_FOR_THRESHOLDS", 1)
    (problem,) = check.check_analysis(analysis).problems
    assert problem.startswith("In the first 1 events of each file: ")
