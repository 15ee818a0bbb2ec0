"""The pair network, on each unordered pair of particles once."""

from vcb_coffea.tagging.folding.graph import CONTRIB, Graph
from vcb_coffea.tagging.folding.recognise import Transformer


def write_pair_bias(graph: Graph, transformer: Transformer, n_jets: str, length: str) -> str:
    """(N × heads, L, L), to be added to the attention logits."""
    add = graph.add
    positions = add("Range", 0, add("Squeeze", length), 1)
    row, column = add("Unsqueeze", positions, [1]), add("Unsqueeze", positions, [0])
    lower = add("NonZero", add("Reshape", add("LessOrEqual", column, row), [-1]))

    _broadcast_particles(graph)
    _add_in_order(graph, transformer.pair_features)
    # Whole rows are far cheaper to gather than single numbers, so the pair comes first.
    features = add("Reshape", transformer.pair_features, [0, 0, -1])
    by_pair = add("Transpose", features, perm=[2, 0, 1])
    hidden = add("Flatten", add("Gather", by_pair, add("Reshape", lower, [-1]), axis=0), axis=2)
    for linear, activation in transformer.pair_layers:
        hidden = add("Gemm", hidden, *linear)
        if activation is not None:
            hidden = add(activation, hidden, domain=CONTRIB if activation == "Gelu" else "")

    heads = len(transformer.pair_layers[-1].linear.bias)
    triangle = add("Reshape", hidden, add("Concat", [-1], add("Mul", n_jets, heads), axis=0))
    high, low = add("Max", row, column), add("Min", row, column)
    place = add("Add", add("Div", add("Mul", high, add("Add", high, 1)), 2), low)
    return add("Transpose", add("Gather", triangle, place, axis=0), perm=[2, 0, 1])


def _broadcast_particles(graph: Graph) -> None:
    """Make an export that lists each pair's two particles compute an (L, L) table instead.

    It then finds pT, rapidity and φ once for each particle, not twice for each pair. That matters
    most on a GPU, which leaves the arc tangent to the CPU.
    """
    reads = [node for node in graph.consumers["pf_vectors"] if node.op_type == "Gather"]
    for node, axis in zip(reads, (-1, -2), strict=False):
        graph.replace(node.output[0], graph.add("Unsqueeze", "pf_vectors", [axis]))


def _add_in_order(graph: Graph, features: str) -> None:
    """Spell out px² + py² + pz², so that every device adds in the order that a CPU does.

    The mass of a photon paired with itself is nothing but the rounding error of this sum, and
    the network takes its logarithm.
    """
    for node in graph.needed_for(features):
        if node.op_type == "ReduceSum" and (count := _squared_components(graph, node.input[0])):
            total, *terms = (
                graph.add("Slice", node.input[0], [index], [index + 1], [1])
                for index in range(count)
            )
            for term in terms:
                total = graph.add("Add", total, term)
            graph.replace(node.output[0], total)


def _squared_components(graph: Graph, squares: str) -> int:
    """How many components of a four-vector were sliced off and squared, or 0 if that is unclear."""
    square = graph.producer(squares)
    cut = square and graph.producer(square.input[0])
    if cut is None or cut.op_type != "Slice":
        return 0
    start, stop = (graph.constant(name) for name in cut.input[1:3])
    return 0 if start is None or stop is None else int(stop[0] - start[0])
