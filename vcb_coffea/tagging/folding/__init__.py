"""An equivalent graph that is faster on a CPU and suits a GPU.

weaver's export of a Particle Transformer spends most of its time moving data: scattering pair
features, building masks, and transposing around attention. Its pair network and attention blocks
are written again without that, and with constant factors folded into the matrices. The particles'
embedding, the pair features and the output layers differ between exporters, and stay.

Any network loses its convolutions of width 1. On a GPU, ONNX Runtime plans a convolution again
whenever its input changes shape, and the shape of a batch of jets always does.
"""

import onnx

from vcb_coffea.tagging.folding.blocks import write_blocks
from vcb_coffea.tagging.folding.graph import Graph
from vcb_coffea.tagging.folding.recognise import find_transformer, is_pointwise, pointwise_weights

MIN_OPSET = 13


def fold(original: bytes) -> bytes | None:
    """The folded graph, or None if there is nothing to fold. The caller must verify its scores."""
    graph = Graph(onnx.load_from_string(original))
    transformer = find_transformer(graph) if graph.opset >= MIN_OPSET else None
    if transformer is not None:
        write_blocks(graph, transformer)
    convolutions = [node for node in graph.needed_for(graph.output) if is_pointwise(graph, node)]
    for node in convolutions:
        weight, bias = pointwise_weights(graph, node)
        product = graph.add("MatMul", weight.T, node.input[0])
        graph.replace(node.output[0], graph.add("Add", product, bias[:, None]))
    return graph.serialise() if transformer or convolutions else None
