"""A traced model on its calibration rows, and the search for the fewest bits that keep the promise."""

import math
from dataclasses import replace

import numpy as np

from doomformer import ir
from doomformer.arrays import Floats
from doomformer.errors import InputError
from doomformer.frontends.traced import Traced
from doomformer.frontends.trees import Forest
from doomformer.ir import Node, TensorGraph
from doomformer.ir.graph import Array
from doomformer.ir.linear import WeightedSum
from doomformer.nets.converted import Converted, Units
from doomformer.nets.heads import Link
from doomformer.progress import progress
from doomformer.quantize.counts import Precision
from doomformer.quantize.fusion import fused
from doomformer.quantize.goals import Goal
from doomformer.quantize.inputs import Features, PortGrid, port_grid
from doomformer.quantize.quantizer import Quantizer
from doomformer.quantize.report import Origin
from doomformer.quantize.statistics import Statistics

BITS = range(5, 14)
_WORK = 3e10
"""Multiplications in one trial, which bounds how many rows it takes."""
_VALUES_AT_ONCE = 1 << 22
_MOST_PROBED = 4096


def precision_of(bits: int) -> Precision:
    return Precision(bits + 1, bits, bits, bits, bits, min(bits + 1, 11), min(bits, 11), bits + 2)


class Calibration:
    """`rows` are flat samples. A quarter of them is held back from the rounding of weights."""

    def __init__(
        self, traced: Traced, rows: Floats, task: str, tolerance: float, keep_samples: bool = False
    ) -> None:
        self.traced = traced
        self.graph, link = _float_graph(traced)
        nodes = self.graph.needed()
        self._at_once = max(_VALUES_AT_ONCE // sum(node.size for node in nodes), 1)
        self.features = {
            name: Features.of(_with_extremes(own.reshape(len(rows), -1)))
            for name, own in self.by_port(rows).items()
        }
        work = sum(
            30 * node.size
            + (node.op.nonzero * node.op.positions(node) if isinstance(node.op, WeightedSum) else 0)
            for node in nodes
        )
        self.rows = rows = _chosen(rows, int(np.clip(_WORK / work, 64 if work > 1e8 else 1000, 10_000)))
        self.fitted = len(rows) - len(rows) // 4 * (len(rows) >= 8)

        self.statistics, outputs = Statistics(self.graph, keep_samples), []
        with np.errstate(all="ignore"):
            for typical, part in progress(
                [(True, own) for own in self.parts(rows[: self.fitted])]
                + [(False, own) for own in self.parts(rows[self.fitted :])],
                "calibrating",
            ):
                outputs.append(
                    self.statistics.see(self.by_port(part), typical=typical)["y"].reshape(len(part), -1)
                )
            self.statistics.check_finite()
            self.truth = np.concatenate(outputs).astype(float)
            every = Features(*map(np.concatenate, zip(*self.features.values(), strict=True)))
            if not keep_samples and work * rows.shape[1] < _WORK and rows.shape[1] <= _MOST_PROBED:
                for part in self.parts(every.probes(rows)):
                    self.statistics.see(self.by_port(part), typical=False)
        _check_trace(traced, rows[:256], link(self.truth[:256]), min(self._at_once, 256))
        last = ir.moves.source_of(self.graph.named["y"].args[0])
        bent = isinstance(last.op, ir.Pointwise | ir.Clip) and not traced.rounds
        bent |= np.allclose(self.truth.sum(1), 1)  # such as the shares of a forest's votes
        self.goal = Goal.of(
            self.truth, link, bent, traced.task or task if task == "auto" else task, tolerance
        )

    def parts(self, rows: Floats) -> list[Floats]:
        return [rows[first : first + self._at_once] for first in range(0, len(rows), self._at_once)]

    def by_port(self, rows: Floats) -> dict[str, Array]:
        ports = self.graph.inputs
        parts = np.split(rows, np.cumsum([port.size for port in ports.values()])[:-1], 1)
        return {
            name: own.reshape(len(rows), *port.shape).astype(np.int64 if port.integers else float)
            for (name, port), own in zip(ports.items(), parts, strict=True)
        }

    def check_breadth(self) -> None:
        goal = self.goal
        if not np.ptp(self.truth, axis=0).any():
            raise InputError(
                "the model gives one output for all the calibration data; give inputs that differ"
            )
        if not goal.regresses and np.unique(goal.decisions(self.truth)).size == 1:
            raise InputError(
                "the model puts all the calibration data in one class, so it shows nothing of the others; "
                "give rows of every class"
            )

    def quantized(self, precision: Precision) -> Converted:
        graph, goal, readers = self.graph, self.goal, self.graph.readers()
        grids = {
            name: PortGrid(np.zeros(port.size), np.ones(port.size), *np.zeros((2, port.size)))
            if port.integers
            else port_grid(port, self.features[name], self.statistics.range(port), precision, readers)
            for name, port in graph.inputs.items()
        }
        ranges = goal.ranges if goal.regresses and not goal.decides else goal.ranges.min(keepdims=True)
        quantizer = Quantizer(
            self.statistics, precision, grids, ranges / 2**precision.logits, self.traced.rounds
        )
        zero, step, _, _ = map(np.concatenate, zip(*grids.values(), strict=True))
        outputs = (np.broadcast_to(own, goal.ranges.shape).copy() for own in quantizer.output[1:])
        net = Converted(
            quantizer.graph.rewritten(lambda *_: None),
            Units(self.traced.input_shape, zero, step),
            Units(self.traced.output_shape, *outputs),
            goal.link,
            slack=goal.slack if precision.guarded else None,
            cut=goal.cut if goal.decides and goal.ranges.size == 1 else None,
        )
        net.origin = Origin(self, quantizer)
        return net

    def by_hand(self, levels: int, least_squares: bool) -> Converted:
        bits = max(levels.bit_length() + 3, 7)
        return self.quantized(
            replace(precision_of(bits), room=0, guarded=False, levels=levels, least_squares=least_squares)
        )

    def smallest(self) -> Converted:
        """Each bit halves the error, so a trial says how many more it takes."""
        bits, tried = (
            BITS[0] if len(self.rows) > 500 or self._at_once > 64 else 8,
            dict[int, tuple[float, Converted]](),
        )
        if any(isinstance(node.op, Forest) and not node.args[0].integers for node in self.graph.needed()):
            bits = BITS[-2]  # a few hundred rows say little about how often rounding tips a split
        for _ in progress(BITS, "rounding", endless=True):
            net = self.quantized(precision_of(bits))
            scores = net.scores(self.rows)
            shortfall = self.goal.shortfall(scores, self.truth, self.traced.rounds)
            if len(scores) - self.fitted >= 50:
                shortfall = max(
                    shortfall,
                    self.goal.shortfall(scores[self.fitted :], self.truth[self.fitted :], self.traced.rounds),
                )
            tried[bits] = shortfall, net
            # A forest's exact ties are no near ones.
            if shortfall <= 1 or np.all(np.abs(scores - self.truth) < self.goal.slack / 50):
                return net
            if bits == BITS[-1]:
                break
            bits = min(bits + max(int(math.log2(min(shortfall, 64))), 1), BITS[-1])
        shortfall, net = min(tried.values(), key=lambda pair: pair[0])
        if shortfall * 0.6 > 1:
            raise InputError(net.quantization_report(self.rows).failure())
        return net


def _float_graph(traced: Traced) -> tuple[TensorGraph, Link]:
    """With the output called "y", before any final softmax."""

    def before_moves(node: Node) -> Node:
        return before_moves(node.args[0]) if isinstance(node.op, ir.Reshape | ir.Name) else node

    y, name, last = traced.output, "softmax", before_moves(traced.output)
    link = Link("none", traced.output_shape[-1] if traced.output_shape else 1)
    if isinstance(last.op, ir.Pointwise) and last.op.function is np.log:
        name, last = "log_softmax", before_moves(last.args[0])
    if isinstance(last.op, ir.Softmax) and len(last.args) == 1:
        y, link = last.args[0], Link(name, last.shape[-1])
    while isinstance(y.op, ir.Reshape):
        y = y.args[0]
    graph = TensorGraph.from_rows(y.graph.rows([y]))
    graph.layer = y.layer
    ir.Name("y", "readout")(graph.nodes[y.graph.needed([y]).index(y)])
    return fused(graph), link


def _with_extremes(rows: Floats) -> Floats:
    """Many features that are seldom set, as the words of a text are, may each be as large as any of them."""
    rare, flags = np.mean(rows != 0, 0) < 0.1, np.isin(rows, (0, 1)).all(0)
    if rare.sum() < 48 or np.sum(rare & ~flags) <= 0.1 * np.sum(rare & rows.any(0)):
        return rows
    return np.vstack([rows, *(np.where(rare, end(rows[:, rare]), rows[0]) for end in (np.min, np.max))])


def _chosen(rows: Floats, count: int) -> Floats:
    """In random order. The rows in which a feature is at its most or least are kept before others."""
    order = np.random.default_rng(0).permutation(len(rows))
    extreme = np.isin(order, [rows.argmin(0), rows.argmax(0)]) & (rows.shape[1] < count)
    return np.asarray(rows[order[np.sort(np.argsort(~extreme, kind="stable")[:count])]])


def _check_trace(traced: Traced, rows: Floats, ours: Floats, count: int) -> None:
    """A misread attribute shows as a difference from the source model."""
    rows, ours = rows[: max(count, 4)], ours[: max(count, 4)]
    source = np.asarray(traced.run(rows), float)
    errors = np.abs(ours - source.reshape(ours.shape)) if source.size == ours.size else np.array(np.inf)
    errors = errors / (np.ptp(ours, axis=0).max() + 1e-2 * np.abs(ours).max() + 1e-12)
    if (np.mean(errors) / 5 if traced.rounds else np.max(errors)) < 2e-3:
        return
    if not np.allclose(traced.run(rows), source, 1e-4, 1e-6, equal_nan=True):
        raise InputError("the model gives other outputs each time it runs; take out its randomness or state")
    raise InputError(
        f"doomformer reads this model wrongly: what it read differs from the model by "
        f"{np.max(errors):.2%} of the range. Unless the model's samples depend on each other, "
        "please report it; another format may work"
    )
