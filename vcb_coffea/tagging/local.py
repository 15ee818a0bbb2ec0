"""ONNX Runtime in this process."""

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.inputs import Particles


class LocalEngine:
    def __init__(self, model: Model, threads: int) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        self._session = ort.InferenceSession(model.onnx, options, ["CPUExecutionProvider"])
        self._width = len(model.card.outputs)

    def __call__(self, particles: Particles) -> NDArray[np.float32]:
        scores = np.empty((len(particles), self._width), dtype=np.float32)
        lengths = -(-particles.lengths // 4) * 4
        names = [item.name for item in self._session.get_inputs()]
        for length in np.unique(lengths):
            jets = np.flatnonzero(lengths == length)
            for batch in np.array_split(jets, -(-len(jets) * length // 512)):
                tensors = particles.take(batch).padded(length)
                output = self._session.run(None, {name: tensors[name] for name in names})[0]
                scores[batch] = output[:, : self._width]
        return scores
