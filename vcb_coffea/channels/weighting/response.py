"""A tagger's response: the chance of each outcome, as a smooth function of what a jet is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve, solve_triangular
from scipy.special import log_softmax, softmax

from vcb_coffea.channels.perceptron import Perceptron, descend
from vcb_coffea.histograms.layout import RESPONSE_PREFIX, Array

REPLICAS = tuple(f"{RESPONSE_PREFIX}{number}_up" for number in range(1, 17))
"""Variations whose effects, added in quadrature, are the response's own statistical error."""

_WIDTH, _BATCH = 32, 512
# More examples of one common outcome add time and little else.
_MOST_OF_A_KIND = 50_000
# Before any example, each weight of the last layer is known to ±0.3. That leaves a response
# uncertain by a large factor wherever it has seen nothing.
_PRIOR = 10.0
_EVEN_KNOTS, _SHARE_FOR_A_KNOT = 8, 0.04
_MOST_NEWTON_STEPS = 15


@dataclass(frozen=True)
class Examples:
    features: NDArray[Any]
    outcome: NDArray[np.int64]
    kind: NDArray[np.int64]
    """A coarse class, which the features must determine, such as the flavour."""


@dataclass(frozen=True)
class Response:
    network: Perceptron
    basis: Array
    """Outputs × outcomes. It keeps the response smooth across the many bins of a score."""
    offset: Array
    replicas: Array
    """Changes of the last layer, as replica × hidden units and bias × outputs."""

    def __call__(self, features: NDArray[Any]) -> Array:
        """Jets × outcomes."""
        return self._chances(self.network(np.asarray(features, np.float64)))

    def _chances(self, outputs: Array) -> Array:
        logits = outputs @ self.basis + self.offset
        chances: Array = softmax(logits, axis=1) if len(logits) else logits
        return chances

    def varied(self, features: NDArray[Any]) -> Array:
        """Jets × outcomes × `REPLICAS`, to first order in each."""
        hidden = _hidden(self.network, np.asarray(features, np.float64))
        chances = self._chances(hidden @ np.vstack(self.network.parameters[-2:]))
        change = np.tensordot(hidden, self.replicas @ self.basis, (1, 1)).swapaxes(1, 2)
        change += 1 - chances[:, None] @ change
        change *= chances[..., None]
        return np.asarray(change)

    def arrays(self, prefix: str) -> dict[str, Array]:
        own = {f"{prefix}_{name}": getattr(self, name) for name in ("basis", "offset", "replicas")}
        return self.network.arrays(prefix) | own

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> Self:
        own = (arrays[f"{prefix}_{name}"] for name in ("basis", "offset", "replicas"))
        return cls(Perceptron.from_arrays(arrays, prefix), *own)


def _hidden(network: Perceptron, features: NDArray[Any]) -> Array:
    return np.pad(network.layers(features)[-2], ((0, 0), (0, 1)), constant_values=1)


def _thinned(examples: Examples, outcomes: int, rng: np.random.Generator) -> tuple[Any, Array]:
    """Rows with fewer of the common outcomes, and what that adds to each one's logits."""
    counts = np.ones((examples.kind.max() + 1, outcomes))
    np.add.at(counts, (examples.kind, examples.outcome), 1)
    rates = np.minimum(_MOST_OF_A_KIND / counts, 1)
    rows = np.flatnonzero(rng.random(len(examples.kind)) < rates[examples.kind, examples.outcome])
    return rows, np.log(rates)[examples.kind[rows]]


def _basis(counts: NDArray[np.int64]) -> Array:
    """Linear between knots. A common outcome is a knot, as its neighbours cannot stand for it."""
    even = np.linspace(0, len(counts) - 1, _EVEN_KNOTS).round()
    knots = np.union1d(even, np.flatnonzero(counts > _SHARE_FOR_A_KNOT * counts.sum()))
    return np.array([np.interp(np.arange(len(counts)), knots, row) for row in np.eye(len(knots))])


def _curvature(hidden: Array, chances: Array, basis: Array) -> Array:
    """Of the loss in the last layer's weights, which are in the order of units × outputs."""
    mean, size = chances @ basis.T, len(basis)
    blocks = np.zeros((hidden.shape[1], size, hidden.shape[1], size))
    for a, b in zip(*np.triu_indices(size), strict=True):
        spread = chances @ (basis[a] * basis[b]) - mean[:, a] * mean[:, b]
        blocks[:, a, :, b] = blocks[:, b, :, a] = hidden.T @ (hidden * spread[:, None])
    flat = blocks.reshape(hidden.shape[1] * size, -1)
    return flat + _PRIOR * np.eye(len(flat))


def train_response(
    examples: Examples, outcomes: int, seed: int, most_steps: int = 4000
) -> Response:
    """Fit the network, then solve for its last layer, whose errors give the replicas."""
    rng = np.random.default_rng(seed)
    rows, thinning = _thinned(examples, outcomes, rng)
    features, truth = examples.features[rows].astype(np.float32), examples.outcome[rows]
    counts = np.bincount(examples.outcome, minlength=outcomes)
    basis, offset = _basis(counts), np.log(counts + 0.5)
    network = Perceptron.untrained(features, _WIDTH, len(basis), rng)
    known, seen = offset + thinning, np.eye(outcomes)[truth]

    def gradients() -> list[NDArray[Any]]:
        batch = rng.integers(len(rows), size=_BATCH)
        layers = network.layers(features[batch])
        excess = softmax(layers[-1] @ basis + known[batch], axis=1) - seen[batch]
        return network.gradients(layers, (excess @ basis.T / _BATCH).astype(np.float32))

    # A few thousand examples need more than twelve passes, but a few dozen would be memorised.
    steps = max(12 * len(rows) // _BATCH, min(len(rows) // 8, 300)) + 20
    descend(network.parameters, gradients, min(steps, most_steps))

    # Descent leaves the rare outcomes noisy. Newton's method makes their rates exact.
    hidden = _hidden(network, features.astype(np.float64))
    start = np.vstack(network.parameters[-2:]).astype(np.float64)

    def loss(last: Array) -> float:
        log_chances = log_softmax(hidden @ last @ basis + known, axis=1)
        return float(_PRIOR / 2 * ((last - start) ** 2).sum() - (log_chances * seen).sum())

    last = start.copy()
    for _ in range(_MOST_NEWTON_STEPS):
        chances = softmax(hidden @ last @ basis + known, axis=1)
        curvature = _curvature(hidden, chances, basis)
        slope = hidden.T @ (chances - seen) @ basis.T + _PRIOR * (last - start)
        step = solve(curvature, slope.ravel(), assume_a="pos").reshape(last.shape)
        # A whole step overshoots where a rare outcome's rate is far too low.
        last = min((last - step / 2**halvings for halvings in range(4)), key=loss)
        if (step * slope).sum() < 1:  # within one standard deviation before this step
            break
    network.parameters[-2:] = last[:-1], last[-1]
    draws = solve_triangular(cholesky(curvature), rng.normal(size=(last.size, len(REPLICAS))))
    replicas = draws.T.reshape(len(REPLICAS), *last.shape) / np.sqrt(len(REPLICAS))
    return Response(network, basis, offset, replicas)
