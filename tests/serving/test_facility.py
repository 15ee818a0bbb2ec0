"""Real servers behind a delay, a round robin or a limiter."""

import threading
import time

import grpc
import numpy as np
import pytest
from tagging_helpers import (
    TTBAR,
    assert_same_events,
    pooling_job,
    pooling_tagger,
    real_jets,
    tag_file,
)
from triton_fixtures import triton_server  # noqa: F401
from triton_gateway import connection_limiter, gateway
from tritonclient.grpc import InferenceServerClient, service_pb2

from vcb_coffea.errors import ServerError
from vcb_coffea.serving.client import TritonEngine
from vcb_coffea.serving.protocol import served_name
from vcb_coffea.serving.server import free_port
from vcb_coffea.serving.settings import TritonSettings
from vcb_coffea.sources.delphes import tag, tree
from vcb_coffea.tagging.inference import Backend, load, predict

SMALL_R, LARGE_R = pooling_tagger("small_r"), pooling_tagger("large_r")


@pytest.fixture(scope="module")
def server(triton_server):  # noqa: F811
    return triton_server(SMALL_R, LARGE_R)


def assert_served(url, **settings):
    engine = TritonEngine(SMALL_R, TritonSettings(url=url, **settings))
    np.testing.assert_allclose(engine(real_jets()), predict(SMALL_R, real_jets()), atol=1e-6)


def test_the_next_block_is_read_while_the_server_has_both_networks_jets(server, monkeypatch):
    """No answer comes until that has happened, so a worker that waits would wait in vain."""
    expected = tag_file(TTBAR, pooling_job())
    blocks, asked, armed, overlapped = [], set(), threading.Event(), threading.Event()
    read_events = tag.read_events

    def hold(method, request, context):
        if method == "ModelInfer" and armed.is_set():
            asked.add(service_pb2.ModelInferRequest.FromString(request).model_name)
            if len(asked) == 2 and len(blocks) > 1:
                overlapped.set()
            if not overlapped.wait(20):
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the worker did not go on")

    def reading(leaves, *arguments):
        blocks.append(leaves.first_entry)
        if len(asked) == 2 and len(blocks) > 1:
            overlapped.set()
        return read_events(leaves, *arguments)

    monkeypatch.setattr(tag, "read_events", reading)
    monkeypatch.setattr(tree, "OVERLAPPING_BLOCK_EVENTS", expected.totals.n_events // 3)
    with gateway(server, before=hold) as url:
        backend = Backend(triton=TritonSettings(url=url))
        for model in (SMALL_R, LARGE_R):
            load(model, backend)
        armed.set()
        served = tag_file(TTBAR, pooling_job(backend))
    assert overlapped.is_set()
    assert_same_events(served.events, expected.events)


def test_a_replica_that_lacks_the_model_is_passed_over(server, triton_server):  # noqa: F811
    lacking = triton_server(LARGE_R)
    for replicas in ((lacking, server, server), (lacking, server), (server, lacking)):
        with gateway(*replicas) as url:
            assert_served(url, jets_a_request=50)


def test_a_model_that_is_loaded_late_is_waited_for(triton_server):  # noqa: F811
    late, asked = triton_server(SMALL_R, arguments=["--model-control-mode=explicit"]), []

    def load_at_last(method, request, context):
        asked.append(method)
        if asked.count("ModelConfig") == 5 and method == "ModelConfig":
            with InferenceServerClient(late.url) as operator:
                operator.load_model(served_name(SMALL_R))

    with gateway(late, before=load_at_last) as url:
        assert_served(url)


def test_a_repository_of_release_0_2_0_has_the_cards_name_alone(triton_server):  # noqa: F811
    old, name = triton_server(SMALL_R), SMALL_R.card.name
    old.kill()
    config = (old.repository / served_name(SMALL_R)).rename(old.repository / name) / "config.pbtxt"
    config.write_text(config.read_text().replace(served_name(SMALL_R), name))
    old.start()
    assert_served(old.url)
    with pytest.raises(ServerError, match="has not loaded"):
        TritonEngine(pooling_tagger(seed=1), TritonSettings(url=old.url, retry_seconds=0))


def busy(times, status=grpc.StatusCode.CANCELLED):
    refusals = iter(range(times))

    def refuse(method, request, context):
        if method == "RepositoryIndex" and next(refusals, None) is not None:
            context.abort(status, "")
        assert method == "RepositoryIndex" or next(refusals, None) is None

    return refuse


def test_a_busy_gateway_is_waited_for_but_not_for_ever(server, caplog):
    with gateway(server, before=busy(2)) as url:
        assert_served(url, retry_seconds=0)
    assert caplog.text.count("Waiting for a turn") == 1
    with gateway(server, before=busy(99)) as url, pytest.raises(ServerError, match="busy, for 1 s"):
        assert_served(url, queue_seconds=1)


def test_a_server_that_keeps_its_index_secret_is_used(server):
    with gateway(server, before=busy(1, grpc.StatusCode.PERMISSION_DENIED)) as url:
        assert_served(url, queue_seconds=0)


def test_a_limiter_of_connections_is_waited_for_and_gets_only_one(server):
    with connection_limiter(server, closed_for=0) as (url, admitted):
        engines = [TritonEngine(model, TritonSettings(url=url)) for model in (SMALL_R, LARGE_R)]
        assert len(admitted) == 1 < len(engines)
    start = time.monotonic()
    with connection_limiter(server, closed_for=4) as (url, _):
        assert_served(url, retry_seconds=2)
    assert time.monotonic() - start > 4


def test_an_absent_server_is_waited_for_once_and_not_by_every_block(monkeypatch):
    attempts, connect = [], TritonSettings.connect

    def counting(settings, model):
        attempts.append(model)
        return connect(settings, model)

    monkeypatch.setattr(TritonSettings, "connect", counting)
    monkeypatch.setattr(tree, "OVERLAPPING_BLOCK_EVENTS", 1)
    absent = TritonSettings(url=f"127.0.0.1:{free_port()}", retry_seconds=0.2)
    with pytest.raises(ServerError, match="failed for"):
        tag_file(TTBAR, pooling_job(Backend(triton=absent)))
    assert len(attempts) == 1
