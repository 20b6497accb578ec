"""A user's floats, as rows of samples."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from doomformer.arrays import Floats
from doomformer.errors import InputError
from doomformer.ir import Shape, TensorGraph
from doomformer.ir.graph import Array

Key = int | str
_MOST_INPUTS = 16
"""A longer tuple is one input's rows."""


def floats(x: Any, what: str) -> Floats:
    """A user's array, tensor or data frame."""
    try:
        array = np.asarray(x.detach().cpu().double().numpy() if hasattr(x, "detach") else x, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a rectangular array of numbers, one sample a row") from None
    if not (finite := np.isfinite(array)).all():
        at = np.argwhere(~finite)[0].tolist()
        raise InputError(f"{what} has {array[tuple(at)]} at {at}; fill in or drop that sample")
    return array


def samples(x: Any, shape: tuple[int, ...], what: str) -> tuple[Floats, bool]:
    """Flat rows, and whether it was a single sample. Samples may be flat, or lack axes of length 1."""
    array, size = floats(x, what), int(np.prod(shape))
    forms = [n for n in shape if n != 1], [size]
    batch = array.ndim > 0 and array.shape != shape and [n for n in array.shape[1:] if n != 1] in forms
    is_column = size > 1 and array.shape == (size, 1) != shape  # many samples of one feature
    if not batch and (is_column or [n for n in array.shape if n != 1] not in forms):
        moved = len(shape) > 1 and sorted(array.shape[-len(shape) :]) == sorted(shape)
        raise InputError(
            f"{what} has shape {array.shape}; give a sample of shape {shape}, or a batch of them"
            + ", with the axes in that order (see numpy.moveaxis)" * moved
        )
    return array.reshape(-1, size), not batch


def several(x: Any) -> dict[Key, Any] | None:
    """The parts of a dict or a tuple of arrays, by name or position."""
    if isinstance(x, Mapping):
        return dict(x)
    is_parts = isinstance(x, tuple) and 0 < len(x) <= _MOST_INPUTS and any(hasattr(own, "shape") for own in x)
    return dict(enumerate(x)) if is_parts else None


class Layout(NamedTuple):
    """A model's inputs or its outputs. A flat sample has them end to end."""

    keys: Sequence[Key]
    """Names or positions."""
    shapes: Sequence[Shape]

    @property
    def shape(self) -> Shape:
        """That of a sample as one array."""
        return tuple(self.shapes[0]) if len(self.keys) == 1 else (sum(map(math.prod, self.shapes)),)

    def split(self, rows: Array) -> list[Array]:
        parts = np.split(rows, np.cumsum([math.prod(shape) for shape in self.shapes])[:-1], -1)
        return [
            own.reshape((*rows.shape[:-1], *shape)) for own, shape in zip(parts, self.shapes, strict=True)
        ]

    def samples(self, x: Any, what: str) -> tuple[Floats, bool]:
        """As `samples`, also for a dict, or for a tuple in the order of the keys."""
        return samples(self.joined(x, what) if several(x) else x, self.shape, what)

    def joined(self, x: Any, what: str) -> Floats:
        """A dict or a tuple as a flat sample, or as flat rows."""
        given = several(x) or {}
        keys = self.keys if isinstance(x, Mapping) else range(len(self.keys))
        if set(given) != set(keys):
            raise InputError(f"{what} has the parts {list(given)}; give {list(self.keys)}")
        pairs = zip(keys, self.shapes, strict=True)
        parts, single = zip(
            *(samples(given[key], tuple(own), f"{key!r} of {what}") for key, own in pairs), strict=True
        )
        if len(counts := {len(part) for part in parts}) > 1:
            raise InputError(f"the parts of {what} have {sorted(counts)} rows; give as many of each")
        return np.hstack(parts)[0 if all(single) else ...]


def by_port(graph: TensorGraph, rows: Floats) -> dict[str, Array]:
    """Flat samples as a float graph's inputs."""
    ports = graph.inputs
    parts = Layout(list(ports), [port.shape for port in ports.values()]).split(rows)
    return {
        name: own.astype(np.int64 if ports[name].integers else float)
        for name, own in zip(ports, parts, strict=True)
    }
