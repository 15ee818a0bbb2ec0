"""Triton model repositories."""

import json
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import onnx
from google.protobuf import text_format

from vcb_coffea import files
from vcb_coffea.errors import ModelError
from vcb_coffea.files import Location
from vcb_coffea.serving.gpu import OLDEST_CONTAINER
from vcb_coffea.serving.protocol import (
    CHECKSUM_PARAMETER,
    MAX_BATCH,
    schema,
    served_name,
    version_of,
)
from vcb_coffea.tagging import batches
from vcb_coffea.tagging.cards import CARD_FILE, ONNX_FILE, Model, load_model, resolve_model
from vcb_coffea.tagging.inputs import INPUT_NAMES
from vcb_coffea.tagging.plan import Plan, make_plan

_GPU_QUEUE_MICROSECONDS = 2000
_CPU_BATCH = 256
"""Larger requests gain nothing on a CPU, and leave other instances idle."""


@dataclass(frozen=True)
class Deployment:
    backend: Literal["onnxruntime", "python"] = "onnxruntime"
    """NVIDIA's container has the first. The server from PyPI has only the second."""
    gpu: bool = True
    instances: int = 2
    """Copies of each tagger, on each GPU or on the CPU. An event classifier gets one."""


def gather_models(sophon: str, sophon_ak4: str, folders: Sequence[str] = ()) -> list[Model]:
    """The two taggers, and every model in or under some folders."""
    models = [resolve_model(sophon, "large_r"), resolve_model(sophon_ak4, "small_r")]
    for folder in folders:
        cards = sorted(Path(folder).expanduser().rglob(CARD_FILE))
        if not cards:
            raise ModelError(f"{folder}: no model folder, with its {CARD_FILE}, is in or under it")
        models += [load_model(card.parent) for card in cards]
    return list({(model.card.name, model.sha256): model for model in models}.values())


def write_repository(folder: Location, models: Sequence[Model], deployment: Deployment) -> None:
    """A folder for each model, which is loaded and checked first."""
    contents = {}
    for model in models:
        plan = make_plan(model)
        config = _config(model, plan, deployment)
        version = f"{config.name}/{version_of(model)}"
        if deployment.backend == "python":
            contents[f"{version}/{ONNX_FILE}"] = plan.onnx
            contents[f"{version}/model.py"] = Path(__file__).with_name("backend.py").read_bytes()
            contents[f"{version}/batches.py"] = Path(batches.__file__).read_bytes()
        else:
            contents[f"{version}/{ONNX_FILE}"] = _declaring_shapes(plan.onnx, config)
        text = text_format.MessageToString(config)
        if config.HasField("optimization"):
            text = f"# The cuda accelerator needs Triton {OLDEST_CONTAINER} or later.\n{text}"
        contents[f"{config.name}/config.pbtxt"] = text.encode()
    for name, content in contents.items():
        files.write_bytes(posixpath.join(files.absolute(folder), name), content)


def _declaring_shapes(graph: bytes, config: Any) -> bytes:
    """The ONNX Runtime backend refuses a graph that declares other shapes than its configuration.

    Exporters often leave the output's width symbolic, or its batch at the size that they traced.
    """
    served = onnx.load_from_string(graph)
    tensors = {item.name: item for item in (*served.graph.input, *served.graph.output)}
    for configured in (*config.input, *config.output):
        axes = tensors[configured.name].type.tensor_type.shape.dim
        sizes = -1, *configured.dims
        if len(axes) != len(sizes):
            del axes[:]
            axes.extend(onnx.TensorShapeProto.Dimension() for _ in sizes)
        for axis, size in zip(axes, sizes, strict=True):
            if size > 0:
                axis.dim_value = size
            else:
                axis.ClearField("dim_value")
    return bytes(served.SerializeToString())


def _most_jets(longest: int, deployment: Deployment) -> int:
    """In one batch. Triton joins requests by their number of jets, whatever their length."""
    most = MAX_BATCH if deployment.gpu else _CPU_BATCH
    if deployment.backend == "python":  # it divides a batch again, by pairs
        return most
    return max(1, min(most, batches.MAX_PAIRS // longest**2))


def _config(model: Model, plan: Plan, deployment: Deployment) -> Any:
    """Built as a message of Triton's own schema, which refuses unknown fields and values."""
    card, graph = model.card, onnx.load_from_string(plan.onnx).graph
    in_python = deployment.backend == "python"
    layout = plan.layout
    if layout.batch is not None and not in_python:
        raise ModelError(f"model {card.name} has a fixed batch size; export it with a free one")
    channels = dict(zip(INPUT_NAMES, (card.inputs.features, 4, 1), strict=True))
    taken = {item.name for item in graph.input}
    config = schema.ModelConfig(
        name=served_name(model),
        backend=deployment.backend,
        max_batch_size=_most_jets(layout.length or card.inputs.max_particles, deployment),
        version_policy={"specific": {"versions": [version_of(model)]}},
        input=[
            {"name": name, "data_type": "TYPE_FP32", "dims": [count, layout.length or -1]}
            for name, count in channels.items()
            if in_python or name in taken
        ],
        output=[{"name": graph.output[0].name, "data_type": "TYPE_FP32", "dims": [plan.width]}],
        instance_group=[
            {
                "count": 1 if card.kind == "event" else deployment.instances,
                "kind": "KIND_GPU" if deployment.gpu else "KIND_CPU",
            }
        ],
    )
    config.parameters[CHECKSUM_PARAMETER].string_value = model.sha256
    if deployment.gpu:
        # On a CPU, joining requests gains nothing and leaves other instances idle.
        config.dynamic_batching.max_queue_delay_microseconds = _GPU_QUEUE_MICROSECONDS
    if in_python:
        config.parameters["layout"].string_value = json.dumps(layout)
    elif not deployment.gpu:
        # Left alone, every instance takes every core.
        config.parameters["intra_op_thread_count"].string_value = "1"
    else:
        # TensorFloat-32 keeps 10 bits of each number, which would move scores by about 1e-3.
        cuda = config.optimization.execution_accelerators.gpu_execution_accelerator.add(name="cuda")
        cuda.parameters["use_tf32"] = "0"
    return config
