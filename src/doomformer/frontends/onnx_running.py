"""Runs an ONNX model as its file has it. Only this module imports ONNX Runtime."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from doomformer.errors import InputError
from doomformer.frontends.qonnx import QUANTISERS

# Its official builds report to Microsoft, unless this is set before it loads. See its Privacy.md.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Feed = Mapping[str, np.ndarray]
Runner = Callable[[Feed], list[Any]]


def runner(model: onnx.ModelProto, outputs: Sequence[str]) -> Runner:
    """Gives the values named in `outputs`. A model with QONNX's operators runs node by node."""
    if not any(node.op_type in QUANTISERS for node in model.graph.node):
        return _session(model, outputs)
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    runners: dict[int, Runner] = {}

    def run(feed: Feed) -> list[Any]:
        values = {**weights, **feed}
        for at, node in enumerate(model.graph.node):
            try:
                given = {name: values[name] for name in node.input if name}
            except KeyError as missing:
                raise InputError(
                    f"no node gives {missing} before it is read; export the model again"
                ) from None
            if at not in runners:
                runners[at] = node_runner(model, node, given)
            values.update(zip(filter(None, node.output), runners[at](given), strict=True))
        return [values[name] for name in outputs]

    return run


def node_runner(model: onnx.ModelProto, node: onnx.NodeProto, example: Feed) -> Runner:
    """One node by itself, for inputs of the types that `example` has."""
    if node.op_type in QUANTISERS:
        return lambda feed: [_quantise(node, [feed[name] for name in node.input])]
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)
        for name, array in example.items()
    ]
    graph = helper.make_graph([node], "node", ports, [])
    alone = helper.make_model(graph, opset_imports=model.opset_import, ir_version=8)
    return _session(alone, list(filter(None, node.output)))


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _quantise(node: onnx.NodeProto, inputs: list[np.ndarray]) -> np.ndarray:
    try:
        return np.asarray(QUANTISERS[node.op_type](*inputs, **attributes(node)), inputs[0].dtype)
    except (AttributeError, TypeError, ValueError) as error:
        name = f"{node.name or node.output[0]} ({node.op_type})"
        raise InputError(f"{name} does not follow QONNX's specification: {error}") from None


def _session(model: onnx.ModelProto, outputs: Sequence[str]) -> Runner:
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    exposed.ir_version = min(model.ir_version, 10)  # exporters are often ahead of the runtime
    del exposed.graph.output[:], exposed.graph.value_info[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        session = onnxruntime.InferenceSession(exposed.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        raise InputError(f"ONNX Runtime does not accept the model: {error}; export it again") from None

    def run(feed: Feed) -> list[Any]:
        try:
            return list(session.run(None, feed))
        except Exception as error:
            raise InputError(f"the model does not run on the calibration data: {error}") from None

    return run
