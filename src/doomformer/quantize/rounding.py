"""From an unrounded sum to counts: the choice of ranges and steps."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from doomformer import ir
from doomformer.arrays import Floats, compact
from doomformer.ir import Node
from doomformer.ir.graph import Array
from doomformer.ir.linear import WeightedSum, affine
from doomformer.quantize import activations
from doomformer.quantize.counts import Counts, Precision, power_of_two
from doomformer.quantize.forms import Form, Pending
from doomformer.quantize.needs import Groups
from doomformer.quantize.statistics import Range, Statistics
from doomformer.quantize.weights import Matrix, shared_out

PrecisionOf = Callable[[Node], Precision]
FAR = 2.0**40
"""Counts that stand for no limit."""
WIDEST_SITE = 8191
_CLIPS = np.geomspace(1, 0.25, 12)
_FINER = 4
"""Terms that are rounded one by one count in so many parts of their sum's step."""


class Grid(NamedTuple):
    """The levels zero + step · count, for the counts from `lo` to `hi`."""

    zero: Floats
    step: Floats
    lo: int
    hi: int


def widened(seen: Range, groups: Groups, room: float) -> tuple[Floats, Floats]:
    """Each group's range with room. One that never moved gets some of the others' width."""
    lo, hi = groups.least(seen.lo), groups.most(seen.hi)
    width = np.maximum(hi - lo, 1e-3 * np.median(hi - lo) + 1e-6 * np.maximum(-lo, hi) + 1e-20)
    return lo - room * width, np.maximum(hi, lo + width) + room * width


def pooled(lo: Floats, hi: Floats, node: Node, scarcity: float) -> tuple[Floats, Floats]:
    """Each range, stretched towards a wide one of its layer if it has seen few values. A 0 stays its end."""
    share = min(scarcity**2 / np.sqrt(node.size / (hi - lo).size), 1)
    missing = np.maximum(share * np.quantile(hi - lo, 0.9) - (hi - lo), 0)
    below = missing * np.clip(-lo / (hi - lo), 0, 1)
    return lo - below, hi + missing - below


def grid_for(lo: Floats, hi: Floats, seen: Range, groups: Groups, precision: Precision) -> Grid:
    """For values that stay within `lo` and `hi`."""
    top = (
        precision.top
        or (1 << max((need.bits for need in groups.needs), default=precision.activations + 1)) - 1
    )
    aligned = precision.snapped or any(need.aligned for need in groups.needs)
    signed = bool(np.any(lo < 0))
    if precision.levels:
        top = precision.levels * (1 + bool(np.any((-lo > hi / 4) & (hi > -lo / 4))))
    if precision.least_squares:
        lo, hi = (-np.maximum(-lo, hi), np.maximum(-lo, hi)) if aligned and signed else (lo, hi)
        lo, hi = _clipped(lo, hi, top, seen, groups, aligned)
    if not aligned:
        return Grid(lo, (hi - lo) / top, 0, top)
    top = max(top // 2, 1) if signed else top
    step = np.maximum(np.maximum(-lo, hi), 1e-30) / top
    step = power_of_two(np.maximum(step, np.median(step) / 2)) if precision.snapped else step
    return Grid(np.zeros(()), step, -top * signed, top)


def _clipped(
    lo: Floats, hi: Floats, top: int, seen: Range, groups: Groups, aligned: bool
) -> tuple[Floats, Floats]:
    """The range with the least squared error. An end at which values pile up, as at a ReLU's 0, stays."""
    labels = np.broadcast_to(groups.labels, seen.lo.shape).ravel()

    def mean(values: Array) -> Floats:
        return np.asarray((np.bincount(labels, values.mean(0).ravel()) / np.bincount(labels))[groups.labels])

    centre = np.where(
        mean(seen.sample <= lo) > 0.05, lo, np.where(mean(seen.sample >= hi) > 0.05, hi, mean(seen.sample))
    )
    centre *= not aligned
    ends = np.array([(centre + (lo - centre) * clip, centre + (hi - centre) * clip) for clip in _CLIPS])
    errors = [
        mean((np.rint((seen.sample - a) / (b - a) * top).clip(0, top) * (b - a) / top + a - seen.sample) ** 2)
        for a, b in ends
    ]
    best = np.take_along_axis(ends, np.argmin(errors, 0)[None, None], 0)[0]
    return best[0], best[1]


def _in_whole_steps(form: Form, step: Floats) -> bool:
    """Whether each term is a whole number of steps, as in a residual stream that the model itself rounds."""
    sizes = [form.offset, *(x.step for x in form.counts)]
    for term in form.pending:
        if not isinstance(term.node.op, ir.Table) or np.any(term.factor != 1) or step.size > 1:
            return False
        sizes.append(term.node.op.values.astype(float))
    return all(np.allclose(size / step, np.rint(size / step), 1e-5, 0) for size in sizes)


class Rounding:
    def __init__(self, statistics: Statistics, precision_of: PrecisionOf, name_sums: bool) -> None:
        self.statistics, self._precision_of, self._name_sums = statistics, precision_of, name_sums
        self._sums = 0
        self._shared: dict[Hashable, WeightedSum] = {}

    def in_units(self, form: Form, zero: Floats, step: Floats) -> Node:
        """The nearest counts, with no clipping."""
        offset = compact((form.offset - zero) / step)
        if form.terms == 1 and form.pending and self._takes(form.pending[0], offset):
            return self._pending(form.pending[0], step, offset)
        if plain := form.plain:
            return self._counts(plain, zero, step)
        terms = [self._counts(x, np.zeros(()), step) for x in form.counts]
        terms += [self._pending(term, step, np.zeros(())) for term in form.pending]
        return affine(
            *((1, term) for term in terms),
            offset=np.broadcast_to(np.rint(offset).astype(np.int64), form.shape),
        )

    def on_grid(self, form: Form, node: Node, grid: Grid) -> Counts:
        """The form is the float node's value, or the argument of a clip."""
        limits = (node.op.lo, node.op.hi) if isinstance(node.op, ir.Clip) else (-np.inf, np.inf)
        zero, step, lo, hi = grid
        if not (source := form.plain):
            fine = step if form.terms == 1 else step / _FINER
            source = Counts.of(self.in_units(form, zero, fine), zero, fine)
        counts = source.rescaled(zero, step, (lo, hi))
        if self._precision_of(node).guarded:
            ends = [compact(np.rint((end - zero) / step).clip(-FAR, FAR).astype(np.int64)) for end in limits]
            counts = replace(counts.op, limits=ends)(*counts.args)  # type: ignore[call-arg]
        return Counts.of(counts, zero, step)

    def bent(self, form: Form, node: Node, groups: Groups) -> Counts:
        """A pointwise function of the form, as staircases."""
        op, precision, seen = node.op, self._precision_of(node), self.statistics.range(node)
        op = op if isinstance(op, ir.Pointwise) else ir.Pointwise(op.evaluate)
        before = self.statistics.range(node.args[0])
        inner, outer = (widened(before, groups, room) for room in (0, precision.room))
        least, most = widened(seen, groups, 0)
        spare = 4 * precision.room * np.maximum(most - least, np.mean(most - least))
        lo, hi = (
            activations.tame_until(op.evaluate, *ends, least - spare, most + spare)
            for ends in zip(inner, outer, strict=True)
        )
        x, y = activations.sampled(op.evaluate, lo, hi)
        y = np.where(np.isfinite(y), y, least).clip(least - spare, most + spare)
        least, most = groups.least(np.minimum(y.min(0), least)), groups.most(np.maximum(y.max(0), most))
        if op.step is None:
            zero, step, bottom, top = grid_for(least, most, seen, groups, precision)
            if precision.snapped:  # a function that is seldom negative need not give half its levels to that
                step = power_of_two(np.maximum(most - least, np.median(most - least) / 2) / (top - bottom))
                bottom, top = bottom - top, top - bottom
                lo, hi = lo.min(keepdims=True), hi.max(keepdims=True)
        else:
            zero, step = np.zeros(()), np.abs(op.step)
            bottom, top = (int(np.rint(end)) for end in ((y / step).min(), (y / step).max()))
        source = form.plain
        if not source and op.step is not None and _in_whole_steps(form, step):
            source = Counts.of(
                self.in_units(form, zero, step), zero, step
            )  # finer counts only lengthen lanes
        if not source:
            slope = np.abs(np.diff(y, axis=0) / np.maximum(np.diff(x, axis=0), 1e-30)).max(0).clip(1e-30)
            fine = (
                step / _FINER / (slope.max() if precision.snapped else slope) / (1 if op.step is None else 16)
            )
            fine = groups.least(fine if precision.snapped else fine.clip((hi - lo) / 2**16, (hi - lo) / 64))
            fine = power_of_two(fine) if precision.snapped else fine
            centre = np.zeros(()) if precision.snapped else groups.least(lo)
            source = Counts.of(self.in_units(form, centre, fine), centre, fine)
        units = np.where(source.step, source.step, 1)
        first, last = np.sort(np.broadcast_arrays(*((end - source.zero) / units for end in (lo, hi))), 0)
        first, last = (
            compact(own.clip(*source.node.bounds.hull).astype(np.int64))
            for own in (np.floor(first), np.ceil(last))
        )
        if op.step is not None:  # its levels are the model's own, so it needs no room
            first, last = (
                compact(own)
                for own in np.broadcast_arrays(
                    *(np.full([1] * len(node.shape), end) for end in source.node.bounds.hull)
                )
            )
            ends = np.rint(op.evaluate(source.zero + source.step * np.array([first, last])) / step)
            bottom, top = (int(end) for end in (ends.min(initial=bottom), ends.max(initial=top)))

        def unclipped(counts: Array) -> Floats:
            return np.asarray(
                np.nan_to_num(
                    np.rint((op.evaluate(source.zero + source.step * counts) - zero) / step),
                    nan=0,
                    posinf=FAR,
                    neginf=-FAR,
                )
            )

        stairs = activations.staircase(
            lambda counts: unclipped(counts).clip(bottom, top), first, last, top - bottom, node.layer
        )
        if precision.guarded and op.step is None:
            width = np.maximum(last - first, 1)
            ends = unclipped(np.array(np.broadcast_arrays(first - width, first, last, last + width))).clip(
                -(2**24), 2**24
            )
            stairs = replace(stairs, room=[first, last, *np.diff(ends, axis=0)[::2].astype(np.int64)])
        return Counts.of(stairs(source.node), zero, step)

    def named(self, op: ir.Name, x: Counts) -> Node:
        """A site that is held is in counts, and stops at its bounds. The others are in floats."""
        if not op.held:
            return replace(op, unit=[x.zero, x.step])(x.node)
        lo, hi = x.node.bounds.hull
        return replace(op, limits=(min(lo, 0), max(hi, 0)) if hi - lo <= WIDEST_SITE else None)(x.node)

    def named_sum(self, node: Node) -> Node:
        self._sums += 1
        return ir.Name(f"z{self._sums}", "branch")(node) if self._name_sums and node.span else node

    def _counts(self, x: Counts, zero: Floats, step: Floats) -> Node:
        ratio, offset = x.step / step, (x.zero - zero) / step
        whole = np.rint(ratio)
        if np.all(np.abs(ratio - whole) * (x.node.bounds.hi - x.node.bounds.lo) <= 0.25):
            return affine((whole.astype(np.int64), x.node), offset=np.rint(offset).astype(np.int64))
        return x.rescaled(zero, step)

    def _takes(self, term: Pending, offset: Floats) -> bool:
        """Whether this can be part of its bias."""
        return np.broadcast_shapes(offset.shape, term.channels) == term.channels

    def _pending(self, term: Pending, step: Floats, offset: Floats) -> Node:
        op, graph = (
            term.node.op,
            (term.source.node_read if isinstance(term.source, Matrix) else term.source).graph,
        )
        ratio, layer = compact(term.factor / step), graph.layer
        graph.layer = term.node.layer
        if isinstance(term.source, Matrix):
            seen = self.statistics.range(term.node)
            positions = tuple(axis for axis in range(-seen.lo.ndim, 0) if term.channels[axis] == 1)
            spread = (seen.hi.max(positions, keepdims=True) - seen.lo.min(positions, keepdims=True)) * np.abs(
                ratio
            )
            precision = self._precision_of(term.node)
            noise = np.maximum(spread / 2**precision.weights, 1e-3)
            key = self.statistics.keys[term.node], ratio.tobytes(), offset.tobytes(), term.source.units
            if key not in self._shared:
                moments = self.statistics.moments(term.node)
                self._shared[key] = term.source.rounded(ratio, offset, noise, moments, precision.wide)
            whole_op, x = self._shared[key], term.source.node_read
            node = self.named_sum(shared_out(whole_op, x) if precision.wide else whole_op(x))
        else:
            assert isinstance(op, ir.Table)
            rows = [
                own.reshape(own.shape[max(own.ndim - op.values.ndim + 1, 0) :]).astype(op.values.dtype)
                for own in (ratio, offset)
            ]
            whole = np.rint(op.values * rows[0] + rows[1])
            node = ir.Table(whole.astype(np.min_scalar_type(-int(np.abs(whole).max()) - 1)), op.first)(
                term.source
            )
        node = node.reshape(*[1] * (term.factor.ndim - len(node.shape)), *node.shape)
        for site in term.sites:
            unit = site.factor / np.where(ratio, ratio, np.inf)
            node = self.named(site.op, Counts.of(node, site.offset - unit * offset, unit))
        graph.layer = layer
        return node
