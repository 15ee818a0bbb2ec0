"""The attention blocks, for N jets that are padded to L particles.

Particles are rows of one (L × N, width) matrix. In that order a head's queries, keys and values
are strided views, which ONNX Runtime multiplies without copying.
"""

import numpy as np

from vcb_coffea.tagging.folding.graph import CONTRIB, Graph
from vcb_coffea.tagging.folding.pairs import write_pair_bias
from vcb_coffea.tagging.folding.recognise import Affine, Block, Transformer, Weights

_EXCLUDED = np.array(1e30)
"""Taken from the logit of a padding particle, which leaves it a weight of exactly 0."""


def write_blocks(graph: Graph, transformer: Transformer) -> None:
    add, width = graph.add, len(transformer.class_token)
    heads = len(transformer.blocks[0].head_scales)
    shape = add("Shape", "pf_mask")
    n_jets, length = add("Slice", shape, [0], [1]), add("Slice", shape, [2], [3])
    padding = add("Mul", add("Sub", "pf_mask", np.array(1.0)), _EXCLUDED)
    by_head = add("Reshape", add("Tile", padding, [1, heads, 1]), _shape(graph, [-1, 1], length))
    bias = add("Add", write_pair_bias(graph, transformer, n_jets, length), by_head)

    particles = transformer.input
    if not transformer.particles_first:
        particles = add("Transpose", particles, perm=[1, 0, 2])
    rows = add("Reshape", particles, [-1, width])
    for block in transformer.blocks:
        mixed = _self_attention(graph, block, n_jets, rows, bias)
        rows = _rest_of_block(graph, block, transformer.interleaves_heads, mixed, rows)

    # Without their scales, the class blocks' first norms are one and the same.
    normed = add("Reshape", _standardise(graph, rows, width), _shape(graph, [-1], n_jets, [width]))
    jets = add("Transpose", normed, perm=[1, 0, 2])
    padding = add("Pad", padding, [0, 0, 1, 0, 0, 0])  # the token also attends to itself
    token = add("Expand", transformer.class_token, _shape(graph, n_jets, [width]))
    for block in transformer.class_blocks:
        mixed = _class_attention(graph, block, token, jets, padding)
        token = _rest_of_block(graph, block, transformer.interleaves_heads, mixed, token)
    one_token = [1, -1, width] if transformer.particles_first else [-1, 1, width]
    graph.replace(transformer.output, add("Reshape", token, one_token))


def _shape(graph: Graph, *sizes: str | list[int]) -> str:
    return graph.add("Concat", *sizes, axis=0)


def _standardise(graph: Graph, rows: str, width: int) -> str:
    """A layer norm whose scale and shift are folded into the next matrix."""
    # Without the zeros, the ONNX Runtime of older Triton containers crashes while optimising.
    return graph.add("LayerNormalization", rows, np.ones(width), np.zeros(width), epsilon=1e-5)


def _projections(block: Block, query_is_normed: bool = True) -> tuple[Affine, Weights, Affine]:
    """Queries, keys and values from standardised rows.

    The keys' bias shifts a whole row of logits alike, so the softmax removes it.
    """
    query, key, value = map(Affine, *(np.split(part, 3, axis=-1) for part in block.query_key_value))
    norm, scale = block.pre_attention_norm, (len(query.bias) // len(block.head_scales)) ** -0.5
    query = query.after(norm) if query_is_normed else query
    return (
        Affine(query.weight * scale, query.bias * scale),
        key.after(norm).weight,
        value.after(norm),
    )


def _self_attention(graph: Graph, block: Block, n_jets: str, rows: str, bias: str) -> str:
    add = graph.add
    width, heads = len(block.residual_scales), len(block.head_scales)
    query, key, value = _projections(block)
    normed = _standardise(graph, rows, width)
    by_head = _shape(graph, [-1], add("Mul", n_jets, heads), [width // heads])
    queries = add("Reshape", add("Gemm", normed, *query), by_head)
    keys = add("Reshape", add("MatMul", normed, key), by_head)
    values = add("Reshape", add("MatMul", normed, value.weight), by_head)
    strided = {"domain": CONTRIB, "transBatchA": 1}
    logits = add("FusedMatMul", queries, keys, transBatchB=1, transB=1, **strided)
    weights = add("Softmax", add("Add", logits, bias), axis=-1)
    mixed = add("FusedMatMul", values, weights, transA=1, transB=1, **strided)
    return add("Reshape", add("Transpose", add("Flatten", mixed, axis=2), perm=[1, 0]), [-1, width])


def _class_attention(graph: Graph, block: Block, token: str, jets: str, padding: str) -> str:
    """A jet has one query, so the keys' matrix is applied to that, and not to every particle.

    Likewise the values' matrix comes after the weighted sum.
    """
    add = graph.add
    width, heads = len(block.residual_scales), len(block.head_scales)
    query, key, value = _projections(block, query_is_normed=False)
    of_head = np.repeat(np.eye(heads), width // heads, axis=1)[:, None, :]
    keys_by_head = (key * of_head).reshape(-1, width).T
    values_by_head = (value.weight * of_head).reshape(-1, width)

    itself = add("Reshape", _standardise(graph, token, width), [-1, 1, width])
    members = add("Concat", itself, jets, axis=1)
    sought = add("MatMul", add("Gemm", token, *query), keys_by_head)
    sought = add("Reshape", sought, [-1, heads, width])
    logits = add("FusedMatMul", sought, members, transB=1, domain=CONTRIB)
    summed = add("MatMul", add("Softmax", add("Add", logits, padding), axis=-1), members)
    return add("MatMul", add("Flatten", summed, axis=1), values_by_head)


def _rest_of_block(graph: Graph, block: Block, interleave: bool, mixed: str, rows: str) -> str:
    """The attention's output layer and the feed-forward network, each with its residual sum."""
    add = graph.add
    width, heads = len(block.residual_scales), len(block.head_scales)
    # Attention weights add up to one, so the values' bias moves past them. It and the heads'
    # scales become part of the output layer.
    (weight, bias), value_bias = block.attention_output, _projections(block)[2].bias
    scales = np.repeat(block.head_scales, width // heads)
    order = np.arange(width).reshape(heads, -1).ravel("F" if interleave else "C")
    folded = (weight * scales)[:, order], ((value_bias @ weight + bias) * scales)[order]
    attended = add("Gemm", mixed, *folded)
    attended = add("LayerNormalization", attended, *block.post_attention_norm, epsilon=1e-5)
    rows = add("Add", attended, rows)

    hidden = add(
        "Gemm", _standardise(graph, rows, width), *block.feed_in.after(block.pre_feed_norm)
    )
    hidden = _standardise(graph, add("Gelu", hidden, domain=CONTRIB), len(block.feed_in.bias))
    fed = add("Gemm", hidden, *block.feed_out.after(block.feed_norm))
    return add("Add", fed, add("Mul", rows, block.residual_scales))
