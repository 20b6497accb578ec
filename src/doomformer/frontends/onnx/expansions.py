"""Nodes that stand for several plainer ones."""

from typing import Any

import onnx
from onnx import helper, inliner

from doomformer.frontends.onnx.operators import OPERATORS
from doomformer.frontends.onnx.running import Feed, Opsets, alone, attributes

_QLINEAR = {
    **{
        f"QLinear{kind}": (kind, 1)
        for kind in ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax")
    },
    **{f"QLinear{kind}": (kind, 2) for kind in ("Add", "Conv", "MatMul", "Mul")},
    "QGemm": ("Gemm", 2),
    "QLinearConcat": ("Concat", 0),
}
"""The float operator, and how many (value, scale, zero point) triples come first."""


def in_floats(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """An operator on integers as its float one, between DequantizeLinear and QuantizeLinear. Or nothing."""
    nodes, names = list[onnx.NodeProto](), list(node.input)
    settings = {key: own for key, own in attributes(node).items() if key not in ("channels_last", "opset")}

    def emit(kind: str, *inputs: str, **own: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"{node.output[0]}/{len(nodes)}"], **own))
        return str(nodes[-1].output[0])

    if node.op_type in ("ConvInteger", "MatMulInteger"):
        kind, (a, b, *zeros) = (
            node.op_type.removesuffix("Integer"),
            (emit("Cast", name, to=1) if name else "" for name in [*names, "", ""]),
        )
        emit(
            kind,
            *(emit("Sub", x, zero) if zero else x for x, zero in zip((a, b), zeros, strict=False)),
            **settings,
        )
    elif node.op_type in _QLINEAR:
        kind, count = _QLINEAR[node.op_type]
        if kind == "Concat":
            names, count = [*names[2:], *names[:2]], len(names) // 3
        axis = 0 if kind == "Conv" or settings.get("transB") else -1
        inputs = [emit("DequantizeLinear", *names[3 * i : 3 * i + 3], axis=axis) for i in range(count)]
        rest = names[3 * count :]
        bias, result = (rest[:1], rest[1:]) if kind == "Gemm" else (rest[2:], rest[:2])
        if any(bias):
            inputs.append(emit("DequantizeLinear", bias[0], emit("Mul", names[1], names[4]), axis=-1))
        y = emit(kind, *inputs, **settings)
        if any(result):
            emit("QuantizeLinear", y, *result)
    for last in nodes[-1:]:
        last.output[0] = node.output[0]
    return nodes


def by_definition(node: onnx.NodeProto, opsets: Opsets, example: Feed) -> list[onnx.NodeProto]:
    """The body that ONNX's specification gives it, if any."""
    model, kept = alone(node, opsets, example, shaped=True), [("", name) for name in OPERATORS]
    body = inliner.inline_selected_functions(
        model, kept, exclude=True, inline_schema_functions=True
    ).graph.node
    return [] if any(own.op_type == node.op_type for own in body) else list(body)
