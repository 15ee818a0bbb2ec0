"""A small network in NumPy, so that the default analysis trains without torch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]


@dataclass(frozen=True)
class Perceptron:
    """Two hidden layers. It computes in the precision of its input."""

    centre: Values
    scale: Values
    parameters: list[Values]
    """Weights and biases, layer by layer."""

    @classmethod
    def untrained(
        cls, examples: Values, width: int, outputs: int, rng: np.random.Generator
    ) -> Self:
        """Its inputs are standardised as these examples are, and its outputs start at zero."""
        parameters = []
        for size, following in pairwise((examples.shape[1], width, width, outputs)):
            parameters += [rng.normal(0, size**-0.5, (size, following)), np.zeros(following)]
        parameters[-2] *= 0
        # A feature that hardly varies in the examples must not explode for other events.
        scale = 1 / np.maximum(examples.std(axis=0, dtype=np.float64), 0.2)
        centre = examples.mean(axis=0, dtype=np.float64)
        return cls(centre, scale, [values.astype(np.float32) for values in parameters])

    def layers(self, inputs: Values) -> list[Values]:
        """The standardised inputs, both hidden layers and the outputs."""
        found = [(inputs - self.centre.astype(inputs.dtype)) * self.scale.astype(inputs.dtype)]
        for weight, bias in zip(self.parameters[::2], self.parameters[1::2], strict=True):
            if len(found) > 1:
                np.maximum(found[-1], 0, out=found[-1])
            found.append(found[-1] @ weight.astype(inputs.dtype))
            found[-1] += bias.astype(inputs.dtype)
        return found

    def __call__(self, inputs: Values) -> Values:
        return self.layers(inputs)[-1]

    def gradients(self, layers: Sequence[Values], slope: Values) -> list[Values]:
        """Of a loss with this `slope` in the outputs, for each of the parameters."""
        found: list[Values] = []
        for depth in (2, 1, 0):
            found = [layers[depth].T @ slope, np.ones(len(slope), slope.dtype) @ slope, *found]
            if depth:
                slope = slope @ self.parameters[2 * depth].T
                slope *= layers[depth] > 0
        return found

    def arrays(self, prefix: str) -> dict[str, Values]:
        values = (self.centre, self.scale, *self.parameters)
        return {f"{prefix}_{index}": array for index, array in enumerate(values)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Values], prefix: str) -> Self:
        centre, scale, *parameters = (arrays[f"{prefix}_{index}"] for index in range(8))
        return cls(centre, scale, parameters)


def descend(
    parameters: Sequence[Values], gradients: Callable[[], Sequence[Values]], steps: int
) -> None:
    """AdamW, in place, with a rate that rises quickly and then falls to zero."""
    means, squares = ([np.zeros_like(values) for values in parameters] for _ in range(2))
    for step in range(1, steps + 1):
        rate = 0.01 * min(step / 20, 1 - (step - 1) / steps)
        for values, slope, mean, square in zip(
            parameters, gradients(), means, squares, strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            spread = np.sqrt(square / (1 - 0.99**step)) + 1e-8
            values -= rate * (mean / (1 - 0.9**step) / spread + 0.02 * values)
