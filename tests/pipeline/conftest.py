import shutil
import socket
import subprocess
import time

import pytest
from analyses import DATA, TINY_CLASSIFIER, fixture_samples, write_yaml

import vcb_coffea as vcb

HERE = vcb.RunOptions(workers=0, progress=False)
COMPACT = {"sophon": "compact", "sophon_ak4": "compact"}


class Baseline:
    """The fixtures, run once. Other runs borrow its classifiers, and must match its histograms."""

    def __init__(self, folder):
        self.out = folder / "out"
        small = {"classifier": TINY_CLASSIFIER}
        self.content = {
            "samples": fixture_samples(),
            "models": COMPACT,
            "boosted": small,
            "resolved": small | {"samplings": 4},
        }
        self.file = write_yaml(folder / "analysis.yml", self.content)
        self.histograms = vcb.fill_analysis(self.file, self.out, HERE)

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

    def copy_of_output(self, target):
        return shutil.copytree(self.out, target)


@pytest.fixture(scope="session")
def baseline(tmp_path_factory):
    return Baseline(tmp_path_factory.mktemp("baseline"))


@pytest.fixture
def fill():
    def run(analysis, out, **options):
        return vcb.fill_analysis(analysis, out, vcb.RunOptions(**{"workers": 0} | options))

    return run


@pytest.fixture
def own_copies(tmp_path):
    """The fixture files, in a folder that a test may damage."""
    return shutil.copytree(DATA, tmp_path / "data")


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
