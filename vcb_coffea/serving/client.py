"""Scores from a Triton server, over gRPC."""

import os
import queue
import re
import time
import weakref
from collections import deque
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import ConfigError, ServerError
from vcb_coffea.serving.gpu import OLDEST_CONTAINER
from vcb_coffea.serving.protocol import CHECKSUM_PARAMETER, triton, version_of
from vcb_coffea.serving.settings import TritonSettings
from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.inputs import Particles
from vcb_coffea.tagging.local import LocalEngine
from vcb_coffea.tagging.probes import probe_jets

Request = tuple[NDArray[np.int64], int]
"""Some jets, and the length to which they are padded."""

SHORTEST_LENGTH = 16
PATIENCE_SECONDS = 4.0
"""How long a question about the server's state, or silence from it, may last."""

_CHANNEL = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    # Left alone, gRPC waits up to two minutes before it looks for a server again.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
_HOPELESS = ("UNAUTHENTICATED", "PERMISSION_DENIED", "INVALID_ARGUMENT", "UNIMPLEMENTED")


def plan_requests(
    lengths: NDArray[np.int64], longest: int, fixed: int | None, jets_a_request: int
) -> list[Request]:
    """Lengths are powers of two, so that the server can join requests from several workers."""
    order = np.argsort(lengths, kind="stable")
    powers = 2 ** np.ceil(np.log2(np.maximum(lengths[order], SHORTEST_LENGTH))).astype(np.int64)
    padded = np.full_like(powers, fixed) if fixed else np.minimum(powers, longest)
    requests = []
    for length in np.unique(padded).tolist():
        jets = order[padded == length]
        requests += [
            (part, length) for part in np.array_split(jets, -(-len(jets) // jets_a_request))
        ]
    return requests


def _headers(settings: TritonSettings) -> dict[str, str]:
    if settings.token_variable is None:
        return {}
    token, header = os.getenv(settings.token_variable, "").strip(), settings.token_header.lower()
    if not re.fullmatch(r"[!-~]+", token):
        raise ConfigError(f"the environment variable {settings.token_variable} holds no token")
    return {header: f"Bearer {token}" if header == "authorization" else token}


class _Client(triton.InferenceServerClient):
    def __del__(self) -> None:
        """A finaliser closes it instead: when Python exits, this runs after gRPC has gone."""


class _Outage:
    """Backs off while failures last, and gives up after `retry_seconds` of them.

    Call it outside the `except` block: Dask cannot send back an error chained to the client's.
    """

    def __init__(self, settings: TritonSettings) -> None:
        self._settings = settings
        self._deadline = time.monotonic() + settings.retry_seconds
        self._pause = 0.1

    def wait(self, error: Any) -> None:
        url, reason = self._settings.url, " ".join(str(error.message()).split())[:300]
        if str(error.status()).endswith(_HOPELESS) or "restricted" in reason:
            raise ServerError(f"the Triton server at {url} refused the request: {reason}")
        if (left := self._deadline - time.monotonic()) <= 0:
            seconds = self._settings.retry_seconds
            raise ServerError(f"the Triton server at {url} failed for {seconds:g} s: {reason}")
        time.sleep(min(self._pause, left))
        self._pause = min(2 * self._pause, 2.0)


class TritonEngine:
    def __init__(self, model: Model, settings: TritonSettings) -> None:
        self._card, self._sha256, self._settings = model.card, model.sha256, settings
        self._model = {"model_name": model.card.name, "model_version": str(version_of(model))}
        self._headers = _headers(settings)
        self._ask = {"headers": self._headers, "client_timeout": PATIENCE_SECONDS}
        authorities = settings.root_certificates and Path(settings.root_certificates).expanduser()
        if authorities and not authorities.is_file():
            raise ConfigError(f"{authorities}: no such file of certificates")
        self._client = _Client(
            settings.url, ssl=settings.tls, root_certificates=authorities, channel_args=_CHANNEL
        )
        weakref.finalize(self, self._client.close)
        self._config = self._await_model(_Outage(settings))
        self._check_scores(model)

    def _check_scores(self, model: Model) -> None:
        """A server can state our checksum and still answer wrongly, as with reduced precision."""
        jets, columns = probe_jets(model.card), slice(len(model.card.outputs))
        served, local = self(jets)[:, columns], LocalEngine(model, threads=1)(jets)[:, columns]
        if not np.allclose(served, local, rtol=1e-4, atol=1e-4):
            raise ServerError(
                f"the Triton server at {self._settings.url} gives scores of {model.card.name} "
                f"that are off by up to {np.abs(served - local).max():.1e}"
            )

    def _await_model(self, outage: _Outage) -> Any:
        """The served model's configuration, once the server is up and shown to have our model."""
        name, url = self._card.name, self._settings.url
        while True:
            try:
                config = self._client.get_model_config(name, **self._ask).config
                break
            except triton.InferenceServerException as error:
                failure = error
            if "unknown model" in str(failure) and self._is_ready():
                raise ServerError(
                    f"the Triton server at {url} has no model {name}. If its repository has, "
                    f"see its log: on a GPU it needs release {OLDEST_CONTAINER} or later."
                )
            outage.wait(failure)
        if (served := config.parameters[CHECKSUM_PARAMETER].string_value) != self._sha256:
            raise ServerError(
                f"the Triton server at {url} has other weights for {name} "
                f"(sha256 {served[:12] or 'not stated'}, not {self._sha256[:12]}).\n"
                "Give the same model to `vcb serve` or `vcb repository`."
            )
        return config

    def _is_ready(self) -> bool:
        try:
            return bool(self._client.is_server_ready(**self._ask))
        except triton.InferenceServerException:
            return False

    def __call__(self, particles: Particles) -> NDArray[np.float32]:
        config, longest = self._config, self._card.inputs.max_particles
        fixed = max(config.input[0].dims[-1], 0) or None
        size = min(self._settings.jets_a_request, config.max_batch_size)
        waiting = deque(plan_requests(particles.lengths, longest, fixed, size))
        scores = np.empty((len(particles), config.output[0].dims[0]), dtype=np.float32)
        outage = None
        while waiting:
            before = len(waiting)
            try:
                self._work_off(waiting, particles, scores)
                break
            except triton.InferenceServerException as error:
                failure = error
            if outage is None or len(waiting) < before:
                outage = _Outage(self._settings)
            outage.wait(failure)
            self._await_model(outage)
        return scores

    def _work_off(
        self, waiting: deque[Request], particles: Particles, scores: NDArray[np.float32]
    ) -> None:
        """Keep several requests in flight. On a failure, unanswered ones return to `waiting`."""
        answers: queue.SimpleQueue[tuple[int, Any, Any]] = queue.SimpleQueue()
        in_flight: dict[int, tuple[Request, Any]] = {}

        def answered(key: int, result: Any, error: Any) -> None:
            answers.put((key, result, error))

        try:
            while waiting or in_flight:
                while waiting and len(in_flight) < self._settings.requests_in_flight:
                    key = len(waiting)
                    call = self._send(waiting[0], particles, partial(answered, key))
                    in_flight[key] = waiting.popleft(), call
                try:
                    key, result, error = answers.get(timeout=PATIENCE_SECONDS)
                except queue.Empty:
                    # A busy server still answers this. A frozen or unplugged one raises.
                    self._client.is_server_live(**self._ask)
                    continue
                if error is not None:
                    raise error
                (jets, _), _ = in_flight.pop(key)
                answer = result.as_numpy(self._config.output[0].name)
                if answer is None or answer.shape != (len(jets), scores.shape[1]):
                    url, name = self._settings.url, self._card.name
                    raise ServerError(f"the Triton server at {url} gave no scores for {name}")
                scores[jets] = answer
        finally:
            for request, call in in_flight.values():
                call.cancel()
                waiting.append(request)

    def _send(self, request: Request, particles: Particles, callback: Any) -> Any:
        jets, length = request
        tensors = particles.padded(length, jets)
        inputs = []
        for wanted in self._config.input:
            inputs.append(triton.InferInput(wanted.name, tensors[wanted.name].shape, "FP32"))
            inputs[-1].set_data_from_numpy(tensors[wanted.name])
        return self._client.async_infer(
            inputs=inputs,
            callback=callback,
            headers=self._headers,
            client_timeout=self._settings.request_seconds,
            **self._model,
        )
