"""Finding a Particle Transformer's blocks in an exported graph.

Exporters disagree on names and on the nodes that move data about, but not on the order in which
weights are applied. Each use of a weight is a step with a letter, and the network is a pattern
in the string of those letters.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.tagging.folding.graph import Graph, Node, attribute

Weights = NDArray[np.floating]

# N batch norm, C convolution, M matrix, S scale, B bias, X softmax, T class token.
_LETTERS = {
    "MatMul": "M",
    "Gemm": "MB",
    "LayerNormalization": "SB",
    "Mul": "S",
    "Einsum": "S",
    "Add": "B",
    "Expand": "T",
}
_MARKERS = {"BatchNormalization": "N", "Conv": "C", "Softmax": "X"}
# Queries, keys and values come from one matrix, or from several if the exporter cut it up.
_BLOCK = "SB (?:MB)+ X MB S SB SB MB SB MB S".replace(" ", "")
_TRANSFORMER = re.compile(
    f"(?P<pairs>N(CN?)+)(?P<blocks>({_BLOCK})+)(?P<token>T)(?P<class_blocks>({_BLOCK})+)"
)
_ACTIVATIONS = {"Erf": "Gelu", "Gelu": "Gelu", "Relu": "Relu"}


class Step(NamedTuple):
    letter: str
    node: Node
    weights: Weights


class Affine(NamedTuple):
    """A layer norm's scale or a linear layer's (inputs, outputs) matrix, and its bias."""

    weight: Weights
    bias: Weights

    def after(self, scaling: "Affine") -> "Affine":
        """This linear layer, applied to inputs that are first scaled and shifted."""
        return Affine(scaling.weight[:, None] * self.weight, scaling.bias @ self.weight + self.bias)


class PairLayer(NamedTuple):
    """A 1 × 1 convolution, with the batch norms on either side folded in."""

    linear: Affine
    activation: str | None


@dataclass(frozen=True)
class Block:
    pre_attention_norm: Affine
    query_key_value: Affine
    attention_output: Affine
    head_scales: Weights
    post_attention_norm: Affine
    pre_feed_norm: Affine
    feed_in: Affine
    feed_norm: Affine
    feed_out: Affine
    residual_scales: Weights


@dataclass(frozen=True)
class Transformer:
    blocks: list[Block]
    class_token: Weights
    class_blocks: list[Block]
    input: str
    """The embedded particles."""
    output: str
    """The class token after the last block."""
    particles_first: bool
    """Those two tensors are (L, N, width), as before weaver 0.5, and not (N, L, width)."""
    interleaves_heads: bool
    """Scaling the heads reorders channels from (head, index) to (index, head)."""
    pair_features: str
    """(N, features, L, L), or (N, features, pairs) if the file lists the lower triangle."""
    pair_layers: list[PairLayer]


def _steps(graph: Graph) -> Iterator[Step]:
    for node in graph.nodes:
        if node.op_type in _MARKERS:
            yield Step(_MARKERS[node.op_type], node, np.empty(0))
        elif node.op_type in ("Split", "Slice"):
            # The class blocks cut up their projection as the graph runs. Take it whole, once.
            whole = graph.constant(node.input[0])
            is_first_cut = graph.consumers[node.input[0]][0] is node
            if whole is not None and whole.dtype == np.float32 and is_first_cut:
                yield Step("M" if whole.ndim == 2 else "B", node, whole.T)
        elif node.op_type in _LETTERS:
            constants = (graph.constant(name) for name in node.input)
            found = [c for c in constants if c is not None and c.dtype == np.float32 and c.size > 1]
            for letter, values in zip(_LETTERS[node.op_type], found, strict=False):
                weights = (values if letter == "M" else values.ravel()).astype(np.float64)
                yield Step(letter, node, weights.T if attribute(node, "transB") else weights)


def _letters(steps: list[Step]) -> str:
    return "".join(step.letter for step in steps)


def _blocks(steps: list[Step]) -> list[Block]:
    blocks = []
    for match in re.finditer(_BLOCK, _letters(steps)):
        weights = [step.weights for step in steps[slice(*match.span())]]
        split = match[0].index("X")
        projections, after = weights[2:split], weights[split + 1 :]
        blocks.append(
            Block(
                pre_attention_norm=Affine(*weights[:2]),
                query_key_value=Affine(np.hstack(projections[::2]), np.hstack(projections[1::2])),
                attention_output=Affine(*after[0:2]),
                head_scales=after[2],
                post_attention_norm=Affine(*after[3:5]),
                pre_feed_norm=Affine(*after[5:7]),
                feed_in=Affine(*after[7:9]),
                feed_norm=Affine(*after[9:11]),
                feed_out=Affine(*after[11:13]),
                residual_scales=after[13],
            )
        )
    return blocks


def _batch_norm(graph: Graph, node: Node) -> Affine:
    scale, shift, mean, variance = (graph.weights(name) for name in node.input[1:])
    scale = scale / np.sqrt(variance + attribute(node, "epsilon", 1e-5))
    return Affine(scale, shift - mean * scale)


def _activation(graph: Graph, tensor: str) -> str | None:
    """Before opset 20, a GELU is spelled out around an Erf."""
    reached = {tensor}
    for node in graph.nodes:
        if reached.intersection(node.input):
            if node.op_type in _ACTIVATIONS:
                return _ACTIVATIONS[node.op_type]
            if node.op_type in ("Mul", "Div"):
                reached.update(node.output)
    return None


def _pair_features(graph: Graph, first_norm: Node) -> str | None:
    """Where their logarithms are joined. What follows only chooses and arranges the pairs."""
    logarithms = {node.output[0] for node in graph.nodes if node.op_type == "Log"}
    joins = (node for node in graph.needed_for(first_norm.input[0]) if node.op_type == "Concat")
    return next((node.output[0] for node in joins if logarithms.issuperset(node.input)), None)


def _pair_layers(graph: Graph, steps: list[Step]) -> list[PairLayer]:
    layers = []
    for match in re.finditer("CN?", _letters(steps)):
        convolution, *norms = (step.node for step in steps[slice(*match.span())])
        linear = pointwise_weights(graph, convolution)
        for norm in norms:
            scale, shift = _batch_norm(graph, norm)
            linear = Affine(linear.weight * scale, linear.bias * scale + shift)
        if match.start() == 1:
            linear = linear.after(_batch_norm(graph, steps[0].node))
        last = steps[match.end() - 1].node
        layers.append(PairLayer(linear, _activation(graph, last.output[0])))
    return layers


def is_pointwise(graph: Graph, node: Node) -> bool:
    """Whether a node is a convolution of width 1, and so a linear layer over the channels."""
    if node.op_type != "Conv" or (kernel := graph.constant(node.input[1])) is None:
        return False
    plain = {"group": 1, "strides": [1], "pads": [0, 0]}
    return kernel.shape[2:] == (1,) and all(
        attribute(node, name, value) == value for name, value in plain.items()
    )


def pointwise_weights(graph: Graph, convolution: Node) -> Affine:
    kernel, *bias = (graph.weights(name) for name in convolution.input[1:] if name)
    return Affine(kernel[:, :, 0].T, bias[0] if bias else np.zeros(len(kernel)))


def _residual_sum(graph: Graph, step: Step) -> Node | None:
    return next((n for n in graph.consumers[step.node.output[0]] if n.op_type == "Add"), None)


def find_transformer(graph: Graph) -> Transformer | None:
    steps = list(_steps(graph))
    match = _TRANSFORMER.search(_letters(steps))
    if match is None:
        return None
    pairs, blocks, (token,), class_blocks = (
        steps[slice(*match.span(part))] for part in ("pairs", "blocks", "token", "class_blocks")
    )
    head_scales, _, attended = blocks[_letters(blocks).index("X") + 3 :][:3]
    first_sum, last_sum = _residual_sum(graph, attended), _residual_sum(graph, class_blocks[-1])
    features = _pair_features(graph, pairs[0].node)
    if first_sum is None or last_sum is None or features is None:
        return None
    equation = attribute(head_scales.node, "equation", b"").decode()
    return Transformer(
        blocks=_blocks(blocks),
        class_token=token.weights,
        class_blocks=_blocks(class_blocks),
        input=next(name for name in first_sum.input if name != attended.node.output[0]),
        output=last_sum.output[0],
        particles_first=equation.startswith("tb"),
        interleaves_heads=equation.endswith("dh"),
        pair_features=features,
        pair_layers=_pair_layers(graph, pairs),
    )
