"""A feed-forward net of integer layers, each of which reads any of the values before it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from doomformer import ir
from doomformer.arrays import INT32_MAX, INT32_MIN, Ints, integers
from doomformer.errors import InputError, RangeError
from doomformer.ir import Node, Shape, TensorGraph
from doomformer.ir.moves import Part
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.layers import LAYERS, Layer, Staircase
from doomformer.nets.net import Net


class Graph(GraphNet):
    """The input "x" has `input_shape`, and is given flat. The last layer's value, flattened, is "y".

    The other named values are the sums "z1", "z2", ... and the maxima "m1", "m2", ..., unless a layer has a
    name of its own. With `argmax` the last value is "scores", and "y" is the one-hot of its first maximum.
    `input_range` is (lo, hi), as numbers or flat arrays. A net that begins with a staircase needs none.
    """

    kind = "graph"

    def __init__(
        self,
        input_shape: int | Sequence[int],
        layers: Sequence[Layer],
        input_range: Sequence[ArrayLike] | None = None,
        argmax: bool = False,
    ) -> None:
        self._shape: Shape = tuple(integers(input_shape, "input_shape").ravel().tolist())
        if min(self._shape, default=0) < 1:
            raise InputError(f"input_shape is {input_shape}; give positive lengths")
        if not isinstance(layers, Sequence) or not layers or not all(isinstance(n, Layer) for n in layers):
            raise InputError(f"layers must be a list of at least one of {', '.join(LAYERS)}")
        self.layers, self.argmax = tuple(layers), bool(argmax)
        self.input_range = None if input_range is None else self._checked_range(input_range)
        super().__init__(self._build())

    @property
    def input_shape(self) -> Shape:
        return self._shape

    def check(self, x: ArrayLike) -> Ints:
        """Also takes inputs in `input_shape`."""
        array = integers(x, "the input")
        if self._shape in (array.shape, array.shape[1:]) and len(self._shape) > 1:
            array = array.reshape(*array.shape[: -len(self._shape)], self.input_size)
        return super().check(array) if self.input_range else Net.check(self, array)

    def drive(self, x: Ints) -> Ints:
        """Without a range, a lane ends just past the outermost thresholds, where the staircase is flat."""
        return x if self.input_range else np.minimum(np.maximum(x, self._lo), self._hi)

    def fields(self) -> Mapping[str, Any]:
        layers = [{"type": type(layer).__name__, **layer.fields()} for layer in self.layers]
        plain = {name: getattr(self, name) for name in ("input_shape", "input_range", "argmax")}
        return {**plain, "layers": layers}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        saved = [dict(layer) for layer in fields["layers"]]
        return cls(**{**fields, "layers": [LAYERS[layer.pop("type")].from_fields(layer) for layer in saved]})

    def with_argmax(self) -> Self:
        if self.graph.named["y"].size == 1:
            raise InputError("this net's one output would always win; give it an output for each class")
        return self.from_fields({**self.fields(), "argmax": True})

    def _checked_range(self, ends: Sequence[ArrayLike]) -> tuple[Ints, Ints]:
        size = math.prod(self._shape)
        try:
            lo, hi = (np.broadcast_to(integers(end, "input_range"), size) for end in ends)
        except (TypeError, ValueError):
            raise InputError(f"input_range is (lo, hi), each 1 or {size} whole numbers") from None
        if np.any(lo > hi):
            raise InputError("input_range is the wrong way round; give lo, then hi")
        return lo, hi

    def _build(self) -> TensorGraph:
        graph, names = TensorGraph(), self._names()
        reads = [layer.reads or [before] for layer, before in zip(self.layers, ["x", *names], strict=False)]
        first = [layer for layer, own in zip(self.layers, reads, strict=True) if "x" in own]
        port = ir.Input("x", [math.prod(self._shape)], *self.input_range or _staircase_lane(first))
        values = {"x": graph.add(port).reshape(*self._shape)}
        for index, (layer, name) in enumerate(zip(self.layers, names, strict=True)):
            last = index == len(names) - 1
            graph.layer = name if layer.held or last else graph.layer
            try:
                if name in (*values, "y", "scores") and not last:
                    raise InputError(f"the name {name!r} is taken; choose another")
                if unknown := [read for read in reads[index] if read not in values]:
                    raise InputError(f"it reads {unknown[0]!r}; the values before it are {', '.join(values)}")
                if "x" in reads[index] and not (self.input_range or isinstance(layer, Staircase)):
                    raise InputError("it reads the input; give input_range, or put a Staircase before it")
                read = [values[name] for name in reads[index]]
                value = _in_32_bits(
                    layer(ir.concatenate([x.reshape(-1) for x in read]) if read[1:] else read[0])
                )
            except InputError as error:
                raise type(error)(f"layer {index} ({type(layer).__name__}): {error}") from None
            skipped = any(set(later) - set(names[index:]) for later in reads[index + 1 :])
            part: Part | None = ("branch" if skipped else "readout") if layer.is_site else None
            values[name] = (
                ir.Name(name, part)(value.reshape(-1) if last else value) if layer.held or last else value
            )
        if self.argmax:
            graph.layer = "argmax"
            ir.Name("y")(ir.Argmax()(values["scores"]))
        return graph

    def _names(self) -> list[str]:
        counts: Counter[str] = Counter()
        names = []
        for layer in self.layers[:-1]:
            counts[layer.prefix] += 1
            names.append(layer.name or f"{layer.prefix}{counts[layer.prefix]}")
        return [*names, "scores" if self.argmax else "y"]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sizes_of(self)})"


@runtime_checkable
class Scoring(Protocol):
    def with_argmax(self) -> Self: ...


AnyNet = TypeVar("AnyNet", bound=Scoring)


def with_argmax(net: AnyNet) -> AnyNet:
    """The same net with the one-hot of its first maximum as output, chosen by dolls.

    A converted model that has one score for two classes gets the one-hot of those two.
    """
    if not isinstance(net, Scoring):
        raise InputError(f"with_argmax takes an MLP, a Graph or a converted net, not {type(net).__name__}")
    return net.with_argmax()


def sizes_of(net: GraphNet) -> str:
    """The shapes of its input and its named values, as in "1×6-1×5-1"."""
    named = dict(net.graph.named)
    if argmax := "scores" in named:
        del named["y"]
    shapes = [net.input_shape, *(node.shape for node in named.values())]
    sizes = ["×".join(map(str, shape)) for shape in shapes]
    return "-".join(sizes if len(sizes) < 12 else [*sizes[:3], "…", *sizes[-2:]]) + ", argmax" * argmax


def _staircase_lane(layers: Sequence[Layer]) -> tuple[int, int]:
    marks = [layer.operator.thresholds.ravel() for layer in layers if isinstance(layer, Staircase)]
    every = np.concatenate([np.empty(0, np.int64), *marks])
    lo, hi = np.clip((every.min() - 1, every.max()) if every.size else (0, 0), INT32_MIN, INT32_MAX)
    return int(lo), int(hi)


def _in_32_bits(value: Node) -> Node:
    if (hull := value.bounds.hull)[0] < INT32_MIN or hull[1] > INT32_MAX:
        raise RangeError(
            f"its values can reach {hull[0]:,} to {hull[1]:,}, past 32-bit integers; "
            "scale its weights down or use fewer thresholds"
        )
    return value
