"""Nothing in an output folder is lost: no file of the user's, and no trained network."""

import resource
import shutil
import tempfile

import pytest
from analyses import invoke

import vcb_coffea as vcb
from vcb_coffea import files
from vcb_coffea.errors import ConfigError
from vcb_coffea.pipeline.cache.folder import OutputFolder

HERE = vcb.RunOptions(workers=0)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_run_loses_no_file_that_it_did_not_write(baseline, tmp_path):
    out = baseline.copy_of_output(tmp_path / "out")
    tagged = next(out.glob("tagged/wjets.*")).relative_to(out)
    mine = (
        *("histograms.root", "results.json", "report.html", "analysis.resolved.yml", "notes.txt"),
        *("workspaces/boosted_140.json", f"{tagged}/mine.parquet", "tagged/mine.parquet"),
        *("classifiers/boosted/fold_0/assignment.npz", "classifiers/resolved/README"),
    )
    for name in mine:
        (out / name).write_text(f"my {name}")
    (out / "stages/classifiers.resolved.json").unlink()
    # This tags again, and makes no workspace at 140/fb.
    changes = {"margins": {"max_msd": 125}, "fit": {"luminosities": 300}}
    vcb.prepare_analysis(baseline.file, out, HERE)
    vcb.run_analysis(vcb.Analysis.load(baseline.file).changed(**changes), out, HERE)
    left = set(contents(out).values())
    assert [name for name in mine if f"my {name}".encode() not in left] == []
    assert (out / "kept/1/histograms.root").read_text() == "my histograms.root"
    assert vcb.Results.load(out / "results.json").luminosities == [300]


def test_a_linked_classifier_is_left_where_it_is(baseline, tmp_path):
    out = baseline.copy_of_output(tmp_path / "out")
    linked = shutil.move(out / "classifiers/boosted", tmp_path / "linked")
    (out / "classifiers/boosted").symlink_to(linked)
    other = vcb.Analysis.load(baseline.file).changed(boosted={"classifier": {"seed": 2}})
    vcb.prepare_analysis(other, out, HERE)
    assert contents(linked) == contents(baseline.out / "classifiers/boosted")
    assert contents(linked) != contents(out / "classifiers/boosted")


def test_a_trial_keeps_the_trained_classifiers_and_is_marked(baseline, tmp_path):
    out = baseline.copy_of_output(tmp_path / "out")
    more = baseline.altered("wjets", tmp_path / "more.parquet", 1)
    analysis = vcb.Analysis.load(baseline.file).changed(samples={"wjets": {"files": more}})
    (tmp_path / "analysis.yml").write_text(analysis.to_yaml())
    printed = invoke("run", tmp_path / "analysis.yml", "-o", out, "--max-files", 1, "--workers", 0)
    for text in (printed, (out / "report.html").read_text()):
        assert "A trial on at most 1 file" in text
    assert vcb.Results.load(out / "results.json").is_trial
    assert vcb.fit_analysis(analysis, out).is_trial
    assert contents(baseline.out / "classifiers").items() < contents(out / "classifiers").items()


def test_publishing_never_shows_new_results_beside_old_files(tmp_path, monkeypatch):
    folder = OutputFolder(tmp_path)
    folder.publish("fits", "one", {"table.csv": b"old", "results.json": b"old"})

    def killed(location, content, write=files.write_bytes):
        if location.endswith("table.csv"):
            raise KeyboardInterrupt
        write(location, content)

    monkeypatch.setattr(files, "write_bytes", killed)
    with pytest.raises(KeyboardInterrupt):
        folder.publish("fits", "two", {"table.csv": b"new", "results.json": b"new"})
    assert not (tmp_path / "results.json").exists()
    assert folder.finished("fits", "one") is folder.finished("fits", "two") is None


@pytest.mark.parametrize("lost", ["histograms.root", "tagged/*/*"])
def test_a_full_disk_is_named_be_it_the_output_or_scratch(baseline, fill, tmp_path, lost):
    out = baseline.copy_of_output(tmp_path / "out")
    next(out.glob(lost)).unlink()
    place = tempfile.gettempdir() if lost == "histograms.root" else f"{out}/tagged"
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, before[1]))
    try:
        with pytest.raises(ConfigError, match=f"^{place}.*: cannot be written"):
            fill(baseline.file, out, progress=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not list(out.rglob("*.part"))
