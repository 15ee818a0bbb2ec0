"""Reading and editing an ONNX graph."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Node = Any
CONTRIB = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""


def attribute(node: Node, name: str, default: Any = None) -> Any:
    found = (helper.get_attribute_value(item) for item in node.attribute if item.name == name)
    return next(found, default)


def _reads(node: Node) -> Iterator[str]:
    """A node's inputs, with those that the branches of an If take from around it."""
    yield from node.input
    for item in node.attribute:
        for inner in item.g.node:
            yield from _reads(inner)


class Graph:
    def __init__(self, model: Any) -> None:
        self._model = model
        self.opset = max((use.version for use in model.opset_import if not use.domain), default=0)
        self.output: str = model.graph.output[0].name
        self.nodes: list[Node] = list(model.graph.node)
        self.consumers: dict[str, list[Node]] = defaultdict(list)
        self._constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self._producers: dict[str, Node] = {}
        for node in self.nodes:
            self._producers |= dict.fromkeys(node.output, node)
            for name in node.input:
                self.consumers[name].append(node)
            if node.op_type == "Constant" and (value := attribute(node, "value")) is not None:
                self._constants[node.output[0]] = value
            elif node.op_type == "Identity" and node.input[0] in self._constants:
                self._constants[node.output[0]] = self._constants[node.input[0]]
        self._added = 0

    def constant(self, name: str) -> NDArray[Any] | None:
        return numpy_helper.to_array(self._constants[name]) if name in self._constants else None

    def weights(self, name: str) -> NDArray[np.float64]:
        """A constant in double precision, so that folding rounds it only once."""
        return np.asarray(numpy_helper.to_array(self._constants[name]), dtype=np.float64)

    def producer(self, name: str) -> Node | None:
        return self._producers.get(name)

    def needed_for(self, name: str) -> list[Node]:
        """The nodes that compute a tensor, each after those that it reads."""
        ordered: dict[int, Node] = {}
        seen, pending = set(), [(name, False)]
        while pending:
            name, inputs_done = pending.pop()
            node = self._producers.get(name)
            if inputs_done:
                ordered.setdefault(id(node), node)
            elif name not in seen and node is not None:
                seen.add(name)
                pending += [(name, True), *((read, False) for read in _reads(node) if read)]
        return list(ordered.values())

    def add(self, op: str, *inputs: str | NDArray[Any] | list[int] | int, **attributes: Any) -> str:
        """Add a node and return its output. Arrays become float32 constants, integers int64."""
        names = [item if isinstance(item, str) else self._add_constant(item) for item in inputs]
        output = self._new_name()
        self._producers[output] = helper.make_node(op, names, [output], output, **attributes)
        return output

    def replace(self, name: str, by: str) -> None:
        """Whatever reads the tensor `name` now gets `by`."""
        self._producers[name] = helper.make_node("Identity", [by], [name], self._new_name())

    def _add_constant(self, value: NDArray[Any] | list[int] | int) -> str:
        array = np.asarray(value, dtype=np.float32 if isinstance(value, np.ndarray) else np.int64)
        name = self._new_name()
        self._model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _new_name(self) -> str:
        self._added += 1
        return f"folded/{self._added}"

    def serialise(self) -> bytes:
        """The model, with only the nodes and weights that its first output needs."""
        old = self._model.graph
        nodes = self.needed_for(self.output)
        needed = {name for node in nodes for name in _reads(node)}
        weights = [tensor for tensor in old.initializer if tensor.name in needed]
        graph = helper.make_graph(nodes, old.name, old.input, old.output[:1], weights)
        opsets = {use.domain: use.version for use in self._model.opset_import} | {CONTRIB: 1}
        model = onnx.ModelProto(ir_version=self._model.ir_version, graph=graph)
        model.opset_import.extend(helper.make_opsetid(*use) for use in opsets.items())
        return bytes(model.SerializeToString())
