"""Real multi-process clusters, and what happens when their parts are killed."""

import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from analyses import assert_same_histograms, command, invoke
from distributed import Client, LocalCluster

from vcb_coffea import AnalysisHistograms
from vcb_coffea.errors import ConfigError, ServerError
from vcb_coffea.resources import bundled

# A preload script under which a worker finds nothing in one folder.
BLINKERS = """
import os, sys

def hide(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith({folder!r}):
        raise FileNotFoundError(2, "No such file or directory", arguments[0])

sys.addaudithook(hide)
"""


def pieces(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("tagged/*/*.parquet")}


def test_killing_a_worker_changes_nothing(baseline, fill, tmp_path, wait_for):
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        victim = min(client.run(os.getpid).values())
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(
                fill, baseline.analysis(), tmp_path, workers=None, client=client, chunk_size=8
            )
            wait_for(lambda: pieces(tmp_path) or running.done())
            os.kill(victim, signal.SIGKILL)
            assert not running.done()
            assert_same_histograms(running.result(), baseline.histograms)
        assert client.status == "running"


def test_a_killed_driver_resumes_and_a_second_run_is_kept_out(
    baseline, fill, tmp_path, start, wait_for
):
    analysis, out = tmp_path / "analysis.yml", tmp_path / "out"
    analysis.write_text(baseline.analysis().to_yaml())
    driver = start(command("run", analysis, "-o", out, "--workers", 1, "--chunk-size", 5))
    wait_for(lambda: len(pieces(out)) >= 3 or driver.poll() is not None)
    with pytest.raises(ConfigError, match="another run is using this folder"):
        fill(analysis, out)
    driver.kill()
    assert driver.wait() == -signal.SIGKILL
    finished = pieces(out)
    assert len(finished) < 48

    assert_same_histograms(fill(analysis, out), baseline.histograms)
    assert finished.items() < pieces(out).items()


def test_a_worker_with_no_view_of_the_analysis_folder(
    baseline, fill, tmp_path, own_copies, start, free_port
):
    home, elsewhere = tmp_path / "home", tmp_path / "elsewhere"
    shutil.copytree(baseline.out / "classifiers", home / "classifiers")
    shutil.copytree(bundled("models") / "compact_sophon", home / "tagger")
    shutil.copy(bundled("processors") / "boosted.py", home / "own.py")
    analysis = baseline.analysis(
        models={"sophon": "tagger"},
        processors={"boosted": "own.py"},
        boosted={"classifier": {"model": "classifiers/boosted"}},
    )
    (home / "analysis.yml").write_text(analysis.to_yaml())
    elsewhere.mkdir()
    (elsewhere / "blinkers.py").write_text(BLINKERS.format(folder=str(home)))

    address, loopback = f"tcp://127.0.0.1:{free_port}", ("--host", "127.0.0.1", "--no-dashboard")
    dask = sys.executable, "-m", "dask"
    loopback += ("--dashboard-address", "127.0.0.1:0")
    start([*dask, "scheduler", "--port", free_port, *loopback], cwd=elsewhere)
    worker = "--nthreads", 1, "--no-nanny", "--preload", "blinkers.py"
    start([*dask, "worker", address, *worker, *loopback], cwd=elsewhere)

    invoke("run", home / "analysis.yml", "-o", home / "out", "--scheduler", address)
    assert_same_histograms(
        AnalysisHistograms.load(home / "out/histograms.zip"), baseline.histograms
    )

    # A good file that only the workers cannot see is not a bad file.
    hidden = baseline.with_files(wjets=[shutil.copy(own_copies / "wjets.root", home)])
    with pytest.raises(ServerError, match="a Dask worker cannot see it"):
        fill(hidden, home / "out", workers=None, scheduler=address, skip_bad_files=True)
