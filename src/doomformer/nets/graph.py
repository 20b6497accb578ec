"""A feed-forward net of integer layers, each of which reads any of the values before it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import INT32_MAX, INT32_MIN, Ints, integers
from doomformer.circuit import LANE, Circuit, Signal, Sums, ops
from doomformer.circuit.floors import STRIDE
from doomformer.circuit.matrices import as_signal, prefers_conveyors
from doomformer.circuit.netlist import MAX_HEIGHT
from doomformer.errors import InputError, RangeError
from doomformer.nets.convolution import Conv1d, Conv2d, MaxPool
from doomformer.nets.layers import Dense, Largest, Layer, Shape, Span, Staircase, WeightedSum
from doomformer.nets.net import State, Values, check_range, join_batches
from doomformer.nets.patching.sites import Patchable, Role, Site
from doomformer.nets.scan import Scan

LAYERS: dict[str, type[Layer]] = {
    layer.__name__: layer for layer in (Conv1d, Conv2d, Dense, Largest, MaxPool, Scan, Staircase)
}
ROWS_AT_ONCE = 128


class Node(NamedTuple):
    """A layer in its place."""

    name: str
    layer: Layer
    reads: list[str]
    shape: Shape
    span: Span
    named: bool
    """Whether the reference and the map give its value."""


class Graph(Patchable):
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
        self.input_shape: Shape = tuple(integers(input_shape, "input_shape").ravel().tolist())
        if min(self.input_shape, default=0) < 1:
            raise InputError(f"input_shape is {input_shape}; give positive lengths")
        if not isinstance(layers, Sequence) or not layers or not all(isinstance(n, Layer) for n in layers):
            raise InputError(f"layers must be a list of at least one of {', '.join(LAYERS)}")
        self.layers, self.argmax = tuple(layers), bool(argmax)
        self.input_range = None if input_range is None else self._checked_range(input_range)
        self.nodes = list(self._wire())
        self._lane = self.input_range or self._staircase_lane()

    @property
    def input_size(self) -> int:
        return math.prod(self.input_shape)

    def check(self, x: ArrayLike) -> Ints:
        """Also takes inputs in `input_shape`."""
        array = integers(x, "the input")
        if self.input_shape in (array.shape, array.shape[1:]) and len(self.input_shape) > 1:
            array = array.reshape(*array.shape[: -len(self.input_shape)], self.input_size)
        checked = super().check(array)
        return check_range(checked, *self.input_range) if self.input_range else checked

    @property
    def sites(self) -> Mapping[str, Site]:
        """Every layer's sums, flat. They have no bit width, so even a small net's go past its own."""
        sites = {}
        for index, node in enumerate(self.nodes):
            if isinstance(node.layer, WeightedSum):
                most = max(LANE, -node.span[0], node.span[1])
                ahead = {later.name for later in self.nodes[index:]}
                skipped = any(set(later.reads) - ahead for later in self.nodes[index + 1 :])
                role: Role = "branch" if skipped else "readout"
                sites[node.name] = Site((math.prod(node.shape),), -most, most, role, saturates=False)
        return sites

    def drive(self, x: Ints) -> Ints:
        """Without a range, a lane ends just past the outermost thresholds, where the staircase is flat."""
        return np.minimum(np.maximum(x, self._lane[0]), self._lane[1])

    def evaluate(self, x: Ints, state: State, edit: Callable[[str, Ints], Ints] | None = None) -> Values:
        return {name: value[0] for name, value in self._forward(x[None], edit).items()}

    def drive_batch(self, batch: Ints) -> Ints:
        return self.drive(batch)

    def evaluate_batch(self, batch: Ints, state: State) -> Values:
        if type(self).evaluate is not Graph.evaluate:  # a subclass with a reference of its own
            return super().evaluate_batch(batch, state)
        return join_batches(list(self.in_parts(batch)))

    def in_parts(self, batch: Ints) -> Iterator[Values]:
        """The named values of a checked batch, a few rows at a time."""
        return (self._forward(batch[at : at + ROWS_AT_ONCE]) for at in range(0, len(batch), ROWS_AT_ONCE))

    def _forward(self, x: Ints, edit: Callable[[str, Ints], Ints] | None = None) -> Values:
        seen, values = {"x": x.reshape(-1, *self.input_shape)}, {}
        for name, layer, reads, _, _, named in self.nodes:
            if len(reads) == 1:
                seen[name] = layer.apply(seen[reads[0]])
            else:
                seen[name] = layer.apply(np.hstack([seen[read].reshape(len(x), -1) for read in reads]))
            if edit and isinstance(layer, WeightedSum):
                seen[name] = edit(name, seen[name].ravel()).reshape(seen[name].shape)
            if named:
                values[name] = seen[name]
        last = values[name] = seen[name].reshape(len(x), -1)
        if self.argmax:
            values["y"] = (np.arange(last.shape[1]) == last.argmax(1)[:, None]).astype(np.int64)
        return values

    def lower(
        self, circuit: Circuit, edit: Callable[[str, Signal | Sums], Signal | Sums] | None = None
    ) -> None:
        base = STRIDE + 1 if self._conveys_input(circuit) else None
        x = circuit.input("x", self.input_size, self._lane[0], self._lane[1], base)
        seen: dict[str, Signal | Sums] = {"x": x.reshape(*self.input_shape)}
        for name, layer, reads, shape, _, named in self.nodes:
            if named:
                circuit.layer(name)
            value = seen[reads[0]]
            if len(reads) > 1:
                value = ops.concatenate([as_signal(seen[read]).reshape(-1) for read in reads])
            value = (
                layer.lower(circuit, value)
                if isinstance(layer, Staircase)
                else layer.lower(circuit, as_signal(value))
            )
            if edit and isinstance(layer, WeightedSum):
                value = edit(name, value.reshape(-1)).reshape(*shape)
            if name == self.nodes[-1].name:
                value = value.reshape(-1)
            seen[name] = circuit.name(name, value) if named else value
        if self.argmax:
            circuit.layer("argmax")
            circuit.name("y", ops.argmax(as_signal(seen[name])))

    def _conveys_input(self, circuit: Circuit) -> bool:
        """Then it is written as digits, which set floors with far fewer lines than its every count would."""
        levels = int(np.max(np.subtract(self._lane[1], self._lane[0])))
        for node in self.nodes[:2] if STRIDE < levels <= MAX_HEIGHT and not circuit.in_world else ():
            if isinstance(node.layer, Dense):
                return prefers_conveyors(circuit, node.layer.matrix(()), levels)
            if np.ptp(node.span) < levels:
                break
        return False

    def fields(self) -> Mapping[str, Any]:
        layers = [{"type": type(layer).__name__, **layer.fields()} for layer in self.layers]
        plain = {name: getattr(self, name) for name in ("input_shape", "input_range", "argmax")}
        return {**plain, "layers": layers}

    def fields_with_argmax(self) -> Mapping[str, Any]:
        if math.prod(self.nodes[-1].shape) == 1:
            raise InputError("this net's one output would always win; give it an output for each class")
        return {**self.fields(), "argmax": True}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        saved = [dict(layer) for layer in fields["layers"]]
        return cls(**{**fields, "layers": [LAYERS[layer.pop("type")].from_fields(layer) for layer in saved]})

    def _checked_range(self, ends: Sequence[ArrayLike]) -> tuple[Ints, Ints]:
        try:
            lo, hi = (np.broadcast_to(integers(end, "input_range"), self.input_size) for end in ends)
        except (TypeError, ValueError):
            raise InputError(f"input_range is (lo, hi), each 1 or {self.input_size} whole numbers") from None
        if np.any(lo > hi):
            raise InputError("input_range is the wrong way round; give lo, then hi")
        return lo, hi

    def _wire(self) -> Iterator[Node]:
        """Names the layers, and checks that their shapes agree and their values fit."""
        lo, hi = self.input_range or (INT32_MIN, INT32_MAX)
        shapes, spans = {"x": self.input_shape}, {"x": (int(np.min(lo)), int(np.max(hi)))}
        counts: Counter[str] = Counter()
        name = "x"
        for index, layer in enumerate(self.layers):
            reads, last = layer.reads or [name], index == len(self.layers) - 1
            counts[layer.prefix] += 1
            name = layer.name or f"{layer.prefix}{counts[layer.prefix]}"
            try:
                if name in (*shapes, "y", "scores") and not last:
                    raise InputError(f"the name {name!r} is taken; choose another")
                if unknown := [read for read in reads if read not in shapes]:
                    raise InputError(f"it reads {unknown[0]!r}; the values before it are {', '.join(shapes)}")
                if "x" in reads and not (self.input_range or isinstance(layer, Staircase)):
                    raise InputError("it reads the input; give input_range, or put a Staircase before it")
                name = ("scores" if self.argmax else "y") if last else name
                joined = (sum(math.prod(shapes[read]) for read in reads),)
                shapes[name] = layer.shape_after(shapes[reads[0]] if len(reads) == 1 else joined)
                spans[name] = _fitting(layer.span_after(_hull([spans[read] for read in reads])))
            except InputError as error:
                raise type(error)(f"layer {index} ({type(layer).__name__}): {error}") from None
            yield Node(name, layer, reads, shapes[name], spans[name], layer.held or last)

    def _staircase_lane(self) -> Span:
        first = [node.layer for node in self.nodes if "x" in node.reads]
        marks = np.concatenate([layer.marks.ravel() for layer in first if isinstance(layer, Staircase)])
        lo, hi = np.clip((marks.min() - 1, marks.max()) if marks.size else (0, 0), INT32_MIN, INT32_MAX)
        return int(lo), int(hi)

    def __repr__(self) -> str:
        shapes = [self.input_shape, *(node.shape for node in self.nodes if node.named)]
        sizes = "-".join("×".join(map(str, shape)) for shape in shapes)
        return f"{type(self).__name__}({sizes}{', argmax' if self.argmax else ''})"


AnyGraph = TypeVar("AnyGraph", bound=Graph)


def with_argmax(net: AnyGraph) -> AnyGraph:
    """The same net with the one-hot of its first maximum as output, chosen by dolls.

    A converted model that has one score for two classes gets the one-hot of those two.
    """
    if not isinstance(net, Graph):
        raise InputError(f"with_argmax takes an MLP, a Graph or a converted net, not {type(net).__name__}")
    return net.from_fields(net.fields_with_argmax())


def _hull(spans: list[Span]) -> Span:
    return min(lo for lo, _ in spans), max(hi for _, hi in spans)


def _fitting(span: Span) -> Span:
    if span[0] < INT32_MIN or span[1] > INT32_MAX:
        raise RangeError(
            f"its values can reach {span[0]:,} to {span[1]:,}, past 32-bit integers; "
            "scale its weights down or use fewer thresholds"
        )
    return span
