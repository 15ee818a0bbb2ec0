"""Scores from a Triton server, over gRPC."""

import queue
import random
from collections import deque
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import ServerError
from vcb_coffea.serving.address import ServerAddress
from vcb_coffea.serving.connection import Outage, connection_to, is_unknown_model
from vcb_coffea.serving.protocol import CHECKSUM_PARAMETER, served_name, triton, version_of
from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.inputs import Particles
from vcb_coffea.tagging.local import LocalEngine
from vcb_coffea.tagging.probes import probe_jets

Request = tuple[NDArray[np.int64], int]
"""Some jets, and the length to which they are padded."""

SHORTEST_LENGTH = 16
REQUEST_PARTICLES = 2**15
"""With padding. They are 2.9 MB, and gateways often refuse more than 4."""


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
        size = max(1, min(jets_a_request, REQUEST_PARTICLES // length))
        requests += [(part, length) for part in np.array_split(jets, -(-len(jets) // size))]
    return requests


class TritonEngine:
    def __init__(self, model: Model, settings: ServerAddress) -> None:
        self._model, self._settings = model, settings
        self._connection = connection_to(settings)
        self._connection.await_admission()
        self._config = self._await_model(Outage(settings))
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

    def _await_model(self, outage: Outage) -> Any:
        """The served model's configuration, once the server is up and has loaded our model."""
        while True:
            try:
                return self._served_config()
            except triton.InferenceServerException as error:
                failure = error
            outage.wait(failure)

    def _served_config(self) -> Any:
        # A repository that release 0.2.0 wrote has the card's name alone. The order is random, or
        # a round robin could send the right name to the same replica every time.
        own, failures = served_name(self._model), {}
        for name in random.sample([own, self._model.card.name], 2):
            try:
                config = self._connection.config_of(name)
            except triton.InferenceServerException as error:
                if not is_unknown_model(error):
                    raise
                failures[name] = error
                continue
            if (
                name == own
                or config.parameters[CHECKSUM_PARAMETER].string_value == self._model.sha256
            ):
                return config
        raise failures[own]

    def __call__(self, particles: Particles) -> NDArray[np.float32]:
        config, longest = self._config, self._model.card.inputs.max_particles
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
                outage = Outage(self._settings)
            outage.wait(failure)
            if not is_unknown_model(failure):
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

        unknown, refused = None, []
        try:
            while (waiting and not unknown) or in_flight:
                while (
                    waiting and not unknown and len(in_flight) < self._settings.requests_in_flight
                ):
                    key = len(waiting)
                    call = self._send(waiting[0], particles, partial(answered, key))
                    in_flight[key] = waiting.popleft(), call
                try:
                    key, result, error = answers.get(timeout=self._connection.patience)
                except queue.Empty:
                    self._connection.require_alive()
                    continue
                if error is not None and is_unknown_model(error):
                    # A replica's refusal comes first, so cancelling would lose every other answer.
                    unknown = error
                    refused.append(in_flight.pop(key)[0])
                    continue
                if error is not None:
                    raise error
                (jets, _), _ = in_flight.pop(key)
                answer = result.as_numpy(self._config.output[0].name)
                if answer is None or answer.shape != (len(jets), scores.shape[1]):
                    url, name = self._settings.url, self._model.card.name
                    raise ServerError(f"the Triton server at {url} gave no scores for {name}")
                scores[jets] = answer
            if unknown:
                raise unknown
        finally:
            waiting += refused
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
        return self._connection.client.async_infer(
            model_name=self._config.name,
            model_version=str(version_of(self._model)),
            inputs=inputs,
            callback=callback,
            headers=self._connection.headers,
            client_timeout=self._settings.request_seconds,
        )
