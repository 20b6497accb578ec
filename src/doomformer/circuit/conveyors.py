"""Weighted sums that conveyors carry, and the ways from such a sum back to a signal.

A doll on a belt holds up to 25 bits, in counts that are a small fraction of a map unit. Lines can tell those
counts apart, but a thrust is a whole number of units. So a rider can be read at any thresholds, and only
round amounts can be taken away from it.
"""

import math
from typing import Self

import numpy as np
from scipy import sparse

from doomformer.arrays import Ints
from doomformer.circuit.floors import digit_base, lifts_of
from doomformer.circuit.lanes import fits, mark_lanes
from doomformer.circuit.netlist import GRAINS, MAX_CARRY, MAX_HEIGHT, Steps, Value, running_sums
from doomformer.circuit.signal import Signal, concatenate

MAX_WEIGHT = GRAINS
MAX_SPAN = 2**28
_ROUND = 2**20
"""What is thrust, and not carried, of a sum that is too wide for one belt is a multiple of this."""
_FINE_MARKS = 256
"""The most counts that are read off one by one, in place of another matrix that magnifies them."""
_ALIKE = 1.25
"""Lanes are made equal if none grows by more than this, so that tiles which read them can be equal too."""


def can_convey(x: Signal, weights: sparse.csr_array) -> bool:
    """Past these limits a matrix stays on lines."""
    if not (weights.nnz and fits(x, MAX_HEIGHT)) or np.abs(weights.data).max() > MAX_WEIGHT:
        return False
    spans = (x.hi - x.lo).ravel()
    widest_term = (np.abs(weights.data) * spans[weights.indices]).max()
    return bool(0 < widest_term <= MAX_CARRY // 4 and (abs(weights) @ spans).max() <= MAX_SPAN)


class Sums:
    """(weights @ x + bias) // divisor, a tic after x. The divisor is a power of two.

    It is no `Signal`: `ops.staircase` reads it, `Circuit.name` keeps it, and `signal` gives it in full.
    `bounds` are proved ones of the sum before the division, if they are tighter than the weights show.
    """

    def __init__(
        self,
        x: Signal,
        weights: sparse.csr_array,
        bias: Ints,
        divisor: int = 1,
        bounds: tuple[Ints, Ints] | None = None,
    ) -> None:
        self.wiring, self.shape, self._divisor = x.wiring, bias.shape, divisor
        x, bias = x.reshape(-1), bias.ravel()
        if not (varies := x.hi > x.lo).all():
            bias = bias + weights[:, ~varies] @ x.lo[~varies]
            x, weights = x[varies], weights[:, varies]
        self._x, self._weights, self._bias = x, weights, bias
        ups, spans = weights.maximum(0), x.hi - x.lo
        least = weights @ x.lo + bias
        bounds = bounds or (least + (weights - ups) @ spans, least + ups @ spans)
        self._lo: Ints = bounds[0]
        self._hi: Ints = bounds[1]

        self._thrust = Signal.constant(self.wiring, np.zeros_like(bias))
        carry, (lifts, offset) = self._hi - self._lo, lifts_of(x)
        if carry.max() > MAX_CARRY:
            early, weights, carry = self._leave_the_excess_to_thrusts()
            more, below = lifts_of(early)
            lifts, offset = (
                Steps.join([lifts, more._replace(dst=x.size + more.dst)]),
                np.append(offset, below),
            )
        heaviest = np.maximum(abs(weights).max(1).toarray(), 1)
        self._coarsest = _power_of_two(MAX_CARRY // np.maximum(carry, heaviest)).clip(max=GRAINS)
        """The largest grain that each belt could have."""
        self._belt_bias = bias + weights @ offset
        self._belts = self.wiring.add_belts(lifts, weights.astype(np.int32))
        if (spread := self._hi.max() - self._lo.min()) <= _ALIKE * (self._hi - self._lo).mean() and (
            spread * self._coarsest.min() <= _ALIKE * MAX_CARRY
        ):
            self._lo, self._hi = np.full_like(bias, self._lo.min()), np.full_like(bias, self._hi.max())
        self._dolls = self._riders(self._thrust, self._lo, self._hi)
        self._signal: Signal | None = None

    @property
    def size(self) -> int:
        return self._bias.size

    def reshape(self, *shape: int) -> Self:
        reshaped = object.__new__(type(self))
        vars(reshaped).update(vars(self), shape=self._bias.reshape(shape).shape)
        return reshaped

    def value(self) -> Value:
        lo, hi = (end.reshape(self.shape) // self._divisor for end in (self._lo, self._hi))
        return Value(self._dolls.reshape(1, *self.shape), lo, hi, divisor=self._divisor)

    def staircase(self, thresholds: Ints, rises: Ints) -> Signal:
        """Both have the sums' shape and one more axis."""
        lo, hi = (end[:, None] // self._divisor for end in (self._lo, self._hi))
        marks, rises = thresholds.reshape(self.size, -1), rises.reshape(self.size, -1)
        gaps = np.diff(marks)
        if gaps.size and np.all((gaps == gaps[:, :1]) & (gaps > 0)) and np.all(rises == rises[:, :1]):
            first, gap = marks[:, 0] * self._divisor, gaps[:, 0] * self._divisor
            if self._period(gap, marks.shape[1]):
                return (self._count(first, gap, marks.shape[1]) * rises[:, 0]).reshape(*self.shape)
        marks = marks.clip(lo, hi + 1) * self._divisor
        return mark_lanes(self.wiring, self._dolls, self._lo, self._hi, marks, rises).reshape(*self.shape)

    def signal(self) -> Signal:
        """The same values in ordinary dolls. Over 16 bits, that takes a second matrix and another tic."""
        if self._signal is None:
            self._signal = self._in_full().assume(self._lo // self._divisor, self._hi // self._divisor)
        return self._signal.reshape(*self.shape)

    def _in_full(self) -> Signal:
        round_amount = max(GRAINS // int(self._coarsest.min()), self._divisor)
        start, gap = self._lo // round_amount, np.full(self.size, round_amount)
        high = self._count((start + 1) * gap, gap, int((self._hi // gap - start).max())) + start
        if (marks := round_amount // self._divisor) == 1:
            return high
        rest = np.zeros_like(gap), gap - 1
        if marks <= _FINE_MARKS:
            low = self._read(self._less(high * gap, *rest), *rest, gap // marks, gap // marks, marks - 1)
        else:
            less_high = sparse.hstack([self._weights, sparse.diags_array(-gap, dtype=np.int64)], "csr")
            x = concatenate([self._x, high - start])
            low = Sums(x, less_high, self._bias - start * gap, self._divisor, rest).signal()
        return high * marks + low

    def _count(self, first: Ints, gap: Ints, count: int) -> Signal:
        """How many of `count` evenly spaced thresholds each sum reaches, before the division.

        If a period of them is a round amount, one doll counts whole periods and takes them off another, which
        then needs lines for only one.
        """
        if not (period := self._period(gap, count)):
            return self._read(self._dolls, self._lo, self._hi, first, gap, count)
        periods, whole = (count + 1) // period, period * gap
        coarse = self._count(first + whole - gap, whole, periods - 1)
        least, most = (((end - first + gap) // whole).clip(0, periods - 1) for end in (self._lo, self._hi))
        lo, hi, crosses = self._lo - whole * least, self._hi - whole * most, most > least
        lo = np.where(crosses, np.minimum(lo, first - gap), lo)
        hi = np.where(crosses, np.maximum(hi, first + whole - gap - 1), hi)
        fine = self._read(self._less(coarse * whole, lo, hi), lo, hi, first, gap, period - 1)
        done = periods * period - 1
        rest = self._read(self._dolls, self._lo, self._hi, first + done * gap, gap, count - done)
        ends = (((end - first + gap) // gap).clip(0, count) for end in (self._lo, self._hi))
        return (coarse * period + fine + rest).assume(*ends)

    def _period(self, gap: Ints, count: int) -> int:
        """How many thresholds the fine doll tells apart, or 0 if a single doll does better."""
        base, places = digit_base(count)
        period = max(base, int((GRAINS // np.gcd(GRAINS, gap * self._coarsest)).max()))
        fits_a_lane = np.all(period * gap <= MAX_CARRY // self._coarsest)
        return period if places > 1 and 2 * period <= count + 1 and fits_a_lane else 0

    def _read(self, dolls: Ints, lo: Ints, hi: Ints, first: Ints, gap: Ints, count: int) -> Signal:
        if not count:
            return self._x.lift(np.zeros_like(first))
        marks = first[:, None] + gap[:, None] * np.arange(count)
        return mark_lanes(self.wiring, dolls, lo, hi, marks, np.ones_like(marks))

    def _less(self, amount: Signal, lo: Ints, hi: Ints) -> Ints:
        return self._riders(self._thrust - amount, lo, hi)

    def _riders(self, thrust: Signal, lo: Ints, hi: Ints) -> Ints:
        """A doll on each belt, which also gets a signal of round amounts. The belt's grain grows to suit."""
        steps = self.wiring.expand(*thrust.terms())
        dolls = self.wiring.add_dolls(self._belt_bias + thrust.offset, lo, hi, self._belts)
        self.wiring.feed(dolls, steps)
        np.maximum.at(
            self.wiring.belts["grain"], self._belts[steps.dst], GRAINS // np.gcd(GRAINS, steps.weight)
        )
        return dolls

    def _leave_the_excess_to_thrusts(self) -> tuple[Signal, sparse.csr_array, Ints]:
        """Other belts sum a wide row's last terms a tic earlier. The round part of that is then thrust.

        Gives those round parts, the belts' weights with a column for each, and how far each can still carry.
        """
        x, weights, span = self._x, self._weights, self._hi - self._lo
        row = np.repeat(np.arange(self.size), np.diff(weights.indptr))
        terms = np.abs(weights.data) * (x.hi - x.lo)[weights.indices]
        reach = running_sums(terms, weights.indptr[:-1][np.diff(weights.indptr) > 0])
        room = MAX_CARRY - int(terms.max())
        kept = MAX_CARRY - math.ceil(span.max() / room) * _ROUND
        excess = (span > MAX_CARRY)[row] & (reach > kept)
        parts, part = np.unique([row[excess], (reach[excess] - kept) // room], axis=1, return_inverse=True)
        entries = weights.data[excess], (part, weights.indices[excess])
        ahead = sparse.csr_array(entries, shape=(parts.shape[1], x.size))
        (read,) = np.bincount(ahead.indices, minlength=x.size).nonzero()
        early = Sums(x[read], ahead[:, read], np.zeros_like(parts[0]), _ROUND).signal()

        entries = np.full_like(parts[0], _ROUND), (parts[0], np.arange(early.size))
        amounts = sparse.csr_array(entries, shape=(self.size, early.size))
        self._thrust = early.linear(amounts, (self.size,))
        carry = np.bincount(row, terms * ~excess, self.size).astype(np.int64) + amounts.sum(1)
        return early, sparse.hstack([weights, -amounts], "csr"), carry


def _power_of_two(values: Ints) -> Ints:
    """The largest that is not above each."""
    return np.asarray(1 << np.frexp(values)[1].astype(np.int64) - 1)
