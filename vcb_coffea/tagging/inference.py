"""Scores from a model, in this process or through a Triton server."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import InputError, ModelError
from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.inputs import Particles

MAX_LOADED_MODELS = 32


class Engine(Protocol):
    def __call__(self, particles: Particles) -> NDArray[np.float32]:
        """One row of outputs for each of at least one jet."""


class Server(Hashable, Protocol):
    """Another place to run networks, such as `serving.settings.TritonSettings`."""

    def connect(self, model: Model) -> Engine: ...


@dataclass(frozen=True)
class Backend:
    """Where networks run. It holds no connection, so it can be sent to workers."""

    threads: int = 1
    """Threads of ONNX Runtime in this process."""
    triton: Server | None = None
    """The server to use instead."""


_loaded: OrderedDict[tuple[str, str, Backend], Engine] = OrderedDict()
_loading = threading.Lock()


def load(model: Model, backend: Backend) -> Engine:
    """Load and check a model, or check that the server has it. This happens once a process."""
    key = model.card.name, model.fingerprint, backend
    with _loading:
        if key not in _loaded:
            if backend.triton is None:
                from vcb_coffea.tagging.local import LocalEngine

                _loaded[key] = LocalEngine(model, backend.threads)
            else:
                _loaded[key] = backend.triton.connect(model)
            if len(_loaded) > MAX_LOADED_MODELS:
                _loaded.popitem(last=False)
        _loaded.move_to_end(key)
        return _loaded[key]


def predict(
    model: Model, particles: Particles, backend: Backend | None = None
) -> NDArray[np.float32]:
    """(N, len(model.card.outputs)) scores. Other jets change a jet's only by rounding."""
    card = model.card
    if len(particles) == 0:
        return np.zeros((0, len(card.outputs)), dtype=np.float32)
    if particles.features.shape[1] != card.inputs.features:
        raise ModelError(
            f"model {card.name} takes {card.inputs.features} features for each particle, "
            f"not {particles.features.shape[1]}"
        )
    if particles.lengths.min() == 0:
        raise InputError("a jet with no constituents cannot be given to a network")
    if not (np.isfinite(particles.features).all() and np.isfinite(particles.vectors).all()):
        raise InputError(f"an input to model {card.name} is not finite")
    if particles.lengths.max() > card.inputs.max_particles:
        particles = particles.take(slice(None), card.inputs.max_particles)

    scores = load(model, backend or Backend())(particles)[:, : len(card.outputs)]
    if bad := np.count_nonzero(~np.isfinite(scores).all(axis=1)):
        raise ModelError(
            f"model {card.name} gave scores that are not finite for {bad} of {len(scores)} jets"
        )
    probabilities = scores[:, : len(card.classes)]
    if probabilities.min() < 0 or np.abs(probabilities.sum(axis=1) - 1).max() > 1e-3:
        raise ModelError(
            f"model {card.name}: its first {len(card.classes)} outputs are not probabilities "
            "that add up to one; export it with its softmax, and check its card's classes"
        )
    return scores
