"""Taking up a folder again loses neither events nor a user's files."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest
from analyses import DATA, command

from vcb_coffea.errors import ConfigError, FormatError
from vcb_coffea.simulation.manifest import Manifest
from vcb_coffea.simulation.options import slices_from
from vcb_coffea.simulation.production import produce
from vcb_coffea.simulation.snippet import snippet

MOMENTA = "ParticleFlowCandidate.PT"
FIRST, SECOND = "events_000000000.root", "events_000000003.root"


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def finished(environment, tmp_path_factory):
    output = tmp_path_factory.mktemp("finished")
    produce(slices_from("qcd"), output, 6, environment, events_per_job=3)
    return output


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "samples") / "qcd/all"


@pytest.fixture
def resume(folder, environment):
    def run(events=6, per_job=3, **options):
        slices = slices_from("qcd", **options)
        return produce(slices, folder.parents[1], events, environment, events_per_job=per_job)[0]

    return run


def test_only_a_lost_job_is_made_again(folder, resume, leaf):
    kept, lost = (folder / FIRST).read_bytes(), leaf(folder / SECOND, MOMENTA).to_list()
    (folder / SECOND).unlink()
    assert resume().events == 6
    assert (folder / FIRST).read_bytes() == kept
    assert leaf(folder / SECOND, MOMENTA).to_list() == lost


def test_files_of_the_user_stay(folder, resume):
    shutil.copy(folder / FIRST, folder / "events_merged.root")
    (folder / ".job-notes").mkdir()
    (folder / ".job-notes/pythia.cmnd").write_text("Tune:pp = 14\n")
    before = contents(folder)
    assert resume().events == 6
    assert contents(folder) == before


@pytest.mark.parametrize("kind", ["copy", "text"])
def test_a_foreign_file_under_the_name_of_a_job_is_refused(folder, resume, kind):
    content = (folder / FIRST).read_bytes() if kind == "copy" else b"mine"
    (folder / "events_000000006.root").write_bytes(content)
    before = contents(folder)
    with pytest.raises(ConfigError, match=r"events_000000006\.root is not in the slice's manifest"):
        resume(9)
    assert contents(folder) == before


def test_a_missing_manifest_is_rebuilt_from_the_files(folder, resume):
    before, jobs = contents(folder), Manifest.load(folder).jobs
    (folder / "manifest.json").unlink()
    with pytest.raises(ConfigError, match="does not say that it was made with these settings"):
        resume(seed=1)
    resume()
    rebuilt = Manifest.load(folder).jobs
    timeless = {"exclude": {"cpu_seconds"}}
    assert [job.model_dump(**timeless) for job in rebuilt] == [
        job.model_dump(**timeless) for job in jobs
    ]
    assert all((folder / name).read_bytes() == before[Path(name)] for name in (FIRST, SECOND))


def test_a_damaged_manifest_is_refused_with_the_remedy(folder, resume):
    (folder / "manifest.json").write_text("{")
    before = contents(folder)
    with pytest.raises(FormatError, match="rebuild it from the files"):
        resume()
    assert contents(folder) == before


def test_a_file_put_back_beside_its_replacement_is_refused(folder, resume, tmp_path):
    (folder / FIRST).unlink()
    shutil.move(folder / SECOND, tmp_path)
    resume(per_job=6)
    shutil.move(tmp_path / SECOND, folder)
    with pytest.raises(ConfigError, match="cover the same events"):
        resume()


@pytest.mark.parametrize(("options", "same"), [({}, True), ({"seed": 1}, False)])
def test_a_command_repeats_its_events_until_the_seed_changes(
    finished, environment, tmp_path, leaf, options, same
):
    produce(slices_from("qcd", **options), tmp_path, 3, environment)
    one, other = (leaf(output / "qcd/all" / FIRST, MOMENTA) for output in (finished, tmp_path))
    assert [a == b for a, b in zip(one.to_list(), other.to_list(), strict=True)] == [same] * 3


def test_a_sample_of_release_0_1_0_opens_but_is_not_added_to(environment, tmp_path):
    output = shutil.copytree(DATA / "release_0_1_0/samples", tmp_path / "samples")
    slices, before = slices_from("ttbar_cb", pt="200,inf", lepton_pt=20.0), contents(output)
    assert snippet(output) == (output / "samples.yml").read_text()
    (record,) = produce(slices, output, 6, environment)
    assert (record.events, record.cross_section) == (6, pytest.approx(0.0202279))
    with pytest.raises(ConfigError, match=r"release 0\.1\.0.*another --name"):
        produce(slices, output, 12, environment)
    assert contents(output) == before

    # Its files do not say what they are, so nothing can take them up without their manifest.
    (output / "ttbar_cb/pt200-inf/manifest.json").unlink()
    before = contents(output)
    with pytest.raises(ConfigError, match="Move it away"):
        produce(slices, output, 6, environment)
    assert contents(output) == before


def test_killing_and_resuming_an_enriched_run_gives_the_same_events(environment, tmp_path, leaf):
    options = ("--enrich", "resolved", "-n", 60, "--events-per-job", 30, "--workers", 1)
    arguments = command("simulate", "ttbar", "-o", tmp_path / "killed", *options)
    folder = tmp_path / "killed/ttbar/resolved"
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process:
        try:
            while not ((folder / FIRST).exists() and any(folder.glob(".job-*/events.root"))):
                assert process.poll() is None
                time.sleep(0.01)
        finally:
            process.kill()
    assert [path.name for path in folder.glob("*.root")] == [FIRST]

    slices = slices_from("ttbar", enrich="resolved")
    resumed, whole = (
        produce(slices, tmp_path / name, 60, environment, events_per_job=30)[0]
        for name in ("killed", "whole")
    )
    assert not any(folder.glob(".job-*"))
    assert (resumed.events, resumed.cross_section) == (60, whole.cross_section)
    for job in whole.jobs:
        for name in (MOMENTA, "Event.Weight", "Weight.Weight"):
            expected = leaf(tmp_path / "whole/ttbar/resolved" / job.file, name)
            assert leaf(folder / job.file, name).to_list() == expected.to_list()
