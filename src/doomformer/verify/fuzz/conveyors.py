"""Random nets for conveyors, with every way from a sum to the next layer's floors."""

import numpy as np

from doomformer.arrays import INT32_MAX, Ints
from doomformer.circuit.conveyors import MAX_SPAN, MAX_WEIGHT
from doomformer.circuit.netlist import MAX_CARRY, MAX_HEIGHT
from doomformer.nets.graph import Graph
from doomformer.nets.layers import Dense, Layer, Staircase
from doomformer.verify.fuzz.dice import Dice

_Start = tuple[list[Layer], Ints, Ints]
"""A net's first layers, and the least and most of each input."""


def draw(dice: Dice, passes: int) -> tuple[Graph, Ints]:
    start = dice.pick([_wide_sums, _tall_floors, _crowded, _heavy]) if dice.edge else _ordinary
    layers, lo, hi = start(dice)
    x, first = dice.array(lo, hi, passes, lo.size), layers[-1]
    assert isinstance(first, Dense)
    # These take a sum from one end of its lane to the other in a tic, and back.
    most, least = (np.where(sign * first.weights[0] > 0, hi, lo) for sign in (1, -1))
    x[1::8], x[2::8], x[3::8] = most, least, most

    for depth in range(dice.number(0, 2)):
        sums = Graph(lo.size, layers, (lo, hi)).reference(x)["y"]
        if dice.number(0, 4) < 4:
            layers.append(_staircase(dice, sums))
        last, skips = Graph(lo.size, layers, (lo, hi)).graph.named["y"], dice.number(0, 3) == 3
        if skips:  # the input then needs relays
            layers[-1] = type(layers[-1])(**{**layers[-1].fields(), "name": f"h{depth}"})
        reach = 2 * max(*map(abs, last.bounds.hull), np.abs([lo, hi]).max() * skips, 1)
        layers.append(
            _dense(dice, sums.shape[1] + lo.size * skips, reach, [f"h{depth}", "x"] if skips else None)
        )
    return Graph(lo.size, layers, (lo, hi), argmax=dice.number(0, 3) == 3), x


def _ordinary(dice: Dice) -> _Start:
    """Some inputs may be constant."""
    top, size = dice.pick([1, 2, 15, 40, 255]), dice.number(1, 6)
    lo, hi = np.full(size, -top * dice.flip()), np.full(size, top)
    lo[1 :: dice.pick([size + 1, 3])] = top if dice.number(0, 3) == 3 else lo[0]
    return [_dense(dice, size, 2 * top)], lo, hi


def _wide_sums(dice: Dice) -> _Start:
    """About as wide as one belt carries, at the finest grain or the next, or as any conveyors take."""
    top, size = dice.pick([255, 1023]), dice.number(20, 26)
    lo = -top * dice.flip()
    span = dice.pick([MAX_CARRY, MAX_CARRY // 2, 3 * MAX_CARRY, MAX_SPAN]) // (top - lo) + dice.number(-1, 1)
    weights = dice.rng.multinomial(span, [1 / size] * size, dice.number(1, 4)).clip(max=MAX_WEIGHT)
    layer = Dense(weights * dice.rng.choice([-1, 1], weights.shape), divisor=dice.pick([1, 4, 1024]))
    return [layer], np.full(size, lo), np.full(size, top)


def _tall_floors(dice: Dice) -> _Start:
    """Floors about as high as they go, by many small rises or a few large ones, upward or downward."""
    count, size = dice.pick([MAX_HEIGHT + 1, MAX_HEIGHT, 250, 17, 15, 2]), dice.number(1, 3)
    rise = max(MAX_HEIGHT // count, 1) * dice.pick([1, -1])
    zigzag = (-1) ** np.arange(count) * rise * min(count, 8) // 2
    stairs = Staircase(np.arange(count) + 1, dice.pick([np.full(count, rise), zigzag]))
    return [stairs, _dense(dice, size, MAX_HEIGHT)], np.zeros(size, np.int64), np.full(size, count)


def _crowded(dice: Dice) -> _Start:
    """More floors or belts than the engine has chains for their tags."""
    rows, size = dice.pick([(2, 600), (300, 3), (70, 70)])
    top = dice.pick([1, 15, 63])
    return [Dense(dice.array(-127, 127, rows, size))], np.zeros(size, np.int64), np.full(size, top)


def _heavy(dice: Dice) -> _Start:
    """Weights about the heaviest that a conveyor takes, or about where a line's length no longer serves."""
    top, size = dice.pick([1, 15, 127]), dice.number(1, 4)
    weights = dice.pick([MAX_WEIGHT, 8192]) + dice.number(-1, 1) - dice.array(0, 65, dice.number(1, 4), size)
    return (
        [Dense(weights * dice.rng.choice([-1, 1], weights.shape))],
        np.zeros(size, np.int64),
        np.full(size, top),
    )


def _dense(dice: Dice, inputs: int, reach: int, reads: list[str] | None = None) -> Dense:
    """For inputs that span `reach` at most. It may be sparse, or too heavy for conveyors."""
    rows, most = dice.number(1, 4), dice.pick([3, 127, 5000, 127, 3, MAX_WEIGHT + 1])
    most = min(most, INT32_MAX // 2 // (reach * inputs))
    weights = dice.array(-most, most, rows, inputs) * (
        dice.rng.random((rows, inputs)) < dice.pick([1, 1, 0.5])
    )
    return Dense(weights, dice.array(-999, 999, rows), dice.pick([1, 1, 4, 1024]), reads=reads)


def _staircase(dice: Dice, sums: Ints) -> Staircase:
    """Its thresholds lie where the sums do: anywhere, evenly, or a power of two apart."""
    count, spread = dice.pick([1, 3, 15, 20, 63, 255]), min(max(int(sums.std()), 1), 2**27)
    middle = int(np.median(sums)) + dice.number(0, 1) * dice.array(-spread, spread, sums.shape[1], 1)
    gap = max(2 * spread // count, 1)
    marks = dice.pick(
        [
            np.sort(dice.array(-spread, spread, count)),
            (np.arange(count) - count // 2) * gap,
            (np.arange(count) - count // 2) << gap.bit_length(),
        ]
    )
    rises = dice.pick([*np.array([1, 1, -2]), dice.array(-1, 3, count)])
    return Staircase(middle + marks, rises)
