"""ONNX models, as they are found."""

import math
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, inliner, version_converter

from doomformer.errors import InputError
from doomformer.files import PathLike
from doomformer.frontends.onnx.running import attributes, opsets_of, runner
from doomformer.frontends.onnx.walking import Tensor, Walker
from doomformer.frontends.traced import Traced
from doomformer.frontends.tracing.graph import Tracing
from doomformer.frontends.tracing.network import Network
from doomformer.ir import Node, Shape
from doomformer.ir.graph import Array
from doomformer.nets.samples import Key, Layout, floats, several

_WHAT = "the calibration data"
_OLDEST_OPSET = 7
"""That ONNX Runtime runs."""


def load(source: PathLike | onnx.ModelProto) -> onnx.ModelProto:
    try:
        model = source if isinstance(source, onnx.ModelProto) else onnx.load(source, "protobuf")
    except (OSError, onnx.checker.ValidationError) as error:
        raise InputError(f"cannot read {source}: {error}; check the path") from None
    except DecodeError:
        raise InputError(f"{source} is damaged or is not an ONNX file; export it again") from None
    if not (ports := _ports(model)):
        raise InputError("the model has no input, or the file is not a model; export it again")
    for name, port in ports.items():
        if port.elem_type in (onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING):
            raise InputError(
                f"the input {name!r} is no tensor of numbers; export the model with numbers only"
            )
    if opsets_of(model).get("", _OLDEST_OPSET) < _OLDEST_OPSET:
        try:
            return version_converter.convert_version(model, _OLDEST_OPSET)
        except (RuntimeError, version_converter.ConvertError) as error:
            raise InputError(f"the model's opset is too old to upgrade: {error}; export it again") from None
    return inliner.inline_local_functions(model) if model.functions else model


def sample_shape(model: onnx.ModelProto) -> Shape | None:
    """As one array. None if an axis other than the batch is symbolic."""
    shapes = [_axes(port)[len(_axes(port)) > 1 :] for port in _ports(model).values()]
    return Layout(range(len(shapes)), shapes).shape if all(shape and all(shape) for shape in shapes) else None


def feature_names(source: PathLike | onnx.ModelProto) -> tuple[str, ...]:
    """The inputs' names, if each is one column of a table."""
    ports = _ports(model := load(source))
    return tuple(ports) if len(ports) > 1 and sample_shape(model) == (len(ports),) else ()


def read(source: PathLike | onnx.ModelProto, x: Any, output: Key | None) -> Traced:
    ports = _ports(model := load(source))
    x = x if several(x) else np.nan_to_num(x)  # trees take missing values
    given = several(x) or {0: x}
    parts = [given.get(name if isinstance(x, Mapping) else at) for at, name in enumerate(ports)]
    seen = [
        floats(own, _WHAT).shape[1:] if own is not None and len(given) == len(ports) else None
        for own in parts
    ]
    shapes, forms, batches = zip(*map(_arrangement, ports.values(), seen), strict=True)
    inputs = Layout(list(ports), shapes)
    rows, single = inputs.samples(x, _WHAT)
    if single:
        raise InputError(f"{_WHAT} is a single sample; give a few hundred typical inputs, one a row")

    zipped = {node.output[0]: node.input[0] for node in model.graph.node if node.op_type == "ZipMap"}
    names = [port.name for port in model.graph.output]
    run = runner(model, [zipped.get(name, name) for name in names])

    def call(arrays: list[Array]) -> dict[Key, Array]:
        results = zip(names, run(dict(zip(ports, arrays, strict=True))), strict=True)
        return {name: own for name, own in results if isinstance(own, np.ndarray)}

    def walk(graph: Tracing, arguments: list[Node]) -> dict[Key, Node | None]:
        tensors = list(map(Tensor, network.fed(rows, 1), arguments))
        results = Walker(graph, opsets_of(model)).outputs(model.graph, tensors, ChainMap(), inner=False)
        return {name: own.node for name, own in zip(names, results, strict=True)}

    types = [helper.tensor_dtype_to_np_dtype(port.elem_type) for port in ports.values()]
    network = Network(call, inputs, types, forms, max(batches) or None)
    traced = network.traced(walk, rows, output)
    for labels in (
        own
        for node in model.graph.node
        for key, own in attributes(node).items()
        if key.startswith("classlabels")
    ):
        if traced.output_shape == (len(labels),):
            return replace(
                traced,
                task="classify",
                class_names=[own.decode() if isinstance(own, bytes) else own for own in labels],
            )
    return traced


def _ports(model: onnx.ModelProto) -> dict[str, Any]:
    weights = {tensor.name for tensor in model.graph.initializer}
    return {port.name: port.type.tensor_type for port in model.graph.input if port.name not in weights}


def _axes(port: Any) -> Shape:
    """With 0 for a symbolic one."""
    return tuple(max(axis.dim_value, 0) for axis in port.shape.dim)


def _arrangement(port: Any, seen: Shape | None) -> tuple[Shape, Shape, int]:
    """A sample's shape, the input's with -1 for the batch, and the size of that, or 0 if it is free.

    `seen` is the shape of a calibration sample. An input that is just as large has no batch first.
    """
    axes = _axes(port)
    filled = tuple(length or 1 for length in axes)
    unbatched = math.prod(seen) == math.prod(filled) if seen is not None else len(axes) == 1
    if port.HasField("shape") and (not axes or (axes[0] > 1 and unbatched)):
        return tuple(filter(None, axes)), filled, 1
    shape = axes[1:] if axes and all(axes[1:]) else seen or ()
    return shape, (-1, *shape), axes[0] if axes else 0
