"""PyTorch modules. One sample runs through the real module, and each operator that it reaches is traced."""

import operator
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from doomformer.arrays import Floats
from doomformer.conversion import operators, tracing
from doomformer.conversion.floats import Stage
from doomformer.conversion.origin import Reading, chosen_output
from doomformer.conversion.tracing import Refusal, Shape, Traced
from doomformer.errors import InputError
from doomformer.frontends.borrowing import borrowed
from doomformer.ir.windows import Window

MOVES = """
    _reshape_alias _unsafe_view alias as_strided cat clone constant_pad_nd detach expand flip index
    index_select permute pixel_shuffle pixel_unshuffle reflection_pad1d reflection_pad2d repeat
    replication_pad1d replication_pad2d roll select slice split split_with_sizes squeeze stack t transpose
    unbind unfold unsqueeze upsample_nearest1d upsample_nearest2d view
""".split()  # noqa: SIM905
POINTWISE = """
    _prelu_kernel celu elu gelu hardsigmoid hardswish hardtanh leaky_relu log_sigmoid_forward mish softplus
    softshrink threshold
""".split()  # noqa: SIM905
"""Beside those that PyTorch tags as pointwise."""
FROM_SHAPE = (
    "empty_like",
    "full_like",
    "new_empty",
    "new_full",
    "new_ones",
    "new_zeros",
    "ones_like",
    "zeros_like",
)


def _pool(kind: str, name: str, shape: Shape, a: dict[str, Any]) -> Traced:
    size = np.broadcast_to(a["kernel_size"], 2).tolist()
    window = Window.of(size, a.get("stride") or size, a.get("padding", 0), a.get("dilation", 1))
    return operators.pool(a["self"], window, shape, name, kind, a.get("count_include_pad", True))


def _adaptive_pool(kind: str, name: str, shape: Shape, a: dict[str, Any]) -> Traced:
    among = a["self"].places[..., None, None]
    for axis, count in zip((-4, -3), shape[-2:], strict=True):
        length, cell = among.shape[axis], np.arange(count)
        starts, ends = cell * length // count, -(-(cell + 1) * length // count)
        at = starts[:, None] + np.arange((ends - starts).max())
        at = np.where(at < ends[:, None], at, -1)
        cells = np.concatenate([among, np.full_like(among.take([0], axis), -1)], axis).take(at, axis)
        among = np.swapaxes(cells, axis, axis + 2).squeeze(axis)
    among = among.reshape(*shape, -1)
    if kind == "max":
        return tracing.largest(a["self"], among, name)
    return tracing.multiply(operators.total(a["self"], among, name), 1 / (among >= 0).sum(-1))


def _reduce(kind: str, name: str, shape: Shape, a: dict[str, Any]) -> Traced:
    if "other" in a:
        return tracing.pointwise(np.maximum, a["self"], a["other"])
    axes = None if a.get("dim") is None else np.atleast_1d(a["dim"]).tolist()
    return operators.reduce(a["self"], axes, shape, name, kind)


def _convolve(name: str, shape: Shape, a: dict[str, Any]) -> Traced:
    if a["transposed"]:
        raise Refusal("transposed convolutions are not supported; use nearest upsampling and a convolution")
    window = Window.of(a["weight"].shape[2:], a["stride"], a["padding"], a["dilation"])
    return operators.convolve(a["input"], a["weight"], a["bias"], window, name)


def _normalise(name: str, shape: Shape, a: dict[str, Any]) -> Traced:
    if a.get("training"):
        raise Refusal("it normalises by the statistics of its input; use BatchNorm with running statistics")
    scale, shift = (
        np.array(float(key == "weight")) if a[key] is None else a[key] for key in ("weight", "bias")
    )
    return operators.normalise(a["input"], [scale, shift, a["running_mean"], a["running_var"]], a["eps"])


def _arithmetic(combine: Callable[..., Traced], name: str, shape: Shape, a: dict[str, Any]) -> Traced:
    if a.get("alpha", 1) != 1 or a.get("rounding_mode"):
        raise Refusal("alpha and rounding_mode are not supported; write the operation out")
    return combine(*(x if isinstance(x, Traced) else np.asarray(x) for x in (a["self"], a["other"])))


HANDLERS: dict[str, Callable[[str, Shape, dict[str, Any]], Traced]] = {
    "add": partial(_arithmetic, tracing.add),
    "sub": partial(_arithmetic, tracing.subtract),
    "rsub": partial(_arithmetic, lambda a, b: tracing.subtract(b, a)),
    "mul": partial(_arithmetic, tracing.multiply),
    "div": partial(_arithmetic, tracing.divide),
    "neg": lambda name, shape, a: tracing.multiply(a["self"], np.array(-1.0)),
    "mm": lambda name, shape, a: operators.matmul(a["self"], a["mat2"], name),
    "bmm": lambda name, shape, a: operators.matmul(a["self"], a["mat2"], name),
    "mv": lambda name, shape, a: operators.matmul(a["self"], a["vec"], name),
    "addmm": lambda name, shape, a: tracing.add(operators.matmul(a["mat1"], a["mat2"], name), a["self"]),
    "convolution": _convolve,
    "native_batch_norm": _normalise,
    "_native_batch_norm_legit_no_training": _normalise,
    "avg_pool2d": partial(_pool, "mean"),
    "max_pool2d_with_indices": partial(_pool, "max"),
    "_adaptive_avg_pool2d": partial(_adaptive_pool, "mean"),
    "adaptive_max_pool2d": partial(_adaptive_pool, "max"),
    "amax": partial(_reduce, "max"),
    "max": partial(_reduce, "max"),
    "mean": partial(_reduce, "mean"),
    "sum": partial(_reduce, "sum"),
    "_softmax": lambda name, shape, a: tracing.softmax(a["self"], a["dim"], name),
    "_log_softmax": lambda name, shape, a: tracing.softmax(a["self"], a["dim"], name, log=True),
    "log": lambda name, shape, a: tracing.logarithm(a["self"]),
    "_to_copy": lambda name, shape, a: a["self"],
}
REMEDIES = {
    "native_layer_norm": "it normalises by the statistics of its input; use BatchNorm",
    "native_group_norm": "it normalises by the statistics of its input; use BatchNorm",
    "embedding": "give one-hot features to a Linear instead",
    "argmax": "return the scores, and use df.with_argmax on the converted net",
}


class _Tracer(TorchDispatchMode):
    def __init__(self, x: torch.Tensor, traced: Traced) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.live = {id(x): (x, traced)}  # holding the tensors keeps their ids apart
        self.modules = ["model"]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        names = [argument.name for argument in func._schema.arguments]
        real = {**dict(zip(names, args, strict=False)), **(kwargs or {})}
        kind = func.overloadpacket.__name__
        live = any(id(leaf) in self.live for leaf in tree_leaves(real)) and kind not in FROM_SHAPE
        given = tree_map(self._operand, real) if live else {}
        result = func(*args, **(kwargs or {}))
        tensors = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        if live and tensors:
            kind, name, traced = kind.removesuffix("_"), self.modules[-1], []
            remedy = REMEDIES.get(kind, "this operator is not supported; see the table in docs/convert.md")
            try:
                traced = self._trace(func, kind, name, tuple(tensors[0].shape), given, real)
            except Refusal as refusal:
                remedy = str(refusal)
            for tensor in tensors[len(traced) :]:
                traced.append(
                    tracing.unsupported(f"{name} ({kind})", remedy, tensor.shape, tree_leaves(given))
                )
            self.live |= {id(tensor): (tensor, value) for tensor, value in zip(tensors, traced, strict=True)}
        return result

    def _operand(self, leaf: Any) -> Any:
        if id(leaf) in self.live:
            return self.live[id(leaf)][1]
        return leaf.detach().numpy().copy() if isinstance(leaf, torch.Tensor) else leaf

    def _trace(self, func: Any, kind: str, name: str, shape: Shape, given: Any, real: Any) -> list[Traced]:
        if kind in HANDLERS:
            return [HANDLERS[kind](name, shape, given)]
        if func._schema.is_mutable:
            func = getattr(getattr(torch.ops.aten, kind, None), func._overloadname, None)
        moves = kind in MOVES
        if not func or not (moves or kind in POINTWISE or torch.Tag.pointwise in func.tags):
            return []
        leaves = tree_leaves(given)
        operands = [x for x in leaves if isinstance(x, Traced) or _is_data(x, moves)]
        if moves and given.get("value"):
            raise Refusal("only padding with zeros is supported")

        def call(*arrays: Any) -> list[np.ndarray]:
            arrays = arrays if moves else np.broadcast_arrays(*arrays)
            swap = {id(x): _tensor(array) for x, array in zip(operands, arrays, strict=True)}
            arguments = tree_map(lambda x, was: swap.get(id(x), was), given, real)
            return [part.numpy() for part in tree_leaves(_named(func, arguments))]

        return (
            tracing.rearrange(call, *operands)
            if moves
            else [tracing.pointwise(lambda *x: call(*x)[0], *operands)]
        )


def _is_data(x: object, moves: bool) -> bool:
    """The integer arguments of a move are indices."""
    return isinstance(x, np.ndarray) and (x.dtype.kind == "f" or not moves)


def _tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.array(array, bool if array.dtype == bool else np.float64))


def _named(func: Any, arguments: dict[str, Any]) -> Any:
    by_name = {argument.name for argument in func._schema.arguments if argument.kwarg_only}
    positional = [value for key, value in arguments.items() if key not in by_name]
    return func(*positional, **{key: arguments[key] for key in by_name & set(arguments)})


def read(model: torch.nn.Module, x: Floats, output: int | str | None) -> Reading:
    def call(batch: torch.Tensor) -> torch.Tensor:
        try:
            result = model(batch)
        except InputError:
            raise
        except (AssertionError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(
                f"the model does not run on calibration data of shape {x.shape}: {error}; "
                "give a float batch that model(x) accepts"
            ) from None
        parts = result if isinstance(result, dict) else dict(enumerate(tree_leaves(result)))
        tensors = {key: part for key, part in parts.items() if isinstance(part, torch.Tensor)}
        return tensors[chosen_output(list(tensors), output)]

    def run(batch: Floats) -> Any:
        with borrowed(model) as dtype:
            return call(torch.tensor(batch, dtype=dtype)).numpy()

    with borrowed(model) as dtype, ExitStack() as hooks:
        output_shape = call(torch.tensor(x[[0, -1]], dtype=dtype)).shape[1:]
        start, first = Stage("input", x[0].size), torch.tensor(x[[0]], dtype=dtype)
        tracer = _Tracer(first, Traced.of(start, x[:1].shape))
        scripted = isinstance(model, torch.jit.ScriptModule)
        for name, module in [] if scripted else list(model.named_modules())[1:]:
            hooks.enter_context(module.register_forward_pre_hook(partial(_enter, tracer.modules, name)))
            hooks.enter_context(module.register_forward_hook(lambda *_: operator.delitem(tracer.modules, -1)))
        with tracer:
            y = call(first)
    if id(y) not in tracer.live:
        raise InputError(
            "the output does not follow from the input by PyTorch operators; keep NumPy out of it"
        )
    graph = tracing.finish(start, x.shape[1:], tracer.live[id(y)][1], tuple(output_shape))
    return Reading(graph, run)


def _enter(modules: list[str], name: str, module: torch.nn.Module, inputs: object) -> None:
    modules.append(f"{name} {type(module).__name__}")
