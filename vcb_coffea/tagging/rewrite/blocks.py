"""The attention blocks, for N jets of exactly L particles each.

Particles are rows of one (L × N, width) matrix. In that order a head's queries, keys and values
are strided views, which ONNX Runtime multiplies without copying.
"""

import numpy as np

from vcb_coffea.tagging.rewrite.graph import CONTRIB, Graph
from vcb_coffea.tagging.rewrite.recognise import Affine, Block, Transformer


def write_blocks(graph: Graph, transformer: Transformer) -> None:
    add, interleave = graph.add, transformer.interleaves_heads
    width = len(transformer.class_token)
    particles = transformer.input
    if not transformer.particles_first:
        particles = add("Transpose", particles, perm=[1, 0, 2])
    shape = add("Shape", particles)
    length, n_jets = add("Slice", shape, [0], [1]), add("Slice", shape, [1], [2])
    bias = _pair_bias(graph, transformer, length)

    rows = add("Reshape", particles, [-1, width])
    for block in transformer.blocks:
        normed = _norm(graph, rows, block.pre_attention_norm)
        attended = _attention(graph, block, interleave, n_jets, normed, normed, bias)
        rows = _feed_forward(graph, block, add("Add", attended, rows))

    token = add("Expand", transformer.class_token, add("Concat", n_jets, [width], axis=0))
    for block in transformer.class_blocks:
        normed = _norm(graph, add("Concat", token, rows, axis=0), block.pre_attention_norm)
        attended = _attention(graph, block, interleave, n_jets, token, normed, None)
        token = _feed_forward(graph, block, add("Add", attended, token))
    one_token = [1, -1, width] if transformer.particles_first else [-1, 1, width]
    graph.replace(transformer.output, add("Reshape", token, one_token))


def _pair_bias(graph: Graph, transformer: Transformer, length: str) -> str:
    """(N × heads, L, L), from one pass of the pair network over the lower triangle."""
    add = graph.add
    positions = add("Range", 0, add("Squeeze", length), 1)
    row, column = add("Unsqueeze", positions, [1]), add("Unsqueeze", positions, [0])
    if transformer.every_ordered_pair:
        lower = add("NonZero", add("Reshape", add("LessOrEqual", column, row), [-1]))
        features = transformer.pair_norm.input
        features[0] = add("Gather", features[0], add("Reshape", lower, [-1]), axis=2)

    def triangular(number: str) -> str:
        return add("Div", add("Mul", number, add("Add", number, 1)), 2)

    # Whole rows are far cheaper to gather than single numbers, so pairs go first meanwhile.
    by_jet = add("Concat", [0, 0, -1], triangular(length), axis=0)
    by_pair = add("Transpose", add("Reshape", transformer.pair_output, by_jet), perm=[3, 0, 2, 1])
    pair = add("Add", triangular(add("Max", row, column)), add("Min", row, column))
    square = add("Gather", add("Flatten", by_pair, axis=1), pair, axis=0)
    return add("Transpose", square, perm=[2, 0, 1])


def _norm(graph: Graph, rows: str, norm: Affine) -> str:
    return graph.add("LayerNormalization", rows, *norm, axis=-1, epsilon=1e-5)


def _attention(
    graph: Graph,
    block: Block,
    interleave: bool,
    n_jets: str,
    asking: str,
    answering: str,
    pair_bias: str | None,
) -> str:
    add = graph.add
    width, heads = len(block.residual_scales), len(block.head_scales)
    query, key, value = np.split(block.query_key_value.weight, 3, axis=1)
    # The keys' bias shifts a whole row of logits alike, so the softmax removes it.
    query_bias, _, value_bias = np.split(block.query_key_value.bias, 3)
    scale = (width // heads) ** -0.5

    by_head = add("Concat", [-1], add("Mul", n_jets, heads), [width // heads], axis=0)
    queries = add("Reshape", add("Gemm", asking, query * scale, query_bias * scale), by_head)
    keys = add("Reshape", add("MatMul", answering, key), by_head)
    values = add("Reshape", add("MatMul", answering, value), by_head)
    strided = {"domain": CONTRIB, "transBatchA": 1}
    logits = add("FusedMatMul", queries, keys, transBatchB=1, transB=1, **strided)
    weights = add("Softmax", add("Add", logits, pair_bias) if pair_bias else logits, axis=-1)
    mixed = add("FusedMatMul", values, weights, transA=1, transB=1, **strided)
    mixed = add("Transpose", add("Flatten", mixed, axis=2), perm=[1, 0])

    # Attention weights add up to one, so the values' bias moves past them. It and the heads'
    # scales become part of the output layer.
    weight, bias = block.attention_output
    scales = np.repeat(block.head_scales, width // heads)
    order = np.arange(width).reshape(heads, -1).ravel("F" if interleave else "C")
    folded = (weight * scales)[:, order], ((value_bias @ weight + bias) * scales)[order]
    output = add("Gemm", add("Reshape", mixed, [-1, width]), *folded)
    return _norm(graph, output, block.post_attention_norm)


def _feed_forward(graph: Graph, block: Block, rows: str) -> str:
    add = graph.add
    hidden = add("Gemm", _norm(graph, rows, block.pre_feed_norm), *block.feed_in)
    hidden = _norm(graph, add("Gelu", hidden, domain=CONTRIB), block.feed_norm)
    return add("Add", add("Gemm", hidden, *block.feed_out), add("Mul", rows, block.residual_scales))
