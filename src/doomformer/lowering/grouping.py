"""Which operators of a graph go into one kernel.

Light operators are put together. A heavy one is done in blocks, with the functions of single elements that
follow it. What every layer does alike gets kernels of its own, which the layers share.
Caches and large embeddings are copies that the host makes.
"""

import hashlib
import math
import pickle
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np

from doomformer import ir
from doomformer.circuit.builder import Weights
from doomformer.circuit.cuts import TILE
from doomformer.circuit.netlist import LANE
from doomformer.circuit.wiring import CONVEYORS_A_STEP
from doomformer.ir import Node, TensorGraph
from doomformer.ir.cost import Cost
from doomformer.ir.linear import WeightedSum
from doomformer.ir.moves import Passing, source_of
from doomformer.lowering.blocks import kinds_along, varying_axes
from doomformer.lowering.choices import Choices

REUSED = 15_000
"""What a kernel of many passes weighs, in steps. A game takes as much memory before its first line."""
_WORTH_REUSE = 3 * REUSED
_CONVEYORS = 3_500_000
"""The most in one kernel. The time to load a map grows with their square."""
_COUNTS = 12_000_000
"""The most lanes in one kernel: half of what a map has room for."""
_COUNTS_A_STEP = 40
"""Lanes take little memory, but a map has room for only so many."""
_FLOORS_AGAIN = 6
"""A matrix may have so many times the lines, since each slice of it needs all its floors."""
_OFTEN = 3
_IDLE = 100_000
"""So many conveyors should not idle through another matrix's tic."""


class Group(NamedTuple):
    kind: Literal["light", "heavy", "copy"]
    nodes: list[Node]
    weight: float
    """In steps."""
    slices: float = 0
    """How many kernels a heavy one takes if none is used twice."""


class Grouping:
    """`limit` is what a kernel may weigh, in steps."""

    def __init__(self, graph: TensorGraph, weights: Weights, limit: int | None) -> None:
        self.choices = Choices(graph, weights, in_tiles=True)
        self._readers, self.limit = self.choices.readers, limit or TILE
        self._most_conveyors = limit * CONVEYORS_A_STEP if limit else _CONVEYORS
        self._has_steps = any("@" in node.layer for node in self._readers)
        self._recurring = set() if self._has_steps else self._in_every_layer()

    def __iter__(self) -> Iterator[Group]:
        """In an order in which they can run. Even a light graph gets two, since tiles were asked for."""
        chains = self._in_rounds(list(self._chains()))
        capacity, light = min(self.limit, sum(chain.weight for chain in chains) / 2), Group("light", [], 0)
        for chain in chains:
            if light.nodes and (
                chain.kind != "light"
                or light.weight + chain.weight > capacity
                or self._parts(light.nodes, chain.nodes[0])
            ):
                yield light
                light = Group("light", [], 0)
            if chain.kind == "light":
                light = Group("light", light.nodes + chain.nodes, light.weight + chain.weight)
            else:
                yield chain
        if light.nodes:
            yield light

    def _in_every_layer(self) -> set[Node]:
        """The nodes of those stretches that recur unchanged, and weigh enough to be worth a game."""
        forms = {
            node: digest([node.op, [[arg.shape, arg.bounds.hull] for arg in node.args]])
            for node in self._readers
            if not isinstance(node.op, ir.Input | ir.Constant | Passing | ir.Take | WeightedSum | ir.Cache)
        }
        counts, found = Counter(forms.values()), set[Node]()
        computed = (node for node in self._readers if node in forms or isinstance(node.op, WeightedSum))
        for recurs, run in groupby(computed, lambda node: node in forms and counts[forms[node]] >= _OFTEN):
            nodes = list(run)
            if (
                recurs
                and sum(self._weight(node) * (counts[forms[node]] - 1) for node in nodes) > _WORTH_REUSE
            ):
                found.update(nodes)
        return found

    def _chains(self) -> Iterator[Group]:
        done: set[Node] = set()
        for node in self._readers:
            op = node.op
            if isinstance(op, ir.Cache) or (
                isinstance(op, ir.Table) and op.values.ndim > 1 and op.values.size > self.limit
            ):
                yield Group("copy", [node], 0)
            elif node not in done and not isinstance(op, ir.Input | ir.Constant | Passing | ir.Take):
                done.update(chain := self._chain(node))
                weight = sum(self._weight(link) for link in chain) + self._holding(chain[-1])
                conveyors = self.choices.cost(node).conveyors
                counts = sum(self.choices.cost(link).counts for link in chain)
                lines = (weight - conveyors / CONVEYORS_A_STEP) / (_FLOORS_AGAIN if conveyors else 1)
                slices = max(conveyors / self._most_conveyors, lines / self.limit, counts / _COUNTS)
                heavy = node.size > 1 and (slices > 1 or (weight > _WORTH_REUSE and _is_reusable(chain)))
                yield Group("heavy" if heavy else "light", chain, weight, slices)

    def _in_rounds(self, chains: list[Group]) -> list[Group]:
        """Light operators come as early as they can, so that they can be put together."""
        heads = {chain.nodes[0]: chain.kind != "light" for chain in chains}
        rounds: dict[Node, int] = {}  # odd for heavy operators
        for node in self._readers:
            latest = max((rounds[arg] for arg in node.args), default=0)
            rounds[node] = latest + (node in heads and latest % 2 != heads[node])
        return chains if self._has_steps else sorted(chains, key=lambda chain: rounds[chain.nodes[0]])

    def _chain(self, head: Node) -> list[Node]:
        """With the functions of single elements that follow it, unless that spoils the reuse of either."""
        chain = [head]
        while follower := next(
            (reader for reader in self._readers[chain[-1]] if _follows(reader, head)), None
        ):
            if head in self.choices.conveyed and _is_too_wide(follower):
                chain.append(follower)
                continue
            if not isinstance(follower.op, Passing) and (follower in self._recurring) != (
                head in self._recurring
            ):
                break
            spoils = not _is_reusable([*chain, follower]) and (
                _is_reusable(chain) or _is_reusable([follower])
            )
            if (
                spoils
                and not isinstance(follower.op, Passing)
                and max(self._holding(follower), self._weight(head) * _is_reusable(chain)) > _WORTH_REUSE
            ):
                break
            chain.append(follower)
        return chain

    def _parts(self, earlier: list[Node], node: Node) -> bool:
        """A loop's step begins a kernel, as does what recurs, and a matrix that would wait."""
        if "@" in node.layer and node.layer != earlier[-1].layer:
            return True
        if (node in self._recurring) != (earlier[0] in self._recurring):
            return True
        matrices = self.choices.conveyed.intersection(earlier)
        waits = node in self.choices.conveyed and not matrices.isdisjoint(node.graph.needed([node]))
        return waits and sum(self.choices.cost(matrix).conveyors for matrix in (node, *matrices)) > _IDLE

    def _weight(self, node: Node) -> float:
        cost = self.choices.cost(node)
        return 0 if isinstance(node.op, ir.Name) else cost.weight + cost.counts / _COUNTS_A_STEP

    def _holding(self, node: Node) -> float:
        """What it takes to put a value that is only read off lanes into dolls."""
        held = getattr(source_of(node).op, "holds_its_result", False)
        return 0 if held else (Cost(1, self.choices.levels[node]) * node.size).weight


def _is_too_wide(node: Node) -> bool:
    """Whether only a belt has room for its thresholds. Elsewhere each would take a doll."""
    return isinstance(node.op, ir.Staircase) and bool(
        node.op.thresholds.size and np.ptp(node.op.thresholds) > LANE
    )


def _is_reusable(chain: list[Node]) -> bool:
    head, varying = chain[0], set().union(*map(varying_axes, chain))
    different = math.prod(
        head.shape[axis] for axis in varying | ({-1} if isinstance(head.op, ir.Argmax) else set())
    )
    return head.size >= 2 * different or (len(varying) == 1 and kinds_along(chain, min(varying)) is not None)


def _follows(reader: Node, head: Node) -> bool:
    same_elements = (
        reader.size == head.size and reader.shape[-len(head.shape) :] == head.shape[-len(reader.shape) :]
    )
    is_a_function = (reader.op.elementwise and len(reader.args) == 1) or (
        isinstance(reader.op, ir.Table) and reader.op.values.ndim == 1
    )
    return same_elements and (is_a_function or isinstance(reader.op, Passing))


def digest(value: object) -> bytes:
    """Of operators, arrays, and lists of them."""
    content = hashlib.sha256()

    def add(value: object) -> None:
        if isinstance(value, ir.Operator):
            add([type(value).__name__, list(value.parameters().values())])
        elif isinstance(value, list | tuple):
            content.update(b"[%d" % len(value))
            for item in value:
                add(item)
        elif isinstance(value, np.ndarray):
            content.update(f"{value.dtype}{value.shape}".encode() + value.tobytes())
        else:
            content.update(pickle.dumps(value))

    add(value)
    return content.digest()
