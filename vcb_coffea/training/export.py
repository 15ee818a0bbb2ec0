"""Export of a trained network to ONNX, checked against torch."""

import io
import warnings

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vcb_coffea.errors import ModelError
from vcb_coffea.tagging.inputs import INPUT_NAMES, Particles
from vcb_coffea.training.batches import as_tensors
from vcb_coffea.training.networks import Network

TOLERANCE = 1e-4
_CHECKED_EXAMPLES = 64


class _Scores(nn.Module):
    """Class probabilities, then the regressed ratios, which a network learns as logarithms."""

    def __init__(self, network: Network, n_regression: int) -> None:
        super().__init__()
        self.network = network
        self.n_classes = network.n_outputs - n_regression

    def forward(self, features: Tensor, vectors: Tensor, mask: Tensor) -> Tensor:
        outputs = self.network(features, vectors, mask)
        if self.n_classes == self.network.n_outputs:
            return outputs.softmax(1)
        logits, logarithms = outputs[:, : self.n_classes], outputs[:, self.n_classes :]
        return torch.cat([logits.softmax(1), logarithms.exp()], dim=1)


def torch_scores(network: Network, examples: Particles, n_regression: int) -> NDArray[np.float32]:
    """What the network's export should give. It leaves the network in evaluation mode."""
    with torch.no_grad():
        return np.asarray(_Scores(network, n_regression).eval()(*as_tensors(examples)))


def _copy(network: Network, n_regression: int, for_export: bool) -> nn.Module:
    copy = Network(network.architecture, network.n_features, network.n_outputs, for_export)
    copy.load_state_dict(network.state_dict())
    return _Scores(copy, n_regression).eval()


def export_onnx(network: Network, examples: Particles, n_regression: int = 0) -> bytes:
    """The network in the published layout, with free batch and length axes.

    The last `n_regression` outputs are regressions. The file must agree with torch on
    `examples`, at other batch sizes and lengths than it was traced with.
    """
    if len(examples) == 0:
        raise ModelError("an export needs at least one example to be checked on")
    examples = examples.take(np.arange(min(len(examples), _CHECKED_EXAMPLES)))
    longest = max(int(examples.lengths.max()), 2)
    stream = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but is the one that handles weaver's network. Its
        # doubts about traced shapes are settled by the comparison below.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _copy(network, n_regression, for_export=True),
            # One example would fix the batch axis.
            as_tensors(examples.take(np.zeros(2, dtype=np.int64)), longest + 1),
            stream,
            dynamo=False,
            opset_version=17,
            input_names=list(INPUT_NAMES),
            output_names=["softmax"],
            dynamic_axes={name: {0: "N", 2: "L"} for name in INPUT_NAMES} | {"softmax": {0: "N"}},
        )
    graph = onnx.load_from_string(stream.getvalue())
    graph.graph.output[0].type.tensor_type.shape.dim[1].dim_value = network.n_outputs
    exported: bytes = graph.SerializeToString()
    _check(exported, _copy(network, n_regression, for_export=False), examples, longest)
    return exported


def _check(exported: bytes, reference: nn.Module, examples: Particles, longest: int) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported, options, providers=["CPUExecutionProvider"])
    for chosen, length in ((examples, longest), (examples.take(np.arange(1)), longest + 3)):
        with torch.no_grad():
            expected = reference(*as_tensors(chosen, length)).numpy()
        # The exporter drops an input that the network ignores.
        padded = chosen.padded(length)
        (found,) = session.run(None, {i.name: padded[i.name] for i in session.get_inputs()})
        if not np.isfinite(expected).all():
            raise ModelError("the trained network gives scores that are not finite")
        if not np.allclose(found, expected, rtol=TOLERANCE, atol=TOLERANCE):
            difference = np.abs(found - expected).max()
            raise ModelError(f"the ONNX export differs from torch by up to {difference:.1e}")
