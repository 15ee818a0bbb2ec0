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

CUDA = "CUDAExecutionProvider"
GPU_PARTICLES = 2**15


def open_on_gpu(onnx: bytes, device: int) -> Any:
    onnxruntime.preload_dlls()
    # TensorFloat-32 keeps 10 bits of each number, which would move scores by about 1e-3.
    options = {"device_id": device, "use_tf32": "0"}
    session = batches.open_session(onnx, threads=1, providers=[(CUDA, options)])
    if CUDA not in session.get_providers():
        raise RuntimeError("ONNX Runtime cannot use CUDA")
    session.disable_fallback()  # or one failure would move the model to the CPU for good
    return session


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        onnx = Path(__file__).with_name("model.onnx").read_bytes()
        self.layout = batches.Layout(*json.loads(config["parameters"]["layout"]["string_value"]))
        self.output = config["output"][0]["name"]
        # Triton makes instances on every GPU, and tells each which is its own.
        self.gpu = arguments["model_instance_kind"] == "GPU"
        if self.gpu:
            self.session = open_on_gpu(onnx, int(arguments["model_instance_device_id"]))
        else:
            self.session = batches.open_session(onnx, threads=1)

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
