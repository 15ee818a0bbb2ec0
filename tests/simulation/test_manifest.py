import itertools

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.config.analysis import Analysis
from vcb_coffea.errors import FormatError
from vcb_coffea.simulation.manifest import Job, Manifest
from vcb_coffea.simulation.options import slices_from
from vcb_coffea.simulation.snippet import snippet


def job(span, generated=None):
    size, generated = len(span), generated or len(span)
    return Job(
        events=size,
        generated=generated,
        weight=size,
        generated_weight=generated,
        generator_cross_section=7.0,
        file=f"{span.start}.root",
        first=span.start,
        size=size,
        seed=1,
    )


def save(output, piece):
    record = Manifest(slice=piece, unfiltered_cross_section=10.0, jobs=[job(range(30), 40)])
    record.save(output / piece.sample / piece.name)


@given(st.integers(1, 60), st.integers(0, 40), st.integers(1, 9), st.integers(1, 9), st.randoms())
def test_resuming_covers_each_event_once(events, more, per_job, later_per_job, random):
    record = Manifest(slice=slices_from("ttbar")[0])
    record.jobs = [job(span) for span in record.missing(events, per_job) if random.random() < 0.5]
    done = [range(each.first, each.first + each.size) for each in record.jobs]
    rest = record.missing(events + more, later_per_job)
    assert sorted(itertools.chain(*done, *rest)) == list(range(events + more))


def test_cross_section_is_after_the_filter():
    record = Manifest(
        slice=slices_from("qcd")[0], jobs=[job(range(10), 40), job(range(10, 20), 60)]
    )
    assert record.cross_section == pytest.approx(7 * 0.2)
    record.unfiltered_cross_section = 100.0
    assert record.cross_section == pytest.approx(20)


def test_snippet_is_an_analysis_file(tmp_path):
    ttbar = slices_from("ttbar", pt="0,200,inf")
    for piece in (*ttbar, *slices_from("ttbar_cb"), *slices_from("qcd")):
        save(tmp_path, piece)
    text = snippet(tmp_path)
    assert "INCOMPLETE" not in text
    (tmp_path / "analysis.yml").write_text(text)
    samples = Analysis.load(tmp_path / "analysis.yml").samples
    assert set(samples) == {"ttbar", "ttbar_cb"}
    assert samples["ttbar_cb"].replaces == "ttbar"
    assert samples["ttbar"].slices["pt200-inf"].cross_section == 7.5


def test_snippet_gives_each_enriched_slice_its_channel(tmp_path):
    for channel in ("resolved", "boosted"):
        save(tmp_path, slices_from("ttbar", enrich=channel)[0])
    slices = yaml.safe_load(snippet(tmp_path))["samples"]["ttbar"]["slices"]
    assert {name: entry["channels"] for name, entry in slices.items()} == {
        "resolved": "resolved",
        "boosted": "boosted",
    }


def test_snippet_has_each_charged_higgs_mass_as_a_search(tmp_path):
    for mass in ("130", "92.5"):
        save(tmp_path, slices_from("ttbar_hplus", mass=mass)[0])
    text = snippet(tmp_path)
    samples = yaml.safe_load(text)["samples"]
    assert set(samples) == {"ttbar_hplus_130", "ttbar_hplus_92p5"}
    assert all(entry["role"] == "search" and "replaces" not in entry for entry in samples.values())
    assert "INCOMPLETE" not in text


def test_snippet_names_a_missing_slice(tmp_path):
    save(tmp_path, slices_from("ttbar", w_decay="cq")[0])
    assert "INCOMPLETE: ttbar has no slice for pT from 0 to inf GeV with W → uq" in snippet(
        tmp_path
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format_version": 3}', "version 3"), ("[", "damaged"), ("[]", "damaged")],
)
def test_unreadable_manifest(tmp_path, text, message):
    (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(FormatError, match=message):
        Manifest.load(tmp_path)
