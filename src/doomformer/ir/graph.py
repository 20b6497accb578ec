"""Nodes, the graph that holds them, and its evaluation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from doomformer.arrays import Ints, compact, freeze
from doomformer.errors import InputError, RangeError
from doomformer.ir.cost import Cost

Shape = tuple[int, ...]
Array = NDArray[Any]
State = dict[str, Any]
"""What a net carries from pass to pass. It starts empty. Its entries are replaced and never changed in place,
so a shallow copy is a checkpoint."""
MAX_MAGNITUDE = 2**50
"""Of an integer. Below this, sums in double precision are exact."""


MAX_ELEMENTS = 30_000_000
"""Of one value."""


class Bounds(NamedTuple):
    """The least and the most that each element can be. Both broadcast to the node's shape."""

    lo: Ints
    hi: Ints

    @property
    def hull(self) -> tuple[int, int]:
        return int(self.lo.min()), int(self.hi.max())


@dataclass(frozen=True, eq=False)
class Operator(ABC):
    """Call it on nodes to add a node to their graph. Its fields are its parameters and its saved form."""

    elementwise: ClassVar[bool] = False
    """Then its arguments and its parameters broadcast."""
    broadcasts: ClassVar[bool] = False
    """Whether its arguments do, although it is not elementwise."""

    def __post_init__(self) -> None:
        freeze(list(vars(self).values()))

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        freeze(list(attributes.values()))

    def __call__(self, *args: "Node") -> "Node":
        return args[0].graph.add(self, *args)

    @abstractmethod
    def shape(self, *args: Shape) -> Shape:
        """Or the error that says why it cannot take arguments of these shapes."""

    @abstractmethod
    def evaluate(self, *args: Array) -> Array:
        """On a batch: every array has one more axis in front."""

    def evaluate_with(self, state: State, *args: Array) -> Array:
        return self.evaluate(*args)

    def bounds(self, *args: "Node") -> tuple[ArrayLike, ArrayLike] | None:
        """Given integer arguments. None if the result is a float."""
        return None

    def levels(self, node: "Node", levels: "Levels") -> int:
        """How many thresholds it takes to read an element of the result."""
        return node.span

    def cost(self, node: "Node", levels: "Levels") -> Cost:
        """On lines, of an integer node."""
        return Cost()

    def parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """A tensor, for one sample. It adds, scales, multiplies, indexes and reshapes as an array does."""

    graph: "TensorGraph"
    op: Operator
    args: tuple["Node", ...]
    shape: Shape
    integers: Bounds | None
    """None for floats."""
    layer: str
    """The part of the model that it belongs to, for colours and messages."""

    __array_ufunc__ = None  # so that `array * node` comes to us

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bounds(self) -> Bounds:
        assert self.integers, "a float has no bounds"
        return self.integers

    @property
    def full_bounds(self) -> Bounds:
        """In the node's own shape."""
        return Bounds(*(np.broadcast_to(end, self.shape) for end in self.bounds))

    @property
    def span(self) -> int:
        return int((self.bounds.hi - self.bounds.lo).max())

    @property
    def places(self) -> Ints:
        """Each element's flat index."""
        return np.arange(self.size).reshape(self.shape)

    def reshape(self, *shape: int) -> "Node":
        from doomformer.ir.moves import Reshape

        shape = np.empty(self.shape, "V0").reshape(shape).shape
        return self if shape == self.shape else Reshape(shape)(self)

    def take(self, places: ArrayLike) -> "Node":
        """Elements by their flat index, where -1 gives 0."""
        from doomformer.ir.moves import take

        return take([self], np.asarray(places))

    def __getitem__(self, key: Any) -> "Node":
        return self.take(self.places[key])

    def transpose(self, *axes: int) -> "Node":
        return self.take(self.places.transpose(axes or None))

    def sum(self, keepdims: bool = False) -> "Node":
        """Over the last axis."""
        from doomformer.ir.linear import Sum

        return Sum()(self).reshape(*self.shape[:-1], *[1] * keepdims)

    def __add__(self, other: "Node | ArrayLike") -> "Node":
        from doomformer.ir.linear import affine

        return affine((1, self), (1, other)) if isinstance(other, Node) else affine((1, self), offset=other)

    def __mul__(self, other: "Node | ArrayLike") -> "Node":
        from doomformer.ir.linear import Multiply, affine

        return Multiply()(self, other) if isinstance(other, Node) else affine((other, self))

    def __sub__(self, other: "Node | ArrayLike") -> "Node":
        return self + (other * -1 if isinstance(other, Node) else np.negative(other))

    def __rsub__(self, other: ArrayLike) -> "Node":
        return self * -1 + other

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        kind = "{}..{}".format(*self.integers.hull) if self.integers else "float"
        return f"{type(self.op).__name__}{list(self.shape)} {kind} in {self.layer}"


Levels = Mapping[Node, int]
"""How many thresholds it takes to read an element of each node."""
Hook = Callable[[Node, list[Array]], Array]
"""Works out a node's value from those of its arguments, in the operator's place. An input's is its own."""


class TensorGraph:
    """Nodes in the order of their making. Its inputs and its named values are what a net shows."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.inputs: dict[str, Node] = {}
        self.named: dict[str, Node] = {}
        self.layer = "inputs"
        """Of the nodes that are added from now on."""
        self._program: list[tuple[Node, list[Node]]] = []

    def add(self, op: Operator, *args: Node) -> Node:
        if op.elementwise or op.broadcasts:  # a batch's axis must meet a batch's axis
            shapes = [arg.shape for arg in args]
            rank = len(op.shape(*shapes)) if op.elementwise else max(map(len, shapes))
            args = tuple(arg.reshape(*[1] * (rank - len(arg.shape)), *arg.shape) for arg in args)
        shape = tuple(map(int, op.shape(*(arg.shape for arg in args))))
        check_elements(math.prod(shape))
        ends = op.bounds(*args) if all(arg.integers for arg in args) else None
        node = Node(self, op, args, shape, ends and _checked(ends, shape), self.layer)
        self.nodes.append(node)
        self._register(node)
        self._program = []
        return node

    def _register(self, node: Node) -> None:
        from doomformer.ir.moves import Input, Name

        if isinstance(node.op, Input) or (isinstance(node.op, Name) and node.op.held):
            known = self.inputs if isinstance(node.op, Input) else self.named
            if known.setdefault(node.op.name, node) is not node:
                raise InputError(f"the name {node.op.name!r} is taken; choose another")

    def needed(self, wanted: Iterable[Node] | None = None) -> list[Node]:
        """The inputs, and the nodes that the named values depend on."""
        live = {*self.inputs.values(), *(self.named.values() if wanted is None else wanted)}
        for node in reversed(self.nodes):
            if node in live:
                live.update(node.args)
        return [node for node in self.nodes if node in live]

    def readers(self) -> dict[Node, list[Node]]:
        readers: dict[Node, list[Node]] = {node: [] for node in self.needed()}
        for node in readers:
            for arg in dict.fromkeys(node.args):
                readers[arg].append(node)
        return readers

    def evaluate(
        self, inputs: Mapping[str, Array], state: State | None = None, hook: Hook | None = None
    ) -> dict[str, Array]:
        """The named values for a batch of inputs. With state, each sample is a sequence of its own."""
        state = {} if state is None else state
        values = {node: inputs[name] for name, node in self.inputs.items()}
        for node, spent in self._steps():
            if hook:
                values[node] = hook(node, [values[arg] for arg in node.args or [node] * (node in values)])
            elif node not in values:
                values[node] = node.op.evaluate_with(state, *[values[arg] for arg in node.args])
            for arg in spent:
                del values[arg]
        return {name: values[node] for name, node in self.named.items()}

    def _steps(self) -> list[tuple[Node, list[Node]]]:
        """Each node, with the values that nothing needs after it."""
        if not self._program:
            readers, kept = self.readers(), set(self.named.values())
            self._program = [
                (node, [arg for arg in set(node.args) if readers[arg][-1] is node and arg not in kept])
                for node in readers
            ]
        return self._program

    def rewritten(
        self,
        rule: Callable[[Node, list[Node], "TensorGraph"], Node | None],
        into: "TensorGraph | None" = None,
    ) -> "TensorGraph":
        """A copy. `rule` gets each node and the copies of its arguments, and may build a substitute."""
        copy, copies = into or TensorGraph(), dict[Node, Node]()
        for node in self.needed():
            copy.layer, args = node.layer, [copies[arg] for arg in node.args]
            copies[node] = rule(node, args, copy) or copy.add(node.op, *args)
        return copy

    def __reduce__(self) -> tuple[object, ...]:
        """Flat, since a long chain of nodes would pass Python's limit of recursion."""
        return TensorGraph.from_rows, (self.rows(),)

    def rows(self, wanted: Iterable[Node] | None = None) -> list[tuple[Operator, list[int], str]]:
        """Each needed node's operator, the numbers of its arguments, and its layer."""
        numbers = {node: number for number, node in enumerate(self.needed(wanted))}
        return [(node.op, [numbers[arg] for arg in node.args], node.layer) for node in numbers]

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[Operator, list[int], str]]) -> "TensorGraph":
        graph, nodes = cls(), list[Node]()
        for op, args, graph.layer in rows:
            nodes.append(graph.add(op, *(nodes[arg] for arg in args)))
        return graph

    def __str__(self) -> str:
        numbers = {node: number for number, node in enumerate(self.needed())}
        return "\n".join(
            f"{at}: {node!r} of {[numbers[a] for a in node.args]}" for node, at in numbers.items()
        )


def check_elements(count: int, what: str = "elements") -> None:
    if count > MAX_ELEMENTS:
        raise RangeError(
            f"a value has {count:,} {what}, and the limit is {MAX_ELEMENTS:,}; use a smaller input"
        )


def broadcast(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(f"the shapes {', '.join(map(str, shapes))} do not broadcast; match them") from None


def is_whole(*arrays: Any) -> bool:
    return all(
        (array.dtype if hasattr(array, "dtype") else np.asarray(array).dtype).kind in "biu"
        for array in arrays
    )


def _checked(ends: tuple[ArrayLike, ArrayLike], shape: Shape) -> Bounds:
    lo, hi = (compact(np.array(end, copy=None, ndmin=len(shape))) for end in ends)
    if (most := max(-lo.min(initial=0), hi.max(initial=0))) > MAX_MAGNITUDE:
        raise RangeError(f"a value can reach {most:.3g}, past 2^50; scale its weights down")
    if np.any(lo > hi):
        raise InputError("a value's bounds are the wrong way round; give the least, then the most")
    return Bounds(lo.astype(np.int64), hi.astype(np.int64))
