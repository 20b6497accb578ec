"""Sums that no lane holds: division with carries, digits, and comparisons on them."""

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit.lanes import cheapest, fits, hold, tabulate
from doomformer.circuit.netlist import BASE, LANE, PORTABLE_LANE, run_starts, running_sums
from doomformer.circuit.signal import Signal, concatenate

MAX_DIVISOR = 4096


def divide(signal: Signal, divisor: int, span: int = LANE) -> tuple[Signal, Signal]:
    """Floor quotient and remainder of a signal of any width, by up to MAX_DIVISOR if it is wide."""
    signal = cheapest(signal)
    if parted := _parted(signal, divisor):
        quotient, remainder = parted
    elif fits(signal, span) and not _has_few_steps(signal, divisor):
        quotient = tabulate(signal, lambda values, _: values // divisor)
        remainder = cheapest(signal) - quotient * divisor
    else:
        quotient, parts = _split_weights(signal, divisor, span)
        carries, rests = divide(parts, divisor)
        quotient, remainder = quotient + carries.sum(-1), rests[..., 0]
        if parts.shape[-1] > 1:
            carry, remainder = divide(hold(rests).sum(-1), divisor)
            quotient += carry
    return quotient.assume(signal.lo // divisor, signal.hi // divisor), remainder.assume(0, divisor - 1)


def _has_few_steps(signal: Signal, divisor: int) -> bool:
    """Then it is cheaper to divide its weights than to give a step to each quotient."""
    _, taps, _ = signal.terms()
    quotients, steps = (signal.hi - signal.lo).sum() // divisor, signal.wiring.taps["count"][taps].sum()
    return bool(divisor <= MAX_DIVISOR and quotients > 3 * steps + 4 * taps.size + 50 * signal.size)


def _parted(signal: Signal, divisor: int) -> tuple[Signal, Signal] | None:
    """A value that is kept as digits divides by a power of their base with no doll."""
    rows, taps, factors = signal.terms()
    if rows.size > 8 * signal.size or not (whole := factors % divisor == 0).any():
        return None
    wiring, (high, low) = signal.wiring, np.divmod(signal.offset, divisor)
    rest = Signal.from_steps(
        wiring, wiring.expand(rows[~whole], taps[~whole], factors[~whole]), np.asarray(low)
    )
    if np.any((rest.lo < 0) | (rest.hi >= divisor)):
        return None
    steps = wiring.expand(rows[whole], taps[whole], factors[whole] // divisor)
    return Signal.from_steps(wiring, steps, np.asarray(high)), rest


def _split_weights(signal: Signal, divisor: int, span: int) -> tuple[Signal, Signal]:
    """signal = divisor · high + parts.sum(-1), where every part fits `span` counts."""
    steps, bias = signal.steps()
    # Each source's staircase is rounded level by level, so what is left of it stays within one divisor.
    starts = run_starts(steps.dst, steps.src)
    after = running_sums(steps.weight, starts)
    high = steps._replace(
        weight=(after + divisor // 2) // divisor - (after - steps.weight + divisor // 2) // divisor
    )
    low = steps._replace(weight=steps.weight - high.weight * divisor)
    high, low = high.pick(high.weight != 0), low.pick(low.weight != 0)

    starts = run_starts(low.dst, low.src)
    left = running_sums(low.weight, starts)
    swings = np.maximum.reduceat(left, starts).clip(0) - np.minimum.reduceat(left, starts).clip(max=0)
    part = running_sums(swings, run_starts(low.dst[starts])) // (span - 2 * divisor)
    part = part.repeat(np.diff(starts, append=low.size))
    count = int(part.max(initial=0)) + 1
    part_bias = np.zeros((*signal.shape, count), np.int64)
    part_bias[..., 0] = bias % divisor
    return (
        Signal.from_steps(signal.wiring, high, np.asarray(bias // divisor)),
        Signal.from_steps(signal.wiring, low._replace(dst=low.dst * count + part), part_bias),
    )


def digit_count(lo: Ints, hi: Ints, span: int, base: int = BASE) -> int:
    """How many digits it takes until the top one spans at most `span` counts."""
    return 1 if np.all(hi - lo <= span) else 1 + digit_count(lo // base, hi // base, span, base)


def digits(signal: Signal, count: int) -> list[Signal]:
    """Lowest first. The top digit keeps the sign and all that the others leave."""
    lower = []
    for _ in range(count - 1):
        signal, digit = divide(signal, BASE)
        lower.append(digit)
    return [*lower, signal]


def can_squeeze(lo: Ints, hi: Ints) -> bool:
    return bool(np.all(hi - lo <= LANE - 4 * BASE))


def squeeze(signal: Signal, lo: Ints, hi: Ints, span: int = LANE) -> Signal:
    """Fits `span`, equals the signal from `lo` to `hi`, and is on the same side of them elsewhere."""
    if fits(signal, span):
        return signal
    coarse, fine = divide(signal, BASE, span)
    lo, hi = lo // BASE - 1, hi // BASE + 1
    coarse = tabulate(squeeze(coarse, lo, hi), lambda values, at: np.clip(values, lo.flat[at], hi.flat[at]))
    return coarse * BASE + hold(fine)


def portable(signal: Signal, lo: Ints, hi: Ints) -> Signal:
    """`squeeze` for the stray elements of a vector whose lanes would be too long for GZDoom.

    It doubles their steps, so a vector with more than a quarter of them is left as it is.
    """
    long = (signal.hi - signal.lo > PORTABLE_LANE) & (hi - lo <= PORTABLE_LANE - 4 * BASE)
    if not 0 < long.sum() <= signal.size // 4:
        return signal
    parts = concatenate([signal[~long], squeeze(signal[long], lo[long], hi[long], PORTABLE_LANE)])
    return parts[np.argsort(np.argsort(long, kind="stable"))]


def reaches(signal: Signal, thresholds: Ints) -> Signal:
    """signal[..., None] >= thresholds, one doll each: the highest digit that differs outweighs the rest."""
    *lower, top = digits(signal, digit_count(signal.lo, signal.hi, BASE))
    verdict = signal.lift(0)
    for place, digit in enumerate(lower):
        thresholds, wanted = np.divmod(thresholds, BASE)
        verdict += _sign(hold(digit)[..., None] - wanted) * 2**place
    verdict += _sign(hold(top)[..., None] - thresholds) * 2 ** len(lower)
    return tabulate(verdict, lambda values, _: (values >= 0).astype(np.int64))


def _sign(signal: Signal) -> Signal:
    return tabulate(signal, lambda values, _: np.sign(values))
