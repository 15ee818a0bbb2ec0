"""Running an ONNX file on jets grouped by length.

This file is also copied into the Triton server's environment, so it imports nothing of ours.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Tensors = dict[str, NDArray[np.float32]]
Indices = NDArray[np.int64]

CPU = ("CPUExecutionProvider",)
CACHED_PARTICLES = 1024
"""Batches of about this many particles a thread stay in a core's cache."""
MAX_PAIRS = 2**22
"""Memory grows with a batch's pairs of particles. These are 256 jets of 128."""
# On a CPU these fused operators are slower than the ones that they replace.
_SLOWER_FUSIONS = ["SkipLayerNormFusion", "BiasGeluFusion"]


class Layout(NamedTuple):
    """The batch size and length that a file insists on, or None where any will do."""

    batch: int | None = None
    length: int | None = None


def open_session(onnx: bytes, threads: int, providers: Sequence[Any] = CPU) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures are raised, and need not be printed too
    options.enable_mem_pattern = False  # it keeps a plan for every shape that it has seen
    return onnxruntime.InferenceSession(
        onnx, options, providers=list(providers), disabled_optimizers=_SLOWER_FUSIONS
    )


def batches(lengths: Indices, layout: Layout, particles: int) -> Iterator[tuple[Indices, int]]:
    """The jets and the length of each batch. Unless the layout forbids it, there is no padding."""
    if layout.length is not None:
        lengths = np.full_like(lengths, layout.length)
    for length in np.unique(lengths).tolist():
        jets = np.flatnonzero(lengths == length)
        size = layout.batch or max(1, min(particles // length, MAX_PAIRS // length**2))
        for batch in np.array_split(jets, -(-len(jets) // size)):
            yield np.resize(batch, layout.batch or len(batch)), length


def run_in_batches(
    session: Any,
    layout: Layout,
    lengths: Indices,
    tensors_of: Callable[[Indices, int], Tensors],
    particles: int = CACHED_PARTICLES,
) -> NDArray[np.float32]:
    """The first output for every jet. `tensors_of` gives some jets' inputs at a length."""
    names = [item.name for item in session.get_inputs()]
    first_output = [session.get_outputs()[0].name]
    order, outputs = [], []
    for jets, length in batches(lengths, layout, particles):
        tensors = tensors_of(jets, length)
        (output,) = session.run(first_output, {name: tensors[name] for name in names})
        if output.ndim != 2 or len(output) != len(jets):
            raise ValueError(f"its output has shape {output.shape} for {len(jets)} jets")
        order.append(jets)
        outputs.append(output)
    scores = np.empty((len(lengths), outputs[0].shape[1]), dtype=np.float32)
    scores[np.concatenate(order)] = np.concatenate(outputs)
    return scores
