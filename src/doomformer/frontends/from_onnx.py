"""ONNX models. ONNX Runtime gives every value's shape and every constant; each live node is then traced."""

from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from doomformer.arrays import Floats
from doomformer.conversion import tracing
from doomformer.conversion.floats import Stage
from doomformer.conversion.origin import Reading, chosen_output
from doomformer.conversion.tracing import Operand, Refusal, Traced
from doomformer.errors import InputError
from doomformer.files import PathLike
from doomformer.frontends.onnx_operators import HANDLERS, MOVES, REMEDIES, Call
from doomformer.frontends.onnx_rewrites import with_batch_of_one, without_integer_operators
from doomformer.frontends.onnx_running import attributes, node_runner, runner
from doomformer.frontends.qonnx import QUANTISERS
from doomformer.nets.converted import samples

_FLOATS = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16
_ROUNDING = "QuantizeLinear", "DynamicQuantizeLinear", "Round", "Sign", *QUANTISERS


def load(source: PathLike | onnx.ModelProto) -> onnx.ModelProto:
    try:
        model = source if isinstance(source, onnx.ModelProto) else onnx.load(source, "protobuf")
    except (OSError, onnx.checker.ValidationError) as error:
        raise InputError(f"cannot read {source}: {error}; check the path") from None
    except DecodeError:
        raise InputError(f"{source} is damaged or is not an ONNX file; export it again") from None
    weights = {tensor.name for tensor in model.graph.initializer}
    if (count := sum(port.name not in weights for port in model.graph.input)) != 1:
        raise InputError(f"the model has {count} inputs; export it with one, which holds all features")
    return model


def input_port(model: onnx.ModelProto) -> tuple[onnx.ValueInfoProto, list[int]]:
    """The input and its axes, with 0 for a symbolic one."""
    weights = {tensor.name for tensor in model.graph.initializer}
    port = next(port for port in model.graph.input if port.name not in weights)
    return port, [max(axis.dim_value, 0) for axis in port.type.tensor_type.shape.dim]


def sample_shape(model: onnx.ModelProto) -> tuple[int, ...] | None:
    """None if an axis other than the batch is symbolic."""
    _, axes = input_port(model)
    return tuple(axes[len(axes) > 1 :]) if axes and all(axes[len(axes) > 1 :]) else None


def read(source: PathLike | onnx.ModelProto, x: Floats, output: int | str | None) -> Reading:
    model = load(source)
    port, axes = input_port(model)
    shape = sample_shape(model) or x.shape[1:]
    x = samples(x, shape, "the calibration data")[0].reshape(-1, *shape)
    fixed, lead = axes[0] if len(axes) > 1 else len(axes), () if len(axes) == 1 else (-1,)
    dtype = helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
    zipped = {node.output[0]: node.input[0] for node in model.graph.node if node.op_type == "ZipMap"}
    floats = [
        o.name for o in model.graph.output if o.type.tensor_type.elem_type in _FLOATS or o.name in zipped
    ]
    wanted = str(chosen_output(floats or [o.name for o in model.graph.output], output))
    wanted = zipped.get(wanted, wanted)
    source_model = runner(model, [wanted])

    def run(batch: Floats) -> Floats:
        rows = fixed or len(batch)
        padded = np.resize(batch, (-(-len(batch) // rows), rows, *shape)).astype(dtype)
        parts = [source_model({port.name: part.reshape(*lead, *shape)})[0] for part in padded]
        return np.reshape(parts, (len(padded) * rows, -1))[: len(batch)]

    plain = without_integer_operators(with_batch_of_one(model, port.name, fixed))
    names = [name for node in plain.graph.node if node.op_type != "ZipMap" for name in node.output if name]
    first = x[0].reshape(*lead, *shape).astype(dtype)
    real = dict(zip(names, runner(plain, names)({port.name: first}), strict=True))
    real |= {tensor.name: numpy_helper.to_array(tensor) for tensor in plain.graph.initializer}
    start = Stage("input", first.size)
    live = {port.name: Traced.of(start, first.shape)}
    for node in plain.graph.node:
        if any(name in live for name in node.input) and node.op_type not in ("Shape", "Size", "ZipMap"):
            operands = [live.get(name) or real.get(name) for name in node.input]
            live |= _trace(plain, node, operands, [np.shape(real.get(name, 0)) for name in node.output])
    if wanted not in live:
        raise InputError(f"the output {wanted} does not follow from the input; export the model again")
    output_shape = live[wanted].shape[len(lead) if live[wanted].shape[:1] == (1,) else 0 :]
    graph = tracing.finish(start, shape, live[wanted], output_shape)
    return Reading(graph, run, rounds=any(node.op_type in _ROUNDING for node in plain.graph.node))


def _trace(
    model: onnx.ModelProto, node: onnx.NodeProto, operands: list[Any], shapes: list[tuple[int, ...]]
) -> dict[str, Any]:
    kind, name = node.op_type, node.name or node.output[0]
    remedy = REMEDIES.get(kind, "this operator is not supported; see the table in docs/convert.md")
    opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 13)
    results: list[Any] = []
    try:
        if kind in MOVES:
            results = _move(model, node, operands)
        elif kind in HANDLERS:
            result = HANDLERS[kind](
                Call(name, operands, attributes(node), shapes[-1 if "Class" in kind else 0], opset)
            )
            results = result if isinstance(result, list) else [result]
    except Refusal as refusal:
        remedy = str(refusal)
    results += [None] * (len(shapes) - len(results))
    return {
        output: result or tracing.unsupported(f"{name} ({kind})", remedy, shape, operands)
        for output, result, shape in zip(node.output, results, shapes, strict=True)
    }


def _move(model: onnx.ModelProto, node: onnx.NodeProto, operands: list[Any]) -> list[Traced]:
    """ONNX Runtime moves the elements' numbers, so every opset and attribute means what it does there."""
    count = len(operands) if node.op_type == "Concat" else 1
    data: list[Operand] = operands[:count]
    if any(isinstance(x, Traced) for x in operands[count:]):
        raise Refusal("its indices depend on the input; give one-hot features to a MatMul instead")
    alone = onnx.NodeProto()
    alone.CopyFrom(node)
    alone.input[:] = [name and f"in{index}" for index, name in enumerate(node.input)]

    def move(*numbers: np.ndarray) -> list[Any]:
        arrays = [*(array.astype(np.float32) for array in numbers), *operands[count:]]
        feed = {name: array for name, array in zip(alone.input, arrays, strict=True) if name}
        moved = node_runner(model, alone, feed)(feed)
        if any(np.any((part != np.rint(part)) | (part < 0)) for part in moved):
            raise Refusal("only zero padding and nearest resizing are supported")
        return moved

    return tracing.rearrange(move, *data)
