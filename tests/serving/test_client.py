"""The client against the real server."""

import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tagging_helpers import (
    ARCHITECTURES,
    TTBAR,
    assert_same_events,
    exported_network,
    pooling_job,
    pooling_onnx,
    pooling_tagger,
    probe_job,
    real_jets,
    tag_file,
)
from triton_fixtures import triton_server  # noqa: F401

from vcb_coffea.errors import ConfigError, ServerError
from vcb_coffea.serving.client import REQUEST_PARTICLES, TritonEngine, plan_requests
from vcb_coffea.serving.connection import Connection, headers_of
from vcb_coffea.serving.repository import Deployment, write_repository
from vcb_coffea.serving.settings import TritonSettings
from vcb_coffea.tagging.cards import Inputs, Model, ModelCard
from vcb_coffea.tagging.inference import Backend, predict

SMALL_R, FIXED = pooling_tagger(), pooling_tagger(name="fixed", batch=3, length=128)
EVENT = Model(
    ModelCard(
        name="event", kind="event", classes=("a", "b"), inputs=Inputs(features=10, max_particles=8)
    ),
    pooling_onnx(2, features=10),
)


def through(server, **settings):
    return Backend(triton=TritonSettings(url=server.url, **settings))


@pytest.fixture(scope="module")
def server(triton_server):  # noqa: F811
    networks = map(exported_network, ARCHITECTURES)
    return triton_server(SMALL_R, pooling_tagger("large_r"), FIXED, EVENT, *networks)


@pytest.fixture
def own_server(triton_server):  # noqa: F811
    return triton_server(SMALL_R)


@pytest.mark.parametrize("name", [*ARCHITECTURES, "fixed", "event"])
def test_served_scores_equal_local_ones(server, name):
    model = {"fixed": FIXED, "event": EVENT}.get(name) or exported_network(name)
    jets = real_jets("JetPUPPIAK8" if name == "glopart" else "JetPUPPI")
    jets = replace(jets, features=jets.features[:, : model.card.inputs.features])
    served = predict(model, jets, through(server, jets_a_request=37))
    np.testing.assert_allclose(served, predict(model, jets), rtol=1e-5, atol=1e-5)


def test_tagged_events_are_the_same(server):
    served = tag_file(TTBAR, pooling_job(through(server)))
    assert_same_events(served.events, tag_file(TTBAR, pooling_job()).events)


def test_the_probe_models(shared, triton_server):  # noqa: F811
    job, path = probe_job(shared), shared / "delphes/ttbar_cb.root"
    served = replace(job, backend=through(triton_server(job.sophon, job.sophon_ak4)))
    assert_same_events(tag_file(path, served).events, tag_file(path, job).events)


def test_other_weights_and_absent_models_are_refused(server):
    for model in (pooling_tagger(seed=1), pooling_tagger(name="absent")):
        with pytest.raises(ServerError, match=f"has not loaded this model.*{model.card.name}"):
            predict(model, real_jets(), through(server, retry_seconds=0.2))


def test_two_users_models_of_one_name_are_both_served(triton_server):  # noqa: F811
    ours, theirs = SMALL_R, pooling_tagger(seed=1)
    server = triton_server(ours)
    server.kill()
    write_repository(server.repository, [theirs], Deployment("python", False, 1))
    server.start()
    for model in (ours, theirs):
        served = predict(model, real_jets(), through(server))
        np.testing.assert_allclose(served, predict(model, real_jets()), atol=1e-6)


def interrupt_after_some_requests(engine, monkeypatch, interrupt):
    send, count = engine._send, iter(range(10**6))

    def counting(*arguments):
        if next(count) == 10:
            interrupt()
        return send(*arguments)

    monkeypatch.setattr(engine, "_send", counting)


def test_a_restart_with_requests_in_flight_changes_nothing(own_server, monkeypatch):
    settings = TritonSettings(url=own_server.url, jets_a_request=8, retry_seconds=600)
    engine, first = TritonEngine(SMALL_R, settings), own_server.process
    with ThreadPoolExecutor(1) as pool:
        interrupt_after_some_requests(
            engine, monkeypatch, lambda: (own_server.kill(), pool.submit(own_server.start))
        )
        np.testing.assert_allclose(engine(real_jets()), predict(SMALL_R, real_jets()), atol=1e-6)
    assert own_server.process is not first


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_a_server_that_stays_down_is_given_up(own_server, monkeypatch, fault):
    monkeypatch.setattr(Connection, "patience", 1)
    settings = TritonSettings(url=own_server.url, jets_a_request=8, retry_seconds=2)
    engine = TritonEngine(SMALL_R, settings)
    freeze = lambda: own_server.process.send_signal(signal.SIGSTOP)  # noqa: E731
    interrupt_after_some_requests(
        engine, monkeypatch, freeze if fault == "frozen" else own_server.kill
    )
    with pytest.raises(ServerError, match=f"{own_server.url} failed for 2 s"):
        engine(real_jets())


def test_a_server_that_returns_with_other_weights_is_refused(own_server):
    engine = TritonEngine(SMALL_R, TritonSettings(url=own_server.url, retry_seconds=5))
    own_server.kill()
    shutil.rmtree(own_server.repository)
    write_repository(
        own_server.repository, [pooling_tagger(seed=1)], Deployment("python", False, 1)
    )
    own_server.start()
    with pytest.raises(ServerError, match="has not loaded this model with these weights"):
        engine(real_jets())


def test_a_server_that_states_our_checksum_but_answers_otherwise_is_refused(own_server):
    own_server.kill()
    (served,) = own_server.repository.rglob("model.onnx")
    served.write_bytes(pooling_onnx(23, seed=1))
    own_server.start()
    with pytest.raises(ServerError, match="scores of pooling_small_r that are off by"):
        predict(SMALL_R, real_jets(), through(own_server))


def test_tls_and_a_token(triton_server, tmp_path, monkeypatch):  # noqa: F811
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext"
    names = "subjectAltName=IP:127.0.0.1"
    command = [*request.split(), names, "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    secured = triton_server(
        SMALL_R,
        arguments=[
            "--grpc-use-ssl=true",
            f"--grpc-server-cert={certificate}",
            f"--grpc-server-key={key}",
            "--grpc-restricted-protocol=inference:token=Right-1",
        ],
    )
    right = {
        "url": secured.url,
        "tls": True,
        "root_certificates": str(certificate),
        "token_variable": "VCB_TEST_TOKEN",
        "token_header": "triton-grpc-protocol-token",
    }

    def scores(token, **changes):
        monkeypatch.setenv("VCB_TEST_TOKEN", token)
        return TritonEngine(SMALL_R, TritonSettings(**right | changes))(real_jets())

    np.testing.assert_allclose(scores("Right-1\r\n"), predict(SMALL_R, real_jets()), atol=1e-6)
    with pytest.raises(ServerError, match="refused the request"):
        scores("Wrong-1")
    with pytest.raises(ServerError, match="failed for"):
        scores("Right-1", root_certificates=None, retry_seconds=0.5)
    with pytest.raises(ConfigError, match="holds no token"):
        scores("")
    with pytest.raises(ConfigError, match="no such file"):
        scores("Right-1", root_certificates=str(tmp_path / "absent.pem"))


def test_the_default_header_is_a_bearer_token(monkeypatch):
    monkeypatch.setenv("VCB_TEST_TOKEN", "abc")
    settings = TritonSettings(url="127.0.0.1:1", tls=True, token_variable="VCB_TEST_TOKEN")
    assert headers_of(settings) == {"authorization": "Bearer abc"}


@pytest.mark.parametrize(
    "settings",
    [{"url": "host"}, {"url": "host:99999"}, {"url": "host:1", "token_variable": "TOKEN"}],
)
def test_invalid_settings(settings):
    with pytest.raises(ConfigError, match=r"HOST:PORT|need tls"):
        TritonSettings.parse(settings, "--triton")


@given(st.lists(st.integers(1, 100), min_size=1, max_size=200), st.sampled_from([1, 7, 50, 2048]))
def test_requests_hold_every_jet_once_at_a_few_lengths(lengths, size):
    lengths = np.repeat(lengths, 20)
    requests = plan_requests(lengths, 100, None, size)
    assert sorted(np.concatenate([jets for jets, _ in requests])) == list(range(len(lengths)))
    for jets, length in requests:
        assert 0 < len(jets) <= min(size, REQUEST_PARTICLES // length)
        assert lengths[jets].max() <= length in (16, 32, 64, 100)
