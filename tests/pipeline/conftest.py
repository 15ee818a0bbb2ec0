import os
import re
import shutil
import socket
import subprocess
import time
import zlib
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from analyses import DATA, QUICK, fixture_samples, write_yaml

import vcb_coffea as vcb
from vcb_coffea.errors import VcbError
from vcb_coffea.events.store import from_parquet, to_parquet
from vcb_coffea.pipeline.check import check_analysis
from vcb_coffea.resources import bundled
from vcb_coffea.simulation.environment import VARIABLE, default_prefix
from vcb_coffea.tagging.cards import load_model, save_model


class Baseline:
    """The fixtures, run once. Other runs borrow its classifiers, and must match its histograms."""

    def __init__(self, folder):
        self.out = folder / "out"
        self.file = write_yaml(folder / "analysis.yml", {"samples": fixture_samples(), **QUICK})
        self.results = vcb.run_analysis(self.file, self.out, vcb.RunOptions(workers=0))
        self.histograms = vcb.AnalysisHistograms.load(self.out / "histograms.zip")
        self.kept = {n: next(self.out.glob(f"tagged/{n}.*/*.parquet")) for n in fixture_samples()}

    def analysis(self, **changes):
        trained = {
            channel: {"classifier": {"model": str(self.out / "classifiers" / channel)}}
            for channel in ("boosted", "resolved")
        }
        return vcb.Analysis.load(self.file).changed(**trained).changed(**changes)

    def with_files(self, **files):
        return self.analysis(
            samples={name: {"files": list(map(str, f))} for name, f in files.items()}
        )

    def on_kept_events(self, **changes):
        return self.with_files(**{name: [file] for name, file in self.kept.items()}).changed(
            **changes
        )

    def copy_of_output(self, target):
        return shutil.copytree(self.out, target)

    def altered(self, sample, target, number=0, simulation=(), **changes):
        """A sample's tagged events as if from another file. A `number` makes them other events."""
        chunk = from_parquet(self.kept[sample].read_bytes(), sample)
        (span,) = chunk.origin.entries
        span = span.model_copy(update={"file": target.stem, "file_id": zlib.crc32(bytes(target))})
        origin = chunk.origin.model_copy(update={"entries": (span,), "simulation": simulation})
        events = ak.with_field(chunk.events, chunk.events.id.to_numpy() + np.uint64(number), "id")
        target.write_bytes(to_parquet(replace(chunk, events=events, origin=origin, **changes)))
        return str(target)


@pytest.fixture(scope="session")
def baseline(tmp_path_factory):
    return Baseline(tmp_path_factory.mktemp("baseline"))


@pytest.fixture
def fill():
    def run(analysis, out, **options):
        return vcb.fill_analysis(analysis, out, vcb.RunOptions(**{"workers": 0} | options))

    return run


@pytest.fixture
def accepted(baseline, tmp_path):
    """Check an analysis, and take it as far as its processors."""

    def prepare(analysis):
        assert check_analysis(analysis).problems == []
        out = shutil.copytree(baseline.out, tmp_path / "accepted", dirs_exist_ok=True)
        return vcb.prepare_analysis(analysis, out, vcb.RunOptions(workers=0))

    return prepare


@pytest.fixture
def refused(fill, tmp_path):
    """Assert that a run and a check both stop with a message."""

    def both(analysis, message):
        with pytest.raises(VcbError, match=message):
            fill(analysis, tmp_path / "refused")
        assert not (tmp_path / "refused/histograms.zip").exists()
        try:
            problems = check_analysis(analysis).problems
        except VcbError as error:
            problems = [str(error)]
        assert re.search(message, "\n".join(problems)), problems

    return both


@pytest.fixture(scope="session")
def programs():
    folder = default_prefix() / "bin"
    if not folder.exists() and VARIABLE not in os.environ:
        pytest.skip("needs `vcb simulate --setup`")
    return folder


@pytest.fixture(scope="session")
def hadd(programs):
    def merge(target, *parts):
        subprocess.run([programs / "hadd", target, *parts], check=True, capture_output=True)
        return target

    return merge


@pytest.fixture(scope="session")
def cases(shared):
    return shared.parent / "cases"


@pytest.fixture
def other_model(tmp_path):
    """The same weights, read as another discriminant."""
    model = load_model(bundled("models") / "compact_sophon")
    changed = model.card.discriminants | {"d_bc": "bb"}
    card = model.card.model_copy(update={"discriminants": changed})
    save_model(tmp_path / "model", card, model.onnx)
    return tmp_path / "model"


@pytest.fixture
def own_copies(tmp_path):
    """The fixture files, in a folder that a test may damage."""
    return shutil.copytree(DATA, tmp_path / "data", ignore=shutil.ignore_patterns("release*"))


@pytest.fixture
def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def start():
    """Start processes that end with the test."""
    started = []

    def popen(arguments, **options):
        started.append(subprocess.Popen(list(map(str, arguments)), **options))
        return started[-1]

    yield popen
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + 600
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.05)

    return wait
