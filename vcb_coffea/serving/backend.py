"""Copied into a repository as model.py, for Triton's Python backend.

It runs in the server's environment, which has only NumPy and ONNX Runtime.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

sys.path.insert(0, str(Path(__file__).parent))
import batches

# TensorFloat-32 keeps 10 bits of each number, which would move scores by about 1e-3.
CUDA = "CUDAExecutionProvider", {"use_tf32": "0"}
GPU_PARTICLES = 2**15


def open_on_gpu(onnx: bytes) -> Any:
    onnxruntime.preload_dlls()
    session = batches.open_session(onnx, threads=1, providers=[CUDA])
    if CUDA[0] not in session.get_providers():
        raise RuntimeError("ONNX Runtime cannot use CUDA")
    return session


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        settings = json.loads(config["parameters"]["run"]["string_value"])
        onnx = Path(__file__).with_name("model.onnx").read_bytes()
        self.gpu, self.layout = settings["gpu"], batches.Layout(*settings["layout"])
        self.session = open_on_gpu(onnx) if self.gpu else batches.open_session(onnx, threads=1)
        self.output = config["output"][0]["name"]

    def execute(self, requests: list[Any]) -> list[Any]:
        import triton_python_backend_utils as triton

        given = [{item.name(): item.as_numpy() for item in r.inputs()} for r in requests]
        tensors = {name: np.concatenate([each[name] for each in given]) for name in given[0]}
        mask = tensors["pf_mask"][:, 0]
        lengths = np.count_nonzero(mask, axis=1)
        if not lengths.all() or (mask != (np.arange(mask.shape[1]) < lengths[:, None])).any():
            raise ValueError("each row of pf_mask must be at least one 1, followed only by 0")
        if self.gpu:  # a few large batches with padding beat many small ones without
            lengths[:] = lengths.max()
        scores = batches.run_in_batches(
            self.session,
            self.layout,
            lengths,
            lambda jets, length: {name: full[jets, :, :length] for name, full in tensors.items()},
            GPU_PARTICLES if self.gpu else batches.CACHED_PARTICLES,
        )
        edges = np.cumsum([len(each["pf_mask"]) for each in given])[:-1]
        parts = np.split(scores, edges)
        return [triton.InferenceResponse([triton.Tensor(self.output, part)]) for part in parts]
