"""Learns an operator by running it. So its every attribute means here what it means in its framework."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from doomformer import ir
from doomformer.arrays import Bools
from doomformer.frontends.tracing.elementwise import Refusal, Value, add, joined, pointwise, spread
from doomformer.frontends.tracing.layers import linear
from doomformer.ir import Node
from doomformer.ir.graph import Array
from doomformer.ir.moves import take

_MOST_PROBES = 8192
_SCALES = 1, -1, 1e-4, -1e-4, 1e12, -1e12


@dataclass(frozen=True)
class Call:
    """An operator where the model uses it."""

    live: Sequence[Node]
    """Those of its arguments that depend on the input."""
    types: Sequence[Any]
    """In which `run` takes them."""
    run: Callable[..., Sequence[Array]]
    """Its results, with arrays in the place of the live arguments."""
    constants: Sequence[ir.Shape]
    """The shapes of its other tensors."""
    shape: ir.Shape
    """Of its first result."""
    booleans: Sequence[Node] = ()

    def is_boolean(self, x: Value) -> bool:
        return x in self.booleans if isinstance(x, Node) else bool(x.dtype == bool)

    def __call__(self, *arrays: Array) -> list[Array]:
        given = (np.array(array, kind) for array, kind in zip(arrays, self.types, strict=True))
        return [np.asarray(result, float) for result in self.run(*given)]

    def on_flat(self, flat: Array) -> list[Array]:
        parts = np.split(flat, np.cumsum([x.size for x in self.live])[:-1])
        return self(*(part.reshape(x.shape) for part, x in zip(parts, self.live, strict=True)))

    def probes(self, scales: Sequence[float] = _SCALES) -> Iterator[Array]:
        """Flat, and exact in every type."""
        values = np.random.default_rng(0).normal(size=sum(x.size for x in self.live))
        whole = any(np.dtype(kind).kind != "f" for kind in self.types)
        for scale in scales:
            yield (
                np.rint(values * np.clip(9 * scale, -1e6, 1e6))
                if whole
                else np.float32(values * scale).astype(float)
            )


Handler = Callable[..., Value]
"""Takes a `Call`, and then the operator's own arguments."""


def by_names(table: dict[str, Handler]) -> dict[str, Handler]:
    """A key may list several operators."""
    return {name: handler for names, handler in table.items() for name in names.split()}


def refusal(reason: str) -> Handler:
    def refuse(*_: Any, **more: Any) -> None:
        raise Refusal(reason)

    return refuse


def learned(call: Call) -> Sequence[Value]:
    """Any operator that moves elements, that acts on each by itself, or that is linear."""
    for attempt in moved, _elementwise, _linear:
        try:
            with np.errstate(all="ignore"):
                if results := attempt(call):
                    return results
        except (
            AssertionError,
            IndexError,
            RuntimeError,
            TypeError,
            ValueError,
        ):  # it does not take such values
            continue
    raise Refusal("this operator is not supported; see the table in docs/convert.md")


def moved(call: Call) -> list[Value] | None:
    """If its results are elements of its arguments, or constants. It moves the elements' numbers."""
    numbers = np.arange(sum(x.size for x in call.live)) + 1.0
    fills = call.on_flat(0 * numbers)
    pairs = zip(call.on_flat(numbers), fills, strict=True)
    sources = [np.where(own == fill, -1, own - 1).astype(np.int64) for own, fill in pairs]
    for probe in call.probes():
        for got, places, fill in zip(call.on_flat(probe), sources, fills, strict=True):
            if not np.array_equal(got, np.where(places < 0, fill, probe[places])):
                return None
    return [
        add(take(call.live, own), fill) if np.any(own >= 0) else fill
        for own, fill in zip(sources, fills, strict=True)
    ]


def _elementwise(call: Call) -> list[Value] | None:
    varies = np.broadcast_shapes(*call.constants)

    def function(*arrays: Array) -> Array:
        shape = np.broadcast_shapes(varies, *(array.shape for array in arrays))
        return call(*(np.broadcast_to(array, shape) for array in arrays))[0]

    shape = np.broadcast_shapes(varies, *(x.shape for x in call.live))
    random = np.random.default_rng(0)
    rows = random.normal(0, 3, (len(call.live), 2, max(256 // np.prod(shape, dtype=int), 1), *shape))
    mixed, values = random.random(rows.shape[2:]) < 0.5, function(*rows)
    if not _near(function(*np.where(mixed, rows[:, 0], rows[:, 1])), np.where(mixed, values[0], values[1])):
        return None
    if shape != call.shape or not _near(function(*rows[:, 0, 0]), values[0, 0]):
        return None
    step = (
        1
        if np.array_equal(values, np.rint(values))
        and np.array_equal(small := function(*rows / 99), np.rint(small))
        else None
    )
    if len(call.live) == 1:
        return [pointwise(function, call.live[0], varies, step)]
    whole = joined(function, *call.live, step=step)
    return [whole] if whole else None


def _linear(call: Call) -> list[Value] | None:
    a, b = call.probes((1, -300))
    b = b[::-1]
    if a.size > _MOST_PROBES or len(offsets := call.on_flat(0 * a)) > 1:
        return None

    def change(flat: Array) -> Array:
        return np.ravel(call.on_flat(flat)[0] - offsets[0])

    if not (np.isfinite(both := change(a + b)).all() and _near(change(a) + change(b), both)):
        return None
    columns = [sparse.csr_array(change(np.arange(a.size) == at)[None]) for at in range(a.size)]
    weights, x = (
        sparse.csr_array(sparse.vstack(columns).T),
        ir.concatenate([x.reshape(-1) for x in call.live]),
    )
    if not _near(weights @ b, change(b)):
        return None
    kind = np.int64 if x.integers and np.array_equal(weights.data, weights.data.round()) else float
    return [add(ir.MatMul(weights.astype(kind), np.zeros((), kind))(x), offsets[0].ravel())]


def _near(a: Array, b: Array) -> bool:
    size = np.median(np.nan_to_num(abs(b), posinf=0))
    return a.shape == b.shape and np.allclose(a, b, 1e-4, 1e-4 * size + 1e-9, equal_nan=True)


def _responses(call: Call, axis: int) -> Array:
    """(output, input) along an axis: what a slice of ones does to the slices of the result, at most."""
    (x,) = call.live
    axis %= len(x.shape)
    slices = np.indices(x.shape, sparse=True)[axis]
    others = tuple(other for other in range(len(x.shape)) if other != axis)
    return np.column_stack(
        [call(spread(slices == at, x.shape))[0].max(others) for at in range(x.shape[axis])]
    )


def pooled(call: Call, rank: int, largest: bool = False) -> Value:
    """Any pool over the last `rank` axes."""
    (x,) = call.live
    among, inside = (
        np.arange(x.size // np.prod(x.shape[-rank:])).reshape(*x.shape[:-rank], *[1] * 2 * rank),
        np.array(True),
    )
    for at, length in enumerate(x.shape[-rank:]):
        covers: Bools = _responses(call, at - rank) > 0
        taps = np.argsort(~covers, stable=True)[:, : covers.sum(1).max()]
        others = [other for other in range(2 * rank) if other % rank != at]
        among = among * length + np.expand_dims(taps, others)
        inside = inside & np.expand_dims(np.take_along_axis(covers, taps, 1), others)
    among = np.where(inside, among, -1).reshape(*call.shape, -1)
    if largest:
        return ir.Max()(x.take(np.where(among < 0, among[..., :1], among)))
    return x.take(among).sum() * (call(np.ones(x.shape))[0] / (among >= 0).sum(-1).clip(1))


def resized(call: Call) -> Value:
    """Any interpolation, an axis at a time."""
    if len(call.live) > 1:
        raise Refusal("its size depends on the input; export the model with a constant one")
    if nearest := moved(call):
        return nearest[0]
    (x,) = call.live
    for axis in np.flatnonzero(np.subtract(x.shape, call.shape)).tolist():
        x = linear(x.take(x.places.swapaxes(axis, -1)), _responses(call, axis))
        x = x.take(x.places.swapaxes(axis, -1))
    return x


def rowwise(call: Call) -> Value:
    """A matmul with weights that are packed away."""
    (x,) = call.live
    rows = np.eye(x.shape[-1] + 1, x.shape[-1]).reshape(-1, *[1] * (len(x.shape) - 2), x.shape[-1])
    *columns, bias = call(rows)[0].reshape(len(rows), -1)
    return linear(x, np.transpose(columns - bias), bias)
