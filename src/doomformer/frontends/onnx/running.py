"""Runs an ONNX model as its file has it, or one node of it. Only this module imports ONNX Runtime."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from doomformer.errors import InputError
from doomformer.frontends.onnx.quantizers import QONNX, QUANTIZERS

# Its official builds report to Microsoft, unless this is set before it loads. See its Privacy.md.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Feed = Mapping[str, np.ndarray]
Runner = Callable[[Feed], list[Any]]
Opsets = Mapping[str, int]
_KNOWN_OPSET = 21
"""Every ONNX Runtime that the project allows has it."""


def runner(model: onnx.ModelProto, outputs: Sequence[str]) -> Runner:
    """Gives the values named in `outputs`. A model with QONNX's operators runs node by node."""
    if not any(node.op_type in QONNX for node in model.graph.node):
        return _session(model, outputs)
    weights, opsets, runners = initializers(model.graph), opsets_of(model), dict[int, Runner]()

    def run(feed: Feed) -> list[Any]:
        values = {**weights, **feed}
        for at, node in enumerate(model.graph.node):
            if missing := [name for name in node.input if name and name not in values]:
                raise InputError(f"no node gives {missing[0]} before it is read; export the model again")
            given = {name: values[name] for name in node.input if name}
            if at not in runners:
                runners[at] = node_runner(node, opsets, given)
            values.update(zip(filter(None, node.output), runners[at](given), strict=True))
        return [values[name] for name in outputs]

    return run


def node_runner(node: onnx.NodeProto, opsets: Opsets, example: Feed) -> Runner:
    """For inputs of the types that `example` has."""
    if node.op_type in QUANTIZERS:
        return lambda feed: [_quantized(node, [feed.get(name) for name in node.input])]
    model = alone(node, opsets, example)
    if node.op_type in ("Cast", "CastLike", "Constant") or any(
        own.dtype.kind == "V" for own in example.values()
    ):
        return lambda feed: list(ReferenceEvaluator(model).run(None, dict(feed)))  # it has every type
    return _session(model, list(filter(None, node.output)))


def alone(node: onnx.NodeProto, opsets: Opsets, example: Feed, shaped: bool = False) -> onnx.ModelProto:
    ports = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(own.dtype), own.shape if shaped else None
        )
        for name, own in example.items()
    ]
    graph = helper.make_graph(
        [node], "node", ports, [onnx.ValueInfoProto(name=name) for name in node.output if name]
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(*own) for own in opsets.items()])


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def initializers(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}


def opsets_of(model: onnx.ModelProto) -> dict[str, int]:
    return {"" if own.domain == "ai.onnx" else own.domain: own.version for own in model.opset_import}


def _quantized(node: onnx.NodeProto, inputs: list[Any]) -> np.ndarray:
    try:
        result = QUANTIZERS[node.op_type](*inputs, **attributes(node))
    except (AttributeError, TypeError, ValueError) as error:
        name = f"{node.name or node.output[0]} ({node.op_type})"
        raise InputError(f"{name} does not follow its specification: {error}") from None
    return np.asarray(result, inputs[0].dtype if node.op_type in QONNX else None)


def _session(model: onnx.ModelProto, outputs: Sequence[str]) -> Runner:
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    exposed.ir_version = min(model.ir_version, 10)  # exporters are often ahead of the runtime
    del exposed.graph.output[:], exposed.graph.value_info[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.enable_cpu_mem_arena = False
    try:
        session = onnxruntime.InferenceSession(exposed.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        newest = [own for own in exposed.opset_import if not own.domain and _KNOWN_OPSET < own.version < 100]
        if newest and "ValidateOpset" in str(error):  # ONNX's default is often one that is not yet released
            newest[0].version -= 1
            return _session(exposed, outputs)
        raise InputError(f"ONNX Runtime does not accept the model: {error}; export it again") from None

    def run(feed: Feed) -> list[Any]:
        try:
            return list(session.run(None, feed))
        except Exception as error:
            raise InputError(f"the model does not run on the calibration data: {error}") from None

    return run
