"""The largest of several values, and which of them it is."""

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit import wide
from doomformer.circuit.functions import at_least, clip, relu
from doomformer.circuit.lanes import fits, hold
from doomformer.circuit.netlist import BASE, LANE, PORTABLE_LANE
from doomformer.circuit.signal import Signal, concatenate

FEW = 9
"""So many values are compared pair by pair."""
_BLOCK = 8


def maximum(a: Signal, b: Signal) -> Signal:
    """One doll."""
    return (a + relu(b - a)).assume(np.maximum(a.lo, b.lo), np.maximum(a.hi, b.hi))


def largest(x: Signal) -> Signal:
    """The maximum over the last axis, for a signal of any width."""
    if x.shape[-1] > FEW or np.any(x.hi.max(-1) - x.lo.min(-1) > LANE // 2):
        return _contest(x)[0]
    while (half := x.shape[-1] // 2) > 0:
        winners = maximum(x[..., :half], x[..., half : 2 * half])
        x = concatenate([hold(winners) if half > 2 else winners, x[..., 2 * half :]], -1)
    return x[..., 0]


def argmax(x: Signal) -> Signal:
    """The one-hot of the first maximum over the last axis, for a signal of any width."""
    beaten = x.hi[..., 1:] <= np.maximum.accumulate(x.lo, -1)[..., :-1]
    runs = np.append(True, ~beaten.all(tuple(range(beaten.ndim - 1))))
    if not runs.all():  # what an earlier element always matches takes no part
        return argmax(x[..., runs])[..., np.cumsum(runs) - 1] * runs
    if x.shape[-1] == 1:
        return x.lift(np.ones(x.shape, np.int64))
    seen = _any_so_far(at_least(_contest(x)[1], 0))
    return (seen - _shifted(seen)).assume(0, 1)


def _contest(x: Signal) -> tuple[Signal, Signal]:
    """The maximum, and for each element a number that is 0 if it has that value, and else negative.

    It finds the maximum's digits, highest first. The elements cross the same lines into a doll for each
    level.
    """
    floor: Ints = np.asarray(x.lo.max(-1, keepdims=True))
    ceiling: Ints = np.asarray(x.hi.max(-1, keepdims=True))
    if not fits(x, PORTABLE_LANE // 2):
        high, low = wide.divide(x, BASE)
        best, behind = _contest(high)
        last, behind = _contest(clip(low + (at_least(behind, 0) - 1) * BASE, -1, BASE - 1))
        return (best * BASE + last).assume(floor[..., 0], ceiling[..., 0]), behind

    span = int((ceiling - floor).max())
    best, worths = x.lift(floor), _worths(span)
    for worth in worths:
        x, lead = (hold(x),) * 2 if worth == worths[0] else (x, hold(x - best))
        start = floor if worth == worths[0] else 0 * floor
        levels = start[..., None] + worth * np.arange(1, span // worth + 1)[:, None]
        x.wiring.check_room(x.size * levels.shape[-2], "thresholds")
        digit = at_least(at_least(lead[..., None, :], levels).sum(-1), 1).sum(-1, keepdims=True)
        best, span = best + digit * worth, worth - 1
    behind = x - best if len(worths) == 1 else clip(lead, -1, worths[-2] - 1) - digit
    return best[..., 0].assume(floor[..., 0], ceiling[..., 0]), behind


def _worths(span: int) -> list[int]:
    """Of the fewest digits of up to 64 levels that reach so far."""
    places = max(-(-span.bit_length() // 6), 1)
    return [1 << -(-span.bit_length() // places) * place for place in reversed(range(places))]


def _any_so_far(flags: Signal) -> Signal:
    """Along the last axis. A doll looks at its own block of flags, and at one doll for all earlier blocks."""
    *rest, count = flags.shape
    if count <= _BLOCK:
        return at_least(flags @ np.triu(np.ones((count, count), np.int64)), 1)
    padding = flags.lift(np.zeros((*rest, -count % _BLOCK), np.int64))
    blocks = concatenate([flags, padding], -1).reshape(*rest, -1, _BLOCK)
    earlier = _shifted(_any_so_far(at_least(blocks.sum(-1), 1)))
    sums = blocks @ np.triu(np.ones((_BLOCK, _BLOCK), np.int64)) + earlier[..., None]
    return at_least(sums.reshape(*rest, -1)[..., :count], 1)


def _shifted(x: Signal) -> Signal:
    return concatenate([x[..., :1] * 0, x[..., :-1]], -1)
