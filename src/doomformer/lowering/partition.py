"""A tensor graph as kernels, and the copies that the host makes between them. Nothing is built yet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from doomformer import ir
from doomformer.arrays import compact
from doomformer.circuit import Circuit, Netlist, Value
from doomformer.circuit.builder import Weights
from doomformer.circuit.pipeline import pipeline
from doomformer.circuit.tiling import Lookup, Slots, Store, Task, Tile, Tiling
from doomformer.ir import Node, TensorGraph
from doomformer.ir.moves import Passing
from doomformer.lowering.blocks import Kernel, in_blocks
from doomformer.lowering.graph import lower
from doomformer.lowering.grouping import REUSED, Group, Grouping, digest

_FOR_ALL_CORES = 100_000
"""The weight of an operator from which on its passes are shared among the cores."""
_SHARE_FOR_ALL_CORES = 0.002
"""Of the whole graph's weight. More games for less than this would only take memory."""
_ROW = 256
"""An argmax over many times so many values is done in rows."""


class Partition:
    """`limit` is what a kernel may weigh, in steps. Equal kernels are kept once."""

    def __init__(self, graph: TensorGraph, weights: Weights, limit: int | None, cores: int) -> None:
        self._graph = graph.rewritten(_for_tiles)
        self._grouping, self._cores = Grouping(self._graph, weights, limit), cores
        self._readers = self._grouping.choices.readers
        self.kernels: list[tuple[TensorGraph, Weights]] = []
        self.tasks: list[Task] = []
        self._known: dict[bytes, int] = {}
        self._slots: dict[Node, Slots] = {}
        self._size = 1  # the slot 0 is always 0
        self._owner = np.full(1 + sum(node.size for node in self._readers if not _moves(node)), -1, np.int32)
        groups = list(self._grouping)
        self._for_all_cores = max(
            _FOR_ALL_CORES, sum(group.weight for group in groups) * _SHARE_FOR_ALL_CORES
        )
        for group in groups:
            {"light": self._put_together, "heavy": self._split, "copy": self._copy}[group.kind](group)

    def tiling(self, parts: Sequence[Netlist]) -> Tiling:
        """With the kernels' netlists."""

        def values(nodes: Mapping[str, Node]) -> dict[str, Value]:
            return {name: Value(self.slots(node)[None], *node.full_bounds) for name, node in nodes.items()}

        inputs, named = values(self._graph.inputs), values(self._graph.named)
        rest, none = np.zeros(self._size, np.int64), np.empty(0, np.int64)
        for node, slots in self._slots.items():
            if isinstance(node.op, ir.Constant):
                rest[slots] = node.op.values
        stateful, blank = any(isinstance(task, Store) for task in self.tasks), Circuit().draft().netlist
        ports = replace(
            blank, bias=np.broadcast_to(0, self._size), inputs=inputs, values=named, stateful=stateful
        )
        return Tiling(ports, self.tasks, parts, rest, none, none)

    def slots(self, node: Node) -> Slots:
        if isinstance(node.op, Passing):
            return self.slots(node.args[0]).reshape(node.shape)
        if isinstance(node.op, ir.Take):
            return node.op.gather(node.args, list(map(self.slots, node.args))).astype(np.int32)
        if node not in self._slots:
            self._slots[node] = np.arange(self._size, self._size + node.size, dtype=np.int32).reshape(
                node.shape
            )
            self._size += node.size
        return self._slots[node]

    def _copy(self, group: Group) -> None:
        (node,) = group.nodes
        *new, picks = map(self.slots, node.args)
        after = self._after(np.concatenate([own.ravel() for own in (picks, *new)]))
        if isinstance(op := node.op, ir.Table):
            self._add(Lookup(op.values, op.first, picks, self.slots(node), after))
        else:
            self._add(Store(new[0], int(picks), self.slots(node), after))

    def _split(self, group: Group) -> None:
        reused = min(REUSED, self._grouping.limit) / group.weight
        for kernel in in_blocks(
            group.nodes, self._outputs(group.nodes), self.slots, reused, 1 / group.slices
        ):
            passes = len(kernel.reads)
            is_small = group.weight / passes < 4 * REUSED
            self._add_kernel(
                kernel,
                group,
                min(self._cores, passes) if group.weight > self._for_all_cores and is_small else 1,
            )

    def _put_together(self, group: Group) -> None:
        graph, copies, ports, reads = TensorGraph(), dict[Node, Node](), dict[bytes, Node](), []
        members = set(group.nodes)

        def is_inside(node: Node) -> bool:
            return node in members or (_moves(node) and any(map(is_inside, node.args)))

        def from_the_host(node: Node) -> Node:
            slots, first, places = np.unique(self.slots(node), return_index=True, return_inverse=True)
            if (key := slots.tobytes()) not in ports:
                lo, hi = (end.ravel()[first] for end in node.full_bounds)
                ports[key] = graph.add(ir.Input(f"copies{len(ports)}", slots.shape, lo, hi, "copies"))
                reads.append(slots)
            return ports[key].take(places.reshape(node.shape))

        def copy(node: Node) -> Node:
            if node in copies:
                return copies[node]
            if not is_inside(node):
                return copies.setdefault(node, from_the_host(node))
            args = list(map(copy, node.args))
            graph.layer = node.layer.partition("@")[0]
            return copies.setdefault(
                node, args[0] if isinstance(node.op, ir.Name) else graph.add(node.op, *args)
            )

        for node in group.nodes:
            copy(node)
        outputs = self._outputs(group.nodes)
        for number, node in enumerate(outputs):
            graph.layer = copies[node].layer
            ir.Name(f"own{number}")(copies[node])
        writes = np.concatenate([self.slots(node).ravel() for node in outputs])
        self._add_kernel(Kernel(graph, np.concatenate(reads)[None], writes[None]), group)

    def _outputs(self, nodes: list[Node]) -> list[Node]:
        """Those that have a name or are read outside. Each is taken after its moves, for their bounds."""

        def leaves(node: Node) -> bool:
            named = isinstance(node.op, ir.Name) and node.op.held
            return named or any(
                leaves(reader) if _moves(reader) else reader not in nodes for reader in self._readers[node]
            )

        starts = [at for at, node in enumerate(nodes) if not _moves(node)]
        return [
            nodes[end - 1]
            for at, end in zip(starts, [*starts[1:], len(nodes)], strict=True)
            if leaves(nodes[at])
        ]

    def _add_kernel(self, kernel: Kernel, group: Group, games: int = 1) -> None:
        weights: Weights = "lines" if self._grouping.choices.conveyed.isdisjoint(group.nodes) else "conveyors"
        part = self._known.setdefault(
            digest([weights, [[op, args] for op, args, _ in kernel.graph.rows()]]), len(self.kernels)
        )
        if part == len(self.kernels):
            self.kernels.append((kernel.graph, weights))
        for game, (reads, writes) in enumerate(
            zip(*(np.array_split(own, games) for own in kernel[1:]), strict=True)
        ):
            self._add(Tile(part, reads, writes, self._after(reads), game))

    def _add(self, task: Task) -> None:
        self._owner[task.writes] = len(self.tasks)
        self.tasks.append(task)

    def _after(self, slots: Slots) -> tuple[int, ...]:
        return tuple(np.flatnonzero(np.bincount(self._owner[slots].ravel() + 1)[1:]).tolist())


def kernel_netlist(graph: TensorGraph, weights: Weights, opt: int) -> Netlist:
    """Tiles take their turns in order anyway, so opt 0's layer a tic has nothing to show."""
    circuit = Circuit(max(opt, 1), weights)
    lower(graph, circuit)
    return pipeline(circuit.build())


def _moves(node: Node) -> bool:
    return isinstance(node.op, Passing | ir.Take)


def _for_tiles(node: Node, args: list[Node], graph: TensorGraph) -> Node | None:
    if isinstance(node.op, ir.Scan):  # its convolution's weights are laid once anyway
        return node.op.staircase(node.op.convolution(*args))
    if isinstance(op := node.op, ir.Rescale) and op.multiplier.size == node.size > max(node.shape, default=1):
        # Flat, its elements can be sorted by their parameters.
        offset = compact(np.broadcast_to(op.offset, node.shape).ravel())
        flat = ir.Rescale(op.lo, op.hi, op.shift, op.multiplier.ravel(), offset)
        return flat(args[0].reshape(-1)).reshape(*node.shape) if args[0].size == node.size else None
    if isinstance(node.op, ir.Argmax) and len(node.shape) == 1 and node.size > 8 * _ROW:
        rows = args[0].take(np.arange(-(-node.size // _ROW) * _ROW).clip(max=node.size - 1).reshape(-1, _ROW))
        return (node.op(rows) * node.op(ir.Max()(rows)).reshape(-1, 1)).reshape(-1)[: node.size]
    return None
