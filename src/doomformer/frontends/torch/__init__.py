"""PyTorch modules, through `torch.export`."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from doomformer.arrays import Floats
from doomformer.errors import InputError
from doomformer.frontends.borrowing import borrowed
from doomformer.frontends.torch.program import Program
from doomformer.frontends.traced import Traced
from doomformer.frontends.tracing.network import Network
from doomformer.ir.graph import Array
from doomformer.nets.samples import Key, Layout, floats, several

_WHAT = "the calibration data"


class _Caller(torch.nn.Module):
    """Calls a model with its inputs as they were given, and picks the tensors out of what it returns."""

    def __init__(self, model: Any, keys: list[Key], together: bool) -> None:
        super().__init__()
        self.model, self.keys, self.together = model, keys, together

    def forward(self, *inputs: torch.Tensor) -> dict[Key, torch.Tensor]:
        if isinstance(self.keys[0], int):
            result = self.model(inputs) if self.together else self.model(*inputs)
        else:
            named: Any = dict(zip(self.keys, inputs, strict=True))
            result = self.model(named) if self.together else self.model(**named)
        tensors = _tensors(result, "")
        return tensors if isinstance(result, Mapping) else dict(enumerate(tensors.values()))


def _tensors(result: Any, name: str) -> dict[Key, torch.Tensor]:
    if isinstance(result, torch.Tensor):
        return {name[1:]: result}
    parts = (
        result.items()
        if isinstance(result, Mapping)
        else enumerate(result)
        if isinstance(result, list | tuple)
        else ()
    )
    return {inner: own for key, part in parts for inner, own in _tensors(part, f"{name}.{key}").items()}


def read(model: Any, x: Any, output: Key | None) -> Traced:
    given = several(x) or {0: x}
    inputs = Layout(list(given), [floats(part, _WHAT).shape[1:] for part in given.values()])
    rows, _ = inputs.samples(x, _WHAT)
    model = model.module() if isinstance(model, torch.export.ExportedProgram) else model
    caller = _Caller(model, list(given), _takes_them_together(model, x))

    def call(arrays: list[Array]) -> dict[Key, Array]:
        with borrowed(model):
            try:
                return {key: own.numpy() for key, own in caller(*map(torch.tensor, arrays)).items()}
            except Exception as error:  # it is the user's code
                shapes = " and ".join(str((len(rows), *shape)) for shape in inputs.shapes)
                raise InputError(
                    f"the model does not run on calibration data of shape {shapes}: {error}; give what "
                    "model(x) accepts, with the batch first, and a tuple or a dict for several inputs"
                ) from None

    with borrowed(model) as dtype:
        real = torch.zeros((), dtype=dtype).numpy().dtype
    forms, errors = [(-1, *shape) for shape in inputs.shapes], []
    for types in _types(list(given.values()), inputs.split(rows), real):
        network = Network(call, inputs, types, forms, _fixed_batch(model))
        try:
            call(network.fed(rows, 1))
            break
        except InputError as error:
            errors.append(error)
    else:
        raise errors[0]
    program = Program(caller, network, rows)
    traced = network.traced(program.walk, rows, output)
    program.check_branches(network, rows)
    labels = getattr(getattr(model, "config", None), "id2label", None) or {}  # as Hugging Face has them
    if "Classification" in type(model).__name__ and traced.output_shape[-1:] == (len(labels),) != (1,):
        return replace(traced, task="classify", class_names=[labels[at] for at in sorted(labels)])
    return traced


def _types(given: list[Any], parts: list[Floats], real: Any) -> list[list[Any]]:
    """Those to try: as they were given, all floats, and whole numbers as ids."""
    names = [str(getattr(own, "dtype", "")) for own in given]
    return [
        [bool if "bool" in name else np.int64 if "int" in name else real for name in names],
        [real] * len(parts),
        [np.int64 if np.array_equal(own, own.round()) else real for own in parts],
    ]


def _takes_them_together(model: Any, x: Any) -> bool:
    """Whether its one parameter is the tuple or the dict."""
    with suppress(ValueError):  # a scripted module has no signature
        signature = inspect.signature(model.forward)
        try:
            signature.bind(**x) if isinstance(x, Mapping) else signature.bind(*several(x) or [x])
        except TypeError:
            return len(signature.parameters) == 1
    return False


def _fixed_batch(model: Any) -> int | None:
    """That of a module that has been exported for one size of batch."""
    ports = model.graph.find_nodes(op="placeholder") if isinstance(model, torch.fx.GraphModule) else []
    sizes = [length for port in ports for length in getattr(port.meta.get("val"), "shape", ())[:1]]
    return sizes[0] if sizes and isinstance(sizes[0], int) else None
