"""Copies of an ONNX model that compute the same with plainer operators."""

from collections.abc import Callable
from typing import Any

import onnx
from onnx import helper, numpy_helper, version_converter

Emit = Callable[..., str]
"""Takes an operator, the names of its inputs and attributes, and gives the name of its output."""

QLINEAR = {
    "QLinearAdd": ("Add", 2),
    "QLinearAveragePool": ("AveragePool", 1),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", 1),
    "QLinearLeakyRelu": ("LeakyRelu", 1),
    "QLinearMatMul": ("MatMul", 2),
    "QLinearMul": ("Mul", 2),
    "QLinearSigmoid": ("Sigmoid", 1),
    "QLinearSoftmax": ("Softmax", 1),
    "QLinearConv": ("Conv", 2),
    "QGemm": ("Gemm", 2),
    "QLinearConcat": ("Concat", 0),
}
"""The float operator, and how many (value, scale, zero point) triples come first."""


def with_batch_of_one(model: onnx.ModelProto, port: str, batch: int) -> onnx.ModelProto:
    """An exporter writes a fixed batch size into the input and into the targets of Reshape."""
    single = _copy(model)
    if batch > 1:
        next(x for x in single.graph.input if x.name == port).type.tensor_type.shape.dim[0].dim_value = 1
        targets = {node.input[1] for node in single.graph.node if node.op_type == "Reshape"}
        tensors = [t for t in single.graph.initializer if t.name in targets]
        tensors += [
            n.attribute[0].t for n in single.graph.node if n.op_type == "Constant" and n.output[0] in targets
        ]
        for tensor in tensors:
            if tensor.dims and (shape := numpy_helper.to_array(tensor).copy())[0] == batch:
                shape[0] = 1
                tensor.CopyFrom(numpy_helper.from_array(shape, tensor.name))
    return single


def without_integer_operators(model: onnx.ModelProto) -> onnx.ModelProto:
    """Each QLinear operator becomes its float operator between DequantizeLinear and QuantizeLinear."""

    def expand(node: onnx.NodeProto, attributes: dict[str, Any], emit: Emit) -> str:
        (kind, count), names = QLINEAR[node.op_type], list(node.input)
        if kind == "Concat":
            names, count = [*names[2:], *names[:2]], len(names) // 3
        axis = 0 if kind == "Conv" or attributes.get("transB") else 1
        inputs = [emit("DequantizeLinear", *names[3 * i : 3 * i + 3], axis=axis) for i in range(count)]
        rest = names[3 * count :]
        bias, result = (rest[:1], rest[1:]) if kind == "Gemm" else (rest[2:], rest[:2])
        if any(bias):
            unit = emit("Mul", names[1], names[4])
            inputs.append(emit("Mul", emit("Cast", bias[0], to=onnx.TensorProto.FLOAT), unit))
        y = emit(
            kind, *inputs, **{k: v for k, v in attributes.items() if k not in ("channels_last", "opset")}
        )
        return emit("QuantizeLinear", y, *result) if any(result) else y

    return _rewrite(model, tuple(QLINEAR), expand)


def _rewrite(
    model: onnx.ModelProto, kinds: tuple[str, ...], expand: Callable[[onnx.NodeProto, Any, Emit], str]
) -> onnx.ModelProto:
    if not any(node.op_type in kinds for node in model.graph.node):
        return model
    old = any(entry.version < 13 and not entry.domain for entry in model.opset_import)
    model = version_converter.convert_version(model, 13) if old else _copy(model)
    nodes: list[onnx.NodeProto] = []

    def emit(kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"{node.name or node.output[0]}/{kind}{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    for node in model.graph.node:
        if node.op_type in kinds:
            expand(node, {a.name: helper.get_attribute_value(a) for a in node.attribute}, emit)
            nodes[-1].output[0] = node.output[0]
        else:
            nodes.append(node)
    graph = model.graph
    graph = helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=max(model.ir_version, 7))


def _copy(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy
