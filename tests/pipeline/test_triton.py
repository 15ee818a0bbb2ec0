"""`vcb serve` and a run through it, with a worker process."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from analyses import DATA, TINY_CLASSIFIER, assert_same_histograms, command, vcb

from vcb_coffea import Analysis
from vcb_coffea.errors import ServerError
from vcb_coffea.serving.environment import require_supported_system
from vcb_coffea.serving.settings import TritonSettings

COMPACT = "--sophon", "compact", "--sophon-ak4", "compact"


@pytest.fixture
def serve(start, free_port):
    """Starts `vcb serve`, always on the same port, and waits until it is ready."""
    try:
        require_supported_system()
    except ServerError as error:
        pytest.skip(str(error))
    started = []

    def ready(*more):
        options = "--port", free_port, "--device", "cpu", "--instances", 1, *COMPACT, *more
        started.append(start(command("serve", *options), stdout=subprocess.PIPE, text=True))
        assert any(line.startswith("READY") for line in started[-1].stdout)
        return started[-1]

    yield ready
    for process in started:
        process.terminate()
        process.communicate()


def crash(serving):
    (server,) = psutil.Process(serving.pid).children()
    server.kill()
    assert serving.wait() == 1


def test_histograms_are_equal_though_the_server_crashes_and_restarts(
    baseline, fill, serve, free_port, wait_for, tmp_path
):
    transformer = {"classifier": TINY_CLASSIFIER | {"assignment": None}}
    analysis = Analysis.load(baseline.file).changed(
        boosted=transformer, processors={"resolved": None}
    )
    expected = fill(analysis, local := baseline.copy_of_output(tmp_path / "local"))
    analysis = analysis.changed(boosted={"classifier": {"model": f"{local}/classifiers/boosted"}})
    classifiers, out = ("--model", local / "classifiers/boosted"), tmp_path / "out"
    first = serve(*classifiers)
    options = {
        "triton": TritonSettings(url=f"127.0.0.1:{free_port}", retry_seconds=600),
        "triton_classifiers": True,
        "workers": 1,
        "chunk_size": 20,
    }
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(fill, analysis, out, **options)
        wait_for(lambda: run.done() or any(out.rglob("*.parquet")))
        crash(first)
        tagged_before = len(list(out.rglob("*.parquet")))
        serve(*classifiers)
        # A classifier's score moves in its last bits with its batch, as a tagger's does.
        assert_same_histograms(run.result(), expected, rtol=1e-6)
    assert 0 < tagged_before < len(list(out.rglob("*.parquet")))


def test_a_server_that_is_down_ends_the_run_and_is_no_bad_file(free_port, tmp_path):
    server = "--triton", f"127.0.0.1:{free_port}", "--triton-retry", 1, "--skip-bad-files"
    options = "-o", tmp_path, "--workers", 1, *COMPACT, *server
    printed = vcb("tag", DATA / "ttbar.root", *options, expect=1)
    assert f"Error: the Triton server at 127.0.0.1:{free_port} failed for 1 s" in printed
    assert "Traceback" not in printed
    assert not any(tmp_path.rglob("*.parquet"))


def test_serve_listens_on_loopback_alone_and_leaves_nothing_behind(serve, free_port):
    serving = serve()
    family = psutil.Process(serving.pid).children(recursive=True)
    listening = {
        (connection.laddr.ip.removeprefix("::ffff:"), connection.laddr.port)
        for process in family
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {("127.0.0.1", free_port)}
    assert "cannot listen" in vcb("serve", "--port", free_port, *COMPACT, expect=1)
    serving.terminate()
    assert serving.wait() == 0
    assert not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in family)
