"""Starting the real server, and what a GPU must offer."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from tagging_helpers import pooling_tagger, real_jets, save_with_external_data

from vcb_coffea.errors import ServerError
from vcb_coffea.serving import gpu, launch, serve
from vcb_coffea.serving.client import TritonEngine
from vcb_coffea.serving.environment import (
    Environment,
    prepare_environment,
    require_supported_system,
)
from vcb_coffea.serving.server import START_ATTEMPTS, free_port
from vcb_coffea.serving.settings import TritonSettings
from vcb_coffea.tagging.cards import resolve_model
from vcb_coffea.tagging.inference import predict

MODEL = pooling_tagger()


@pytest.fixture(autouse=True)
def supported_system():
    try:
        require_supported_system()
    except ServerError as error:
        pytest.skip(str(error))


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@dataclass(frozen=True)
class Wrapped(Environment):
    triton: Path = Path()


@pytest.fixture
def dying(tmp_path, monkeypatch):
    """Makes the first starts die, and gives the file that lists every start's process."""

    def arrange(times):
        real, starts = prepare_environment(gpu=False), tmp_path / "starts"
        (tmp_path / "backends").symlink_to(real.triton / "backends")
        write_script(
            tmp_path / "bin" / "tritonserver",
            f'echo $$ >> "{starts}"\n'
            f'[ $(wc -l < "{starts}") -gt {times} ] && exec "{real.triton}/bin/tritonserver" "$@"\n'
            "echo 'epoll_wait error: Bad file descriptor'; kill -KILL $$",
        )
        monkeypatch.setattr(serve, "prepare_environment", lambda *_: Wrapped(real.folder, tmp_path))
        return starts

    return arrange


def test_a_server_that_dies_while_starting_is_started_again(dying):
    starts = dying(START_ATTEMPTS - 1)
    with serve.serving([MODEL], free_port()) as server:
        assert server.process.poll() is None
    assert len(starts.read_text().split()) == START_ATTEMPTS


def test_so_is_one_that_dies_just_after_opening_its_port(dying, monkeypatch):
    starts = dying(0)

    def connect(model, settings):
        first, *later = starts.read_text().split()
        if not later:
            os.kill(int(first), 9)
            settings = settings.model_copy(update={"retry_seconds": 2})
        return TritonEngine(model, settings)

    monkeypatch.setattr(serve, "TritonEngine", connect)
    with serve.serving([MODEL], free_port()):
        assert len(starts.read_text().split()) == 2


def test_one_that_always_dies_is_given_up_with_its_error(dying):
    starts = dying(100)
    message = "did not start in 3 attempts.*\nepoll_wait error"
    with pytest.raises(ServerError, match=message), serve.serving([MODEL], free_port()):
        pass
    assert len(starts.read_text().split()) == START_ATTEMPTS


def test_what_is_launched_ends_with_its_parent():
    child = [sys.executable, launch.__file__, "/bin/sh", "-c", "echo up; read line; echo orphan"]
    parent = [sys.executable, "-c", f"import subprocess; subprocess.call({child})"]
    with subprocess.Popen(parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"up\n"
        process.kill()
        process.wait()
        assert process.communicate()[0] == b""


def test_a_model_with_external_weights_is_served(tmp_path):
    model = resolve_model(save_with_external_data(MODEL.onnx, tmp_path / "model.onnx"), "small_r")
    with serve.serving([model], free_port()) as server:
        served = TritonEngine(model, TritonSettings(url=server.url))(real_jets())
    np.testing.assert_allclose(served, predict(MODEL, real_jets()), atol=1e-6)


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lambda text: write_script(tmp_path / "nvidia-smi", text)


def test_a_driver_for_cuda_12_will_do(nvidia_smi):
    nvidia_smi("echo 535.183.01; echo 535.183.01")
    assert gpu.has_gpu()
    gpu.require_usable_gpu()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("echo 470.256.02", "driver 525 or later, not 470.256.02"),
        ("echo No devices were found; exit 6", "finds no GPU"),
    ],
)
def test_an_unusable_gpu_is_refused_before_anything_is_installed(nvidia_smi, answer, message):
    nvidia_smi(answer)
    with pytest.raises(ServerError, match=message):
        prepare_environment(gpu=True, announce=pytest.fail)
