"""Labelled examples, and their way into a network as batches of similar length."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vcb_coffea.tagging.inputs import INPUT_NAMES, Particles

# Length tells of the class, so batches are only roughly sorted: each spans a quarter of the range.
_BATCHES_SORTED_TOGETHER = 4


@dataclass(frozen=True)
class Examples:
    particles: Particles
    targets: NDArray[np.int64]
    """The index of each example's class."""
    weights: NDArray[np.float32]
    """Weights in the loss, not negative. Only their ratios matter."""
    log_ratios: NDArray[np.float32] | None = None
    """The target of the regression, or NaN where an example has none."""

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, indices: NDArray[np.int64]) -> "Examples":
        return Examples(
            self.particles.take(indices),
            self.targets[indices],
            self.weights[indices],
            None if self.log_ratios is None else self.log_ratios[indices],
        )


def as_tensors(
    particles: Particles, length: int | None = None, device: torch.device | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The three inputs of a network, padded to the longest example by default."""
    padded = particles.padded(length)
    features, vectors, mask = (torch.from_numpy(padded[name]).to(device) for name in INPUT_NAMES)
    return features, vectors, mask


def batches_of(
    examples: Examples,
    batch_size: int,
    rng: np.random.Generator,
    chosen: NDArray[np.int64] | None = None,
) -> Iterator[Examples]:
    """One shuffled pass over the examples, or over the `chosen` ones, with little padding."""
    order = rng.permutation(np.arange(len(examples)) if chosen is None else chosen)
    sizes = examples.particles.lengths
    # Even splits leave no last batch too small to normalise.
    n_batches = -(-len(order) // batch_size)
    n_groups = -(-n_batches // _BATCHES_SORTED_TOGETHER)
    for group in np.array_split(order, n_groups) if n_groups else ():
        by_length = group[np.argsort(sizes[group], kind="stable")]
        parts = np.array_split(by_length, -(-len(group) // batch_size))
        for part in rng.permutation(len(parts)):
            yield examples.take(parts[part])
