"""From a signal to the floors that drive conveyors.

A floor takes only the first order of each tic. One plane can therefore follow a doll through a single
threshold, or along a lane so short that the doll crosses it in one stride. Any other staircase is read
through dolls that hold its digits, and the planes of those add up.
"""

import numpy as np

from doomformer.arrays import Ints, ranges
from doomformer.circuit.lanes import hold, tabulate
from doomformer.circuit.netlist import MAX_HEIGHT, Steps, places_in_runs, run_starts, running_sums
from doomformer.circuit.signal import Signal, concatenate
from doomformer.circuit.wiring import Wiring

STRIDE = 15
"""The longest move that the engine makes in one go."""
_FEW_THRESHOLDS = 2
"""So many get a plane each, which is cheaper than a doll."""
_MANY_TAPS = 6


def lifts_of(x: Signal) -> tuple[Steps, Ints]:
    """Lifts that give each element of a flat signal a floor, and what the element is above its floor."""
    wiring, x = x.wiring, _with_few_taps(x)
    rows, taps, factors = x.terms()
    dolls, count = wiring.taps["doll"][taps], wiring.taps["count"][taps]
    short = (wiring.dolls["hi"] - wiring.dolls["lo"] <= STRIDE) & (wiring.dolls["belt"] < 0)
    direct = short[dolls] | (count <= _FEW_THRESHOLDS)
    lifts = [wiring.expand(rows[direct], taps[direct], factors[direct])]
    offset = x.offset.copy()
    for chosen, recode in (count <= STRIDE, _through_a_counter), (count > STRIDE, _through_digits):
        if (chosen := chosen & ~direct).any():
            terms = np.arange(chosen.sum())
            steps, below = recode(wiring, wiring.expand(terms, taps[chosen], factors[chosen]))
            lifts.append(steps._replace(dst=rows[chosen][steps.dst]))
            np.add.at(offset, rows[chosen], below)
    return Steps.join(lifts).merged(), offset


def _with_few_taps(x: Signal) -> Signal:
    """A sum of many terms, or of terms that are far larger than it, goes through a doll."""
    rows, taps, factors = x.terms()
    steps = x.wiring.expand(rows, taps, factors)
    swing = np.bincount(steps.dst, np.abs(steps.weight), x.size)
    unwieldy = (np.bincount(rows, minlength=x.size) > _MANY_TAPS) | (swing > MAX_HEIGHT)
    if not unwieldy.any():
        return x
    # Its lane may be longer than the signal's bounds, and only those are sure to fit a floor.
    both = concatenate([x[~unwieldy], tabulate(hold(x[unwieldy]), lambda values, _: values)])
    return both[np.argsort(np.argsort(unwieldy, kind="stable"))]


def _through_a_counter(wiring: Wiring, steps: Steps) -> tuple[Steps, Ints]:
    """A doll for each staircase counts the thresholds that have been reached."""
    starts, ones = run_starts(steps.dst), np.ones_like(steps.dst)
    zeros = np.zeros_like(starts)
    counters = wiring.add_dolls(zeros, zeros, np.diff(starts, append=steps.size))
    wiring.feed(counters, steps._replace(weight=ones))
    return steps._replace(src=counters[steps.dst], threshold=places_in_runs(steps.dst) + 1), zeros


def _through_digits(wiring: Wiring, steps: Steps) -> tuple[Steps, Ints]:
    """staircase = least + unit · code, and dolls hold the digits of the code."""
    starts = run_starts(steps.dst)
    after = running_sums(steps.weight, starts)
    least = np.minimum(np.minimum.reduceat(after, starts), 0)
    unit = np.abs(np.gcd.reduceat(steps.weight, starts))
    top = (np.maximum(np.maximum.reduceat(after, starts), 0) - least) // unit
    code_after = (after - least[steps.dst]) // unit[steps.dst]
    code_before = code_after - steps.weight // unit[steps.dst]

    base, places = digit_base(int(top.max()))
    lifts = []
    for worth in base ** np.arange(places):
        highest = np.minimum(top // worth, base - 1)
        digits = wiring.add_dolls(-least // unit // worth % base, np.zeros_like(highest), highest)
        change = code_after // worth % base - code_before // worth % base
        wiring.feed(digits, steps._replace(weight=change).pick(change != 0))
        term = np.repeat(np.arange(starts.size), highest)
        lifts.append(Steps(digits[term], ranges(np.ones_like(highest), highest), term, unit[term] * worth))
    return Steps.join(lifts), least


def digit_base(top: int) -> tuple[int, int]:
    """The least power of two that writes 0 to `top` in as few digits as a stride allows, and their number."""
    places = max(-(-top.bit_length() // STRIDE.bit_length()), 1)
    return 1 << max(-(-top.bit_length() // places), 1), places
