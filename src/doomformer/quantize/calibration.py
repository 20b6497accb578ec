"""A traced model on its calibration rows, and the search for the fewest levels that keep the promise."""

import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from operator import itemgetter

import numpy as np

from doomformer.arrays import Floats
from doomformer.errors import InputError
from doomformer.frontends.traced import Traced
from doomformer.ir import Node, Operator
from doomformer.ir.linear import WeightedSum
from doomformer.nets.converted import Converted, Units
from doomformer.nets.heads import Heads
from doomformer.nets.samples import by_port
from doomformer.progress import progress
from doomformer.quantize.allocation import Allocation, precision_of
from doomformer.quantize.counts import Precision
from doomformer.quantize.goals import MARGIN, Goal, Goals
from doomformer.quantize.inputs import Features, PortGrid, port_grid
from doomformer.quantize.quantizer import Quantizer
from doomformer.quantize.report import Origin
from doomformer.quantize.rewrites import prepared
from doomformer.quantize.rounding import PrecisionOf
from doomformer.quantize.statistics import Statistics

_TRIALS = 8
_FEW_ROWS = 64
"""So many say little about one unit's own range."""
_NEAR = 1.25
"""A shortfall that only narrows the margin, and is not worth a far larger net."""
_STALLS = 2
"""A search ends when so many trials in a row have come no nearer."""
_WORK = 3e10
"""Multiplications in one trial, which bounds how many rows it takes."""
_SLOW = 1e8
"""With more multiplications a row than this, a trial takes seconds."""
_VALUES_AT_ONCE = 1 << 22
_MOST_PROBED = 4096


class Calibration:
    """`rows` are flat samples. A quarter of them is held back from the rounding of weights."""

    def __init__(
        self, traced: Traced, rows: Floats, task: str, tolerance: float, keep_samples: bool = False
    ) -> None:
        self.traced = traced
        self.graph, self._endings = prepared(traced, for_belts=not keep_samples)
        nodes = self.graph.needed()
        self._at_once = max(_VALUES_AT_ONCE // sum(node.size for node in nodes), 1)
        self.features = {
            name: Features.of(_with_extremes(own.reshape(len(rows), -1)))
            for name, own in by_port(self.graph, rows).items()
        }
        work = sum(
            30 * node.size
            + (node.op.nonzero * node.op.positions(node) if isinstance(node.op, WeightedSum) else 0)
            for node in nodes
        )
        self._work = work
        self.rows = rows = _chosen(rows, int(np.clip(_WORK / work, 64 if work > _SLOW else 1000, 10_000)))
        self.fitted = len(rows) - len(rows) // 4 * (len(rows) >= 8)

        self.statistics, outputs = Statistics(self.graph, keep_samples), []
        with np.errstate(all="ignore"):
            for typical, part in progress(
                [(True, own) for own in self.parts(rows[: self.fitted])]
                + [(False, own) for own in self.parts(rows[self.fitted :])],
                "calibrating",
            ):
                outputs.append(
                    self.statistics.see(by_port(self.graph, part), typical=typical)["y"].reshape(
                        len(part), -1
                    )
                )
            self.statistics.check_finite()
            self.truth = np.concatenate(outputs).astype(float)
            every = Features(*map(np.concatenate, zip(*self.features.values(), strict=True)))
            if not keep_samples and work * rows.shape[1] < _WORK and rows.shape[1] <= _MOST_PROBED:
                for part in self.parts(every.probes(rows)):
                    self.statistics.see(by_port(self.graph, part), typical=False)
        heads = np.split(self.truth, np.cumsum([ending.size for ending in self._endings])[:-1], 1)
        pairs, some = list(zip(self._endings, heads, strict=True)), int(np.clip(self._at_once, 4, 256))
        traced.check(rows[:some], np.hstack([ending.link(y[:some]) for ending, y in pairs]))
        task = traced.task or task if task == "auto" else task
        self.goal = Goals.joined(
            [Goal.of(y, ending.link, ending.bent, task, tolerance) for ending, y in pairs]
        )

    def parts(self, rows: Floats) -> list[Floats]:
        return [rows[first : first + self._at_once] for first in range(0, len(rows), self._at_once)]

    def outputs(self, rows: Floats) -> Floats:
        """The float graph's, flat and before any softmax."""
        parts = [self.graph.evaluate(by_port(self.graph, part))["y"] for part in self.parts(rows)]
        return np.concatenate(parts).reshape(len(rows), -1)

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

    def quantized(self, precision_of: PrecisionOf, out_step: Floats) -> Converted:
        graph, goal, traced, readers = self.graph, self.goal, self.traced, self.graph.readers()
        grids = {
            name: PortGrid(np.zeros(port.size), np.ones(port.size), *np.zeros((2, port.size)))
            if port.integers
            else port_grid(
                port, self.features[name], self.statistics.range(port), precision_of(port), readers
            )
            for name, port in graph.inputs.items()
        }
        quantizer = Quantizer(self.statistics, precision_of, grids, out_step, traced.rounds)
        zero, step, _, _ = map(np.concatenate, zip(*grids.values(), strict=True))
        outputs = (np.broadcast_to(own, goal.ranges.shape).copy() for own in quantizer.output[1:])
        links = [ending.link for ending in self._endings]
        net = Converted(
            quantizer.graph.rewritten(lambda *_: None),
            Units(traced.input_shape, zero, step),
            Units(traced.output_shape, *outputs),
            goal.link,
            slack=goal.slack if quantizer.precision.guarded else None,
            cut=goal.cut if goal.decides and goal.ranges.size == 1 else None,
            heads=Heads(traced.outputs, links) if traced.outputs and links[1:] else None,
        )
        net.origin = Origin(self, quantizer)
        return net

    def by_hand(self, levels: int, least_squares: bool) -> Converted:
        bits = max(levels.bit_length() + 3, 7)
        settings = {"levels": levels, "least_squares": least_squares}
        precision = replace(precision_of(bits), weights=bits + 1, top=None, room=0, guarded=False, **settings)  # type: ignore[arg-type]
        return self.quantized(lambda _: precision, self.goal.scales / 2 ** (bits + 2))

    def with_operators(self, operators: Mapping[Node, Operator], like: Quantizer, rows: Floats) -> Converted:
        """Other weights on the same levels. Where clipping is guarded against, `rows` widen the ranges."""
        tuned, nodes = copy.copy(self), self.graph.needed()
        tuned.graph = self.graph.rewritten(
            lambda node, args, graph: graph.add(operators.get(node, node.op), *args)
        )
        old = dict(zip(tuned.graph.needed(), nodes, strict=True))
        tuned.statistics = self.statistics.carried_over(tuned.graph)
        for part in self.parts(rows) if like.precision.guarded else ():
            tuned.statistics.see(by_port(tuned.graph, part), typical=False)
        return tuned.quantized(lambda node: like.precision_of(old[node]), like.out_step)

    def roughly(self) -> Converted:
        """The first trial, for an estimate of the net's size."""
        return self._trial(self._first_bits)

    @property
    def _first_bits(self) -> float:
        return math.log2(4 / self.goal.tolerance)

    @cached_property
    def _allocation(self) -> Allocation:
        rows = self.rows[: int(np.clip(self._at_once // 2, 1, 256))]
        return Allocation(self.statistics, by_port(self.graph, rows), self.goal.ranges, self.traced.rounds)

    def _trial(self, bits: float, wide: bool = False) -> Converted:
        scarcity = _FEW_ROWS / max(len(self.rows), _FEW_ROWS // 2)

        def precision(node: Node) -> Precision:
            return replace(self._allocation.precision(bits, wide, node), scarcity=scarcity)

        return self.quantized(precision, self.goal.scales / 2 ** (bits + 3))

    def smallest(self) -> Converted:
        """If one conveyor a weight is not precise enough, the heavy weights get several."""
        shortfall, net = self._search(wide=False)
        if shortfall > 1 and self._work < _SLOW and self._shortfall(net, aims=False) > _NEAR:
            shortfall, net = min((shortfall, net), self._search(wide=True), key=itemgetter(0))
        if shortfall > 1 and (shortfall := self._shortfall(net, aims=False)) * MARGIN > 1:
            raise InputError(
                net.quantization_report(self.rows).failure(min(shortfall * self.goal.tolerance, 0.9))
            )
        return net

    def _search(self, wide: bool) -> tuple[float, Converted]:
        """The net with the fewest bits that keeps the promise, or else the nearest, and its shortfall.

        Each bit halves the error, so a trial says how many it takes.
        """
        bits, too_few, enough, stalls = self._first_bits, 0.0, math.inf, 0
        best: tuple[float, Converted] | None = None
        for _ in progress(range(_TRIALS), "rounding", endless=True):
            shortfall = self._shortfall(net := self._trial(bits, wide))
            stalls = stalls + 1 if best and shortfall > max(0.9 * best[0], 1) else 0
            if not best or shortfall <= max(best[0], 1):
                best = shortfall, net
            too_few, enough = (bits, enough) if shortfall > 1 else (too_few, bits)
            is_near = self.traced.rounds or shortfall > (0.4 if self._work > _SLOW else 0.8)
            if (shortfall <= 1 and is_near) or enough - too_few < 0.3 or stalls == _STALLS:
                break
            bits += float(np.clip(math.log2(shortfall / 0.9 + 1e-9), -2, 2)) + stalls / 2
            if not too_few < bits < enough:
                bits = (too_few + enough) / 2
        assert best
        return best

    def _shortfall(self, net: Converted, aims: bool = True) -> float:
        """On all rows, and on those that were held back. A net that is exact has no near ties to fear."""
        scores, goal, rounds = net.scores(self.rows), self.goal, self.traced.rounds
        if np.all(np.abs(scores - self.truth) < goal.slack / 50):
            return 1.0
        starts = [0, self.fitted] if len(scores) - self.fitted >= 50 else [0]
        return max(goal.shortfall(scores[start:], self.truth[start:], rounds, aims) for start in starts)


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
