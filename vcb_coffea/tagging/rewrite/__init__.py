"""A faster graph for a weaver Particle Transformer, for batches that hold no padding.

The exported graph spends most of its time moving data: scattering pair features, building
masks, and transposing around attention. Its attention blocks are replaced by an equivalent that
does none of that. The nodes before and after them stay, since they differ between exporters and
since pair features are sensitive to the order of float32 operations.
"""

import onnx

from vcb_coffea.tagging.rewrite.blocks import write_blocks
from vcb_coffea.tagging.rewrite.graph import Graph
from vcb_coffea.tagging.rewrite.recognise import find_transformer

MIN_OPSET = 13


def rewrite(original: bytes) -> bytes | None:
    """The faster graph, or None for another architecture. The caller must verify its scores."""
    graph = Graph(onnx.load_from_string(original))
    if graph.opset < MIN_OPSET or (transformer := find_transformer(graph)) is None:
        return None
    write_blocks(graph, transformer)
    return graph.serialise()
