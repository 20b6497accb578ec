"""The two things a single doll does: hold a sum, and give any function of it."""

from collections.abc import Callable

import numpy as np

from doomformer.arrays import Bools, Ints, ranges
from doomformer.circuit.netlist import LANE, Steps, run_starts, running_sums
from doomformer.circuit.signal import Signal, concatenate, reach
from doomformer.circuit.wiring import Wiring
from doomformer.errors import RangeError

ElementFunction = Callable[[Ints, Ints], Ints]
"""Takes values, and for each the flat index of the element that might have it."""


def fits(signal: Signal, span: int = LANE) -> bool:
    return bool(np.all(signal.hi - signal.lo <= span))


def read_dolls(wiring: Wiring, dolls: Ints) -> Signal:
    """The values of these dolls: one step for every count of their lanes."""
    lo, hi = wiring.dolls["lo"][dolls], wiring.dolls["hi"][dolls]
    signal = Signal.from_steps(wiring, _every_count(wiring, dolls.ravel(), lo.ravel(), hi.ravel()), lo)
    signal.doll = dolls
    return signal


def cheapest(signal: Signal) -> Signal:
    """The same values, read from any dolls that have been made for them since."""
    return signal if signal.held is None else cheapest(signal.held)


def hold(signal: Signal) -> Signal:
    """The same values with a doll each, from which they are read where that is cheaper."""
    signal = cheapest(signal)
    return _hold(signal, signal.doll < 0)


def hold_sums(signal: Signal) -> Signal:
    """Give a doll to each element that depends on more than one."""
    signal = cheapest(signal)
    return _hold(signal, (signal.doll < 0) & _has_many_sources(signal))


def mark_lanes(wiring: Wiring, dolls: Ints, lo: Ints, hi: Ints, thresholds: Ints, rises: Ints) -> Signal:
    """A staircase along the last axis for each doll. It takes no longer on a long lane than on a short."""
    passed = thresholds <= lo[..., None]
    ahead = np.flatnonzero(~passed & (thresholds <= hi[..., None]))
    element = ahead // thresholds.shape[-1]
    steps = Steps(dolls.ravel()[element], thresholds.ravel()[ahead], element, rises.ravel()[ahead])
    return Signal.from_steps(wiring, steps.merged(), np.asarray((rises * passed).sum(-1)))


def tabulate(signal: Signal, function: ElementFunction) -> Signal:
    """Any function of each element. One that depends on a single doll is read off that doll's lane."""
    signal = hold_sums(signal)
    doll, lo, hi = signal.doll.ravel(), signal.lo.ravel(), signal.hi.ravel()
    held = doll >= 0
    rows, taps, factors = signal.terms()
    loose = ~held[rows]
    steps = Steps.join(
        [
            _every_count(signal.wiring, doll, lo, np.where(held, hi, lo)),
            signal.wiring.expand(rows[loose], taps[loose], factors[loose]),
        ]
    )
    element, starts = steps.dst, run_starts(steps.dst)
    first = np.where(held, lo, signal.offset.ravel())
    values = first[element] + running_sums(steps.weight, starts)

    # A loose element may pass through values that its proved bounds rule out.
    base = function(np.clip(first, lo, hi), np.arange(signal.size))
    levels = function(np.clip(values, lo[element], hi[element]), element)
    rises = np.diff(levels, prepend=0)
    rises[starts] = levels[starts] - base[element[starts]]
    table = steps._replace(weight=rises).pick(rises != 0).merged()
    return Signal.from_steps(signal.wiring, table, base.reshape(signal.shape))


def _hold(signal: Signal, wanted: Bools) -> Signal:
    if not wanted.any():
        return signal
    wiring, loose = signal.wiring, signal[wanted]
    steps, bias = loose.steps()
    loose = loose.assume(*reach(steps, bias))
    if not fits(loose):
        raise RangeError(
            f"a value in {wiring.layers[-1]} spans {(loose.hi - loose.lo).max():,} counts and a lane holds "
            f"{LANE:,}; narrow it first with ops.floor_divide or ops.clip"
        )
    loose.doll = wiring.add_dolls(bias, loose.lo, loose.hi)
    wiring.feed(loose.doll, steps)

    shorter = loose.hi - loose.lo <= np.bincount(steps.dst, minlength=loose.size)
    forms = concatenate([signal[~wanted], loose[~shorter], read_dolls(wiring, loose.doll[shorter])])
    chosen = np.flatnonzero(wanted)
    order = np.concatenate([np.flatnonzero(~wanted), chosen[~shorter], chosen[shorter]])
    signal.held = forms[np.argsort(order).reshape(signal.shape)]
    return signal.held


def _has_many_sources(signal: Signal) -> Bools:
    rows, taps, _ = signal.terms()
    sources = signal.wiring.taps["doll"][taps]
    return (np.bincount(rows[run_starts(rows, sources)], minlength=signal.size) > 1).reshape(signal.shape)


def _every_count(wiring: Wiring, dolls: Ints, lo: Ints, hi: Ints) -> Steps:
    counts = hi - lo
    wiring.check_room(int(counts.sum()), "counts of lanes to read")
    element = np.repeat(np.arange(dolls.size), counts)
    return Steps(dolls[element], ranges(lo + 1, counts), element, np.ones_like(element))
