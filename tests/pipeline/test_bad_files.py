import shutil

import pytest
import uproot
from analyses import DATA, assert_same_histograms, invoke, vcb

from vcb_coffea.errors import BadFileError, InputError, VcbError
from vcb_coffea.pipeline.check import check_analysis
from vcb_coffea.resources import bundled
from vcb_coffea.sources.detect import probe
from vcb_coffea.tagging.provenance import EventSources, write_provenance


def truncated(folder):
    (folder / "bad.root").write_bytes((DATA / "qcd.root").read_bytes()[:-2000])


def without_tree(folder):
    uproot.recreate(folder / "bad.root").close()


def damaged_inside(folder):
    content = bytearray((DATA / "top_jets.root").read_bytes())
    with uproot.open(DATA / "top_jets.root") as file:
        branch = next(b for b in file["Delphes"].itervalues() if b.name == "Particle.PID")
        start = int(branch.member("fBasketSeek")[0]) + 100
    content[start : start + 200] = bytes(200)
    (folder / "bad.root").write_bytes(content)


@pytest.mark.parametrize("spoil", [truncated, without_tree, damaged_inside, lambda _: None])
def test_a_bad_file_stops_the_run_unless_it_is_skipped(baseline, fill, tmp_path, spoil):
    spoil(tmp_path)
    out = baseline.copy_of_output(tmp_path / "out")
    analysis = baseline.with_files(wjets=[DATA / "wjets.root", tmp_path / "bad.root"])
    assert "bad.root" in check_analysis(analysis).problems[0]
    with pytest.raises(VcbError, match=r"bad\.root"):
        fill(analysis, out)
    assert len(list(out.glob("tagged/*/*.parquet"))) == 3

    skipping = fill(analysis, out, skip_bad_files=True)
    assert_same_histograms(skipping, baseline.histograms)
    assert list(skipping.provenance["skipped_files"]) == [str(tmp_path / "bad.root")]
    assert any("skipped" in caveat for caveat in skipping.caveats)


def test_a_file_with_no_entries_is_fine_but_an_empty_sample_is_not(
    baseline, fill, tmp_path, shared
):
    out, empty = baseline.copy_of_output(tmp_path / "out"), shared / "edge/no_events.root"
    found = fill(baseline.with_files(wjets=[empty, DATA / "wjets.root"]), out)
    assert_same_histograms(found, baseline.histograms)
    with pytest.raises(InputError, match="wjets: none of its files has any events"):
        fill(baseline.with_files(wjets=[empty]), out)


def test_a_taggers_training_events_cannot_be_analysed(baseline, fill, tmp_path):
    own = shutil.copytree(bundled("models") / "compact_sophon", tmp_path / "tagger")
    write_provenance(str(own), EventSources.of([probe(str(DATA / "wjets.root")).file_id]), {})
    out = baseline.copy_of_output(tmp_path / "out")
    with pytest.raises(InputError, match=r"wjets\.root: models\.sophon was trained on this file"):
        fill(baseline.analysis(models={"sophon": str(own)}), out)


def test_data_is_counted_and_never_skipped(baseline, fill, tmp_path):
    out, data = baseline.copy_of_output(tmp_path / "out"), [str(DATA / "wjets.root")]
    analysis = baseline.analysis(
        samples={"wjets": {"role": "data", "cross_section": None, "files": data}},
        fit={"observed": {"luminosity": 1}},
    )
    in_window = baseline.histograms.channels["boosted"]["cutflow"].project("dataset", "step")
    expected = in_window["wjets", "mass_window"].value / 25_000 * 60
    assert fill(analysis, out, unblind=True).channels["boosted"]["observed"].sum() == pytest.approx(
        expected
    )
    lacking = analysis.changed(samples={"wjets": {"files": [*data, str(tmp_path / "gone.root")]}})
    with pytest.raises(InputError, match="a data file cannot be skipped"):
        fill(lacking, out, skip_bad_files=True)


def test_the_error_is_short_and_the_traceback_is_behind_a_flag(tmp_path):
    truncated(tmp_path)
    arguments = "tag", tmp_path / "bad.root", "-o", tmp_path / "out", "--workers", 0
    error = invoke(*arguments, expect=1).partition("Error: ")[2]
    assert error.startswith(f"{tmp_path}/bad.root: truncated")
    assert len(error.splitlines()) == 2
    assert BadFileError.__name__ in vcb("--debug", *arguments, expect=1)
