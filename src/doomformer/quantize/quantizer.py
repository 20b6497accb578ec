"""Walks a float graph, and builds the integer one."""

import math
from collections.abc import Mapping
from functools import singledispatchmethod

import numpy as np

from doomformer import ir
from doomformer.arrays import Floats
from doomformer.ir import Node, Operator, TensorGraph, composites
from doomformer.ir.composites import Logarithms
from doomformer.ir.floats import softmax_in
from doomformer.ir.linear import WeightedSum
from doomformer.ir.moves import moved
from doomformer.quantize import norms
from doomformer.quantize.counts import Counts, Precision, power_of_two
from doomformer.quantize.forms import Form, Pending
from doomformer.quantize.needs import Groups, Need, consumers, groups_of, is_a_move, need_of
from doomformer.quantize.rounding import Grid, PrecisionOf, Rounding, grid_for, pooled, widened
from doomformer.quantize.statistics import Statistics
from doomformer.quantize.weights import Matrix

_ONE = np.ones(())


class Quantizer:
    """`ports` has the grid of each float input. The last named value is the output, with steps of `out_step`.

    With `exact`, weights that are already whole multiples of a step are kept as they are.
    """

    def __init__(
        self,
        statistics: Statistics,
        precision: Precision | PrecisionOf,
        ports: Mapping[str, tuple[Floats, ...]],
        out_step: Floats,
        exact: bool = False,
        name_sums: bool = True,
    ) -> None:
        self.graph = TensorGraph()
        self.statistics, self._ports, self._exact = statistics, ports, exact
        self.precision_of: PrecisionOf = precision if callable(precision) else lambda _: precision
        self.forms: dict[Node, Form] = {}
        """What each float node has become."""
        self._readers = statistics.graph.readers()
        self._rounding = Rounding(statistics, self.precision_of, name_sums)
        self._heaviest: dict[Node, int] = {}
        self._last, self.out_step = list(statistics.graph.named.values())[-1], out_step
        for node in self._readers:
            self.graph.layer, self.precision = node.layer, self.precision_of(node)
            if node.integers:
                args = [self.counts(arg).node for arg in node.args]
                self.forms[node] = Form.of(Counts.of(self.graph.add(node.op, *args)))
                continue
            form = self._rule(node.op, node)
            self.forms[node] = form = Form.of(form) if isinstance(form, Counts) else form
            if not (
                self._can_wait(node, form) or (is_a_move(node) and form.plain and self._settled(node.args[0]))
            ):
                self.forms[node] = Form.of(self._settle(node))
        self.output = self.counts(self._last)

    def counts(self, node: Node, need: Need | None = None) -> Counts:
        """The node's value as counts. They are rounded again if they do not meet the need."""
        plain = self.forms[node].plain
        if plain and need and need.aligned:
            plain = plain.aligned()
        if plain and (need is None or self._meets(plain, need)):
            return plain
        return self._rounded(node, self._groups(node, self.forms[node], need))

    def _read_by(self, reader: Node) -> list[Counts]:
        return [self.counts(arg, need_of(reader, arg, self.precision, self._readers)) for arg in reader.args]

    def _can_wait(self, node: Node, form: Form) -> bool:
        """Whether its one reader can take it unrounded."""
        if len(readers := self._readers[node]) != 1 or readers[0].args.count(node) > 1:
            return False
        if self.precision.top and not self._exact and isinstance(node.op, ir.Multiply | ir.Dot | ir.Sum):
            return False  # its bounds are far wider than its values
        if isinstance(readers[0].op, ir.Name):
            return readers[0] is self._last or (form.terms == 1 and bool(form.pending))
        if isinstance(readers[0].op, ir.Reshape):  # a matrix can only get axes in front, such as a batch's
            return bool(form.plain or (form.pending and readers[0].shape[-len(node.shape) :] == node.shape))
        return isinstance(readers[0].op, ir.Affine | ir.Clip | ir.Pointwise | ir.Softmax)

    def _settled(self, node: Node) -> bool:
        return not self._can_wait(node, self.forms[node]) or bool(node.integers)

    def _settle(self, node: Node) -> Counts:
        form, reached = (
            self.forms[node],
            [reader for reader, _, _ in consumers(node, node.places, self._readers)],
        )
        if any(isinstance(reader.op, ir.Norm) for reader in reached):
            # A residual stream is wide and never clipped. Its steps are powers of two.
            step = norms.input_step(self.statistics.range(node), self.precision)
            finest = min(
                [
                    step,
                    *(
                        x.step.min()
                        for x in form.counts
                        if x.step.size == 1 and x.step > 0 and x.step == power_of_two(x.step)
                    ),
                ]
            )
            return form.plain or Counts.of(
                self._rounding.in_units(form, np.zeros(()), _ONE * finest), 0, finest
            )
        groups, plain = self._groups(node, form), form.plain
        if not reached:
            return plain or self._for_the_output(node, groups)
        if plain and self._is_narrow_enough(node, plain, groups):
            return plain
        return self._rounded(node, groups)

    def _is_narrow_enough(self, node: Node, x: Counts, groups: Groups) -> bool:
        top = self.precision.top
        if (self._exact and isinstance(node.op, ir.Pointwise)) or (
            top and isinstance(node.op, ir.Max | ir.Input)
        ):
            return True
        return x.node.span <= 2 * top if top else all(x.node.span < 2 << need.bits for need in groups.needs)

    def _for_the_output(self, node: Node, groups: Groups) -> Counts:
        """A value that is only moved from here on needs no levels, and so no room."""
        lo, hi = widened(self.statistics.range(node), groups, 0)
        zero, step = lo, (hi - lo) / 2 ** (self.precision.weights + 2)
        if self.out_step.size == 1:
            zero, step = np.zeros(()), step.max()
        return Counts.of(self._rounding.in_units(self.forms[node], zero, step), zero, step)

    def _meets(self, x: Counts, need: Need) -> bool:
        step, varies = np.broadcast_arrays(x.step, x.node.bounds.hi > x.node.bounds.lo)
        least, most = (np.where(varies, step * sign, np.inf).min(need.tied) for sign in (1, -1))
        even = np.all(np.isinf(least) | np.isclose(least, -most, 1e-9, 0))
        return bool(
            even
            and not (need.aligned and (x.zero.any() or np.any(x.step < 0)))
            and (self._exact or self.precision.top or x.node.span < 4 << need.bits)
        )

    def _groups(self, node: Node, form: Form, need: Need | None = None) -> Groups:
        finest = tuple(map(int, np.minimum(form.finest, node.shape)))
        return groups_of(node, finest, self.precision, self._readers, need)

    def _rounded(self, node: Node, groups: Groups) -> Counts:
        seen, precision = self.statistics.range(node), self.precision_of(node)
        lo, hi = pooled(*widened(seen, groups, precision.room), node, precision.scarcity)
        grid = grid_for(lo, hi, seen, groups, precision)
        return self._rounding.on_grid(self._with_a_term(self.forms[node]), node, grid)

    def _with_a_term(self, form: Form) -> Form:
        if form.terms:
            return form
        return Form.of(Counts.of(self.graph.add(ir.Constant(np.zeros(form.shape, np.int64))), form.offset))

    @singledispatchmethod
    def _rule(self, op: Operator, node: Node) -> Form | Counts:
        raise NotImplementedError(f"a float graph has no {type(op).__name__}")

    @_rule.register
    def _(self, op: ir.Input, node: Node) -> Counts:
        zero, step, lo, hi = (
            np.broadcast_to(own, node.size).reshape(node.shape) for own in self._ports[op.name]
        )
        port = ir.Input(op.name, op.dimensions, lo.astype(np.int64), hi.astype(np.int64), op.role)
        return Counts.of(self.graph.add(port), zero, step)

    @_rule.register
    def _(self, op: ir.Constant, node: Node) -> Form:
        return self._with_a_term(Form(node.shape, op.values.astype(float)))

    @_rule.register
    def _(self, op: ir.Name, node: Node) -> Form | Counts:
        form = self.forms[node.args[0]]
        if node is self._last:
            x = form.plain
            if (
                not x
                or (self.out_step.size == 1 and (np.ptp(x.step) or np.ptp(x.zero)))
                or np.any(x.step <= 0)
            ):
                step = self.out_step.reshape(node.shape) if self.out_step.size > 1 else self.out_step
                step = self._groups(node, form, Need((), 0)).least(step * np.ones(node.shape))
                seen = self.statistics.range(node)
                zero = (
                    np.mean(seen.lo + seen.hi) / 2
                    if self.out_step.size == 1
                    else self._groups(node, form, Need((), 0)).least(seen.lo)
                )
                x = Counts.of(self._rounding.in_units(form, np.asarray(zero), step), zero, step)
            flat = (moved(own, node.shape, [node.size]) for own in x[1:])
            return Counts.of(self._rounding.named(op, x._replace(node=x.node.reshape(-1))), *flat)
        if form.pending:
            return form.named(op)
        x = self.counts(node.args[0])
        return x._replace(node=self._rounding.named(op, x))

    @_rule.register
    def _(self, op: ir.Reshape, node: Node) -> Form | Counts:
        if (form := self.forms[node.args[0]]).pending:
            return form.with_axes_in_front(node.shape)
        x = self.counts(node.args[0])
        return Counts.of(op(x.node), *(moved(own, x.node.shape, node.shape) for own in x[1:]))

    @_rule.register
    def _(self, op: ir.Take, node: Node) -> Counts:
        parts = list(map(self.counts, node.args))
        if op.places.min() < 0:  # the padding is the count 0
            parts = [x.nearly_aligned() for x in parts]
        nodes, zeros, steps = zip(*parts, strict=True)
        return Counts.of(
            op(*nodes), op.gather(node.args, zeros), op.gather(node.args, steps, float(steps[0].max()))
        )

    @_rule.register
    def _(self, op: ir.Cache, node: Node) -> Counts:
        x, position = map(self.counts, node.args)
        return Counts.of(op(x.node, position.node), x.zero, x.step)

    @_rule.register
    def _(self, op: ir.Table, node: Node) -> Form:
        return Form(
            node.shape,
            np.zeros(()),
            pending=[Pending(node, self.counts(node.args[0]).node, np.ones([1] * len(node.shape)))],
        )

    @_rule.register
    def _(self, op: WeightedSum, node: Node) -> Form | Counts:
        matrix = Matrix(node, *self._read_by(node))
        if self._exact and (sums := matrix.exact()):
            return sums._replace(node=self._rounding.named_sum(sums.node))
        return Form(
            node.shape, matrix.offset, pending=[Pending(node, matrix, np.ones([1] * len(node.shape)))]
        )

    @_rule.register
    def _(self, op: ir.Affine, node: Node) -> Form:
        total = Form(node.shape, op.offset.astype(float))
        for factor, arg in zip(op.factors, node.args, strict=True):
            form = self.forms[arg]
            total += (form if form.can_scale(factor, node.shape) else Form.of(self.counts(arg))) * factor
        return total

    @_rule.register
    def _(self, op: ir.Clip, node: Node) -> Counts:
        form, precision = self.forms[node.args[0]], self.precision
        groups, seen = self._groups(node, form), self.statistics.range(node)
        inner, outer = (
            widened(self.statistics.range(node.args[0]), groups, room) for room in (0, precision.room)
        )
        # What lies beyond a limit counts less towards the room.
        kept = np.maximum(np.ptp(np.clip(inner, op.lo, op.hi), axis=0) / np.ptp(inner, axis=0), 0.5)
        lo, hi = (own + (wide - own) * kept for own, wide in zip(inner, outer, strict=True))
        # A unit that calibration never saw leave its limit still gets a range. Steps that are much finer
        # than its sum's range would take the belt's bits from the other units' weights.
        least = np.minimum((hi - lo) * np.clip((precision.top or 0) / 2**14, 1 / 16, 1 / 2), op.hi - op.lo)
        lo = np.maximum(np.minimum(lo, op.hi - least), op.lo) if np.isinf(op.lo) or op.lo else 0 * lo
        hi = np.minimum(np.maximum(hi, lo + least), op.hi)
        lo, hi = np.clip(pooled(lo, hi, node, precision.scarcity), op.lo, op.hi)
        grid = grid_for(lo, hi, seen, groups, precision)
        if np.any(grid.zero + grid.step * grid.lo < op.lo - grid.step / 4) or np.any(
            grid.zero + grid.step * grid.hi > op.hi + grid.step / 4
        ):
            return self._rounding.bent(form, node, groups)
        return self._rounding.on_grid(form, node, grid)

    @_rule.register
    def _(self, op: ir.Pointwise, node: Node) -> Counts:
        form = self.forms[node.args[0]]
        return self._rounding.bent(form, node, self._groups(node, form))

    @_rule.register
    def _(self, op: ir.Sum, node: Node) -> Counts:
        (x,), shape = self._read_by(node), node.args[0].shape
        return Counts.of(op(x.node), np.broadcast_to(x.zero, shape).sum(-1), _along_last(x))

    @_rule.register
    def _(self, op: ir.Max, node: Node) -> Counts:
        (x,) = self._read_by(node)
        return Counts.of(op(x.node), 0, _along_last(x))

    @_rule.register
    def _(self, op: ir.Multiply, node: Node) -> Counts:
        a, b = self._read_by(node)
        return Counts.of(op(a.node, b.node), 0, a.step * b.step)

    @_rule.register
    def _(self, op: ir.Dot, node: Node) -> Counts:
        a, b = self._read_by(node)
        weights, result = softmax_in(node.args[0]), op(a.node, b.node)
        if weights and a.node.span == self.forms[weights].counts[0].node.span:
            names = [reader.op.name for reader in self._readers[weights] if isinstance(reader.op, ir.Name)]
            result = composites.weighted_mean(a.node, b.node, self._heaviest[weights], "".join(names[:1]))
        return Counts.of(result, 0, _along_last(a) * _along_last(b))

    @_rule.register
    def _(self, op: ir.Norm, node: Node) -> Counts:
        x, seen = self.counts(node.args[0]), self.statistics.range(node.args[0])
        alike = norms.alike(node, self.statistics, self.precision)
        if not (self._exact and x.step.size == 1 and x.node.span <= norms.LOUDEST and not x.zero.any()):
            top = norms.input_top(alike, self.statistics, self.precision)
            step = norms.input_step(seen, self.precision)
            x = self._rounding.on_grid(Form.of(x), node, Grid(np.zeros(()), _ONE * step, -top, top))
        return norms.normalised(op, x, node, alike, self.statistics, self.precision)

    @_rule.register
    def _(self, op: ir.Softmax, node: Node) -> Counts:
        form, precision, count = self.forms[node.args[0]], self.precision, node.shape[-1]
        octave, one = 1 << max(precision.scores - 4, 0), (1 << precision.pattern) - (not precision.snapped)
        logs = Logarithms(
            max(norms.octave_for(precision.pattern), octave),
            max(count << precision.pattern + 1, Logarithms().largest),
        )
        step, x = _ONE * math.log(2) / octave, form.plain
        if x and x.step.shape[-1] == x.zero.shape[-1] == 1 and x.step.min() > 0:
            coarser = x.step * max(float(power_of_two(step / x.step.max())) / 2, 1)
            scores = Counts.of(x.rescaled(x.zero, coarser), 0, coarser)
        else:
            scores = Counts.of(self._rounding.in_units(form, np.zeros(()), step), 0, step)
        nothing, bids = composites.weightless(count, octave, one, logs), scores.node
        for mask in node.args[1:]:
            depth = int(np.ptp(bids.bounds.hull)) + math.ceil(-nothing * step / scores.step.min())
            bids = bids - self.counts(mask).node * depth
        behind = scores._replace(node=bids - ir.Max()(bids).reshape(*node.shape[:-1], 1))
        self._heaviest[node] = composites.heaviest_softmax(count, one, logs)
        return Counts.of(
            composites.shares(behind.rescaled(np.zeros(()), step, (nothing, 0)), octave, one, logs),
            0,
            1 / one,
        )


def _along_last(x: Counts) -> Floats:
    """The step that the elements along the last axis share, but for those that never change."""
    step, varies = np.broadcast_arrays(x.step, x.node.bounds.hi > x.node.bounds.lo)
    own = np.where(varies, step, -np.inf).max(-1)
    return np.asarray(np.where(np.isfinite(own), own, step.max(-1)))
