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

from vcb_coffea.tagging.rewrite.graph import Graph, Node, attribute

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
_ELEMENTWISE = {"BatchNormalization", "Add", "Mul", "Div", "Erf", "Gelu", "Relu"}


class Step(NamedTuple):
    letter: str
    node: Node
    weights: Weights


class Affine(NamedTuple):
    """A layer norm's scale or a linear layer's (inputs, outputs) matrix, and its bias."""

    weight: Weights
    bias: Weights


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
    pair_norm: Node
    """The first node of the pair embedding."""
    pair_output: str
    """(N, heads, pairs), or (1, heads, N × pairs)"""
    every_ordered_pair: bool
    """There are L × L pairs, and not only the lower triangle."""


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
                weights = values.astype(np.float64) if letter == "M" else values.ravel()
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


def _after_activation(graph: Graph, tensor: str) -> str:
    reached = [tensor]
    for node in graph.nodes:
        variable = [name for name in node.input if name in reached]
        if variable and node.op_type in _ELEMENTWISE:
            reached.append(node.output[0])
    return reached[-1]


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
    if first_sum is None or last_sum is None:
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
        pair_norm=pairs[0].node,
        pair_output=_after_activation(graph, pairs[-1].node.output[0]),
        every_ordered_pair=all(node.op_type != "Trilu" for node in graph.nodes),
    )
