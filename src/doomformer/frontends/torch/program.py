"""A module as a graph of PyTorch's own operators, and the walk over that."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import fx

from doomformer.arrays import Floats
from doomformer.errors import InputError
from doomformer.frontends.borrowing import borrowed
from doomformer.frontends.torch.operators import OPERATORS
from doomformer.frontends.torch.packing import Padded
from doomformer.frontends.tracing.elementwise import Value, is_live
from doomformer.frontends.tracing.graph import Tracing
from doomformer.frontends.tracing.network import Network
from doomformer.frontends.tracing.probing import Call, learned
from doomformer.ir import Node
from doomformer.ir.graph import Array
from doomformer.nets.samples import Key

_BRANCHES_TRIED = 256


class Program:
    """`caller` has the user's module as its `model`."""

    def __init__(self, caller: Any, network: Network, rows: Floats) -> None:
        example = tuple(map(torch.tensor, network.fed(rows, 1)))
        with borrowed(caller.model), _quietly():
            self._keys = list(caller(*example))
            self._program = _exported(caller, example)
        self._real = self._run(network.fed(rows, 1))

    def check_branches(self, network: Network, rows: Floats) -> None:
        """Where the code looked at a value, the graph asserts that it is as in the example."""
        if any(_kind(node) == "_assert_scalar" for node in self._real):
            for row in rows[:_BRANCHES_TRIED]:
                self._run(network.fed(row[None]))

    def _run(self, arrays: list[Array]) -> dict[fx.Node, Any]:
        """Every node's value."""
        program, given = self._program, map(torch.tensor, arrays)
        held = {**program.state_dict, **program.constants}
        inputs = [
            held[spec.target] if spec.target else next(given) for spec in program.graph_signature.input_specs
        ]
        interpreter = _Interpreter(program.graph_module, garbage_collect_values=False)
        try:
            with torch.no_grad():
                interpreter.run(*inputs)
        except RuntimeError:
            raise InputError(
                "the model's code branches or loops on the values of its input; use torch.where, or a mask"
            ) from None
        return interpreter.env

    def walk(self, graph: Tracing, arguments: list[Node]) -> dict[Key, Value]:
        signature, nodes = self._program.graph_signature, {node.name: node for node in self._real}
        values: dict[fx.Node, Any] = {
            nodes[str(name)]: x for name, x in zip(signature.user_inputs, arguments, strict=True)
        }
        for node, real in self._real.items():
            if node.op != "call_function" or real is None or values.keys().isdisjoint(node.all_input_nodes):
                continue
            modules = _modules(node)
            graph.layer = ["model", *modules.values()][-1]
            value = self._traced(graph, node, values)
            for key, name in reversed(modules.items()):
                if is_live(value) and any(key not in _modules(user) for user in node.users):
                    value = graph.site(name.partition("@")[0], value)
            if isinstance(value, Node | list):
                values[node] = value
        return {
            key: values.get(nodes[str(name)])
            for key, name in zip(self._keys, signature.user_outputs, strict=True)
        }

    def _traced(self, graph: Tracing, node: fx.Node, values: dict[fx.Node, Any]) -> Any:
        real, live = self._real, [arg for arg in node.all_input_nodes if arg in values]
        results = real[node] if isinstance(real[node], list | tuple) else [real[node]]
        shapes, kind = [tuple(np.shape(own)) for own in results], _kind(node)
        args: Any = fx.map_arg(node.args, lambda arg: values.get(arg) or _array(real[arg]))
        kwargs = fx.map_arg(node.kwargs, lambda arg: values.get(arg) or _array(real[arg]))
        if kind == "getitem":
            return args[0][args[1]]
        if kind.endswith("_like"):
            return None

        def run(*arrays: Array) -> list[Array]:
            given = dict(zip(live, map(torch.from_numpy, arrays), strict=True))
            args, kwargs = fx.map_arg(
                (node.args, node.kwargs), lambda arg: given[arg] if arg in given else _double(real[arg])
            )
            made = node.target(*args, **kwargs)  # type: ignore[operator]
            return [np.asarray(own) for own in (made if isinstance(made, list | tuple) else [made])]

        types = [float if torch.as_tensor(real[arg]).is_floating_point() else np.int64 for arg in live]
        constants = [tuple(np.shape(real[arg])) for arg in node.all_input_nodes if arg not in values]
        booleans = [values[arg] for arg in live if torch.as_tensor(real[arg]).dtype == torch.bool]
        call = Call([values[arg] for arg in live], types, run, constants, shapes[0], booleans)
        trace = (
            partial(OPERATORS[kind], call, *args, **kwargs) if kind in OPERATORS else partial(learned, call)
        )
        made = graph.results(kind, trace, call.live, shapes)
        return made if results is real[node] else made[0]


class _Interpreter(fx.Interpreter):
    def run_node(self, n: fx.Node) -> Any:
        """What fresh memory holds, such as a NaN, must not become a constant of the graph."""
        value = super().run_node(n)
        return value.zero_() if "empty" in _kind(n).split("_") else value


def _exported(caller: Any, example: tuple[torch.Tensor, ...]) -> Any:
    if isinstance(caller.model, torch.jit.ScriptModule):  # only a frozen one can be exported
        caller, model = copy(caller), caller.model
        vars(caller)["model"] = torch.jit.freeze(model) if hasattr(model, "training") else model
        caller._modules = {}
    decompositions = torch.export.default_decompositions()
    for op in list(decompositions):
        if str(op).split(".")[1] in OPERATORS:
            del decompositions[op]
    try:
        with Padded():
            try:
                program = torch.export.export(caller, example, strict=False)
            except (
                RuntimeError
            ):  # a draft follows code that looks at values, as nn.Transformer does at a mask's
                program = torch.export.draft_export(caller, example)
        return program.run_decompositions(decompositions)
    except Exception as error:  # its errors share no base class
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"torch.export cannot follow the model: {cause}; compute with PyTorch's own operators, "
            "or export it to ONNX"
        ) from None


@contextmanager
def _quietly() -> Iterator[None]:
    """Exporting prints advice for its own users."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


def _kind(node: fx.Node) -> str:
    return str(getattr(node.target, "__name__", "")).partition(".")[0]


def _modules(node: fx.Node) -> dict[str, str]:
    """The calls of the user's modules that it is in, outermost first. A second call is NAME@1."""
    return {
        key: path.removeprefix("model.") + "".join(key.partition("@")[1:])
        for key, (path, _) in node.meta.get("nn_module_stack", {}).items()
        if path.startswith("model.")
    }


def _double(value: Any) -> Any:
    return value.detach().double() if torch.is_tensor(value) and value.is_floating_point() else value


def _array(value: Any) -> Any:
    return value.detach().to_dense().numpy() if torch.is_tensor(value) else value
