"""Random nets for conveyors, with every way from a sum to the next layer's floors."""

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit.conveyors import MAX_SPAN, MAX_WEIGHT
from doomformer.circuit.netlist import MAX_CARRY
from doomformer.nets.graph import Graph
from doomformer.nets.layers import Dense, Layer, Staircase
from doomformer.verify.fuzz.dice import Dice


def draw(dice: Dice, passes: int) -> tuple[Graph, Ints]:
    """At the edge, a sum is about as wide as one belt carries, or as any conveyors take."""
    top = dice.pick([255, 1023] if dice.edge else [1, 15, 40, 255])
    lo, size = -top * dice.flip(), dice.number(1, 6) + (20 if dice.edge else 0)
    x = dice.array(lo, top, passes, size)
    layers: list[Layer] = []
    seen, levels, depth = {"x": x}, top - lo, dice.number(1, 3)
    for layer in range(depth):
        reads = [list(seen)[-1], *["x"] * (layer > 0 and dice.number(0, 3) == 3)]
        inputs = np.hstack([seen[name] for name in reads])
        weights = _weights(dice, inputs.shape[1], max(levels, top - lo if len(reads) > 1 else 0))
        if not layer:  # these take a sum from one end of its lane to the other in a tic
            x[1::8], x[2::8] = (np.where(sign * weights[0] > 0, top, lo) for sign in (1, -1))
            inputs = x
        bias, divisor = dice.array(-999, 999, len(weights)), dice.pick([1, 1, 4, 1024])
        layers.append(Dense(weights, bias, divisor, reads=reads))
        if layer < depth - 1:
            sums = layers[-1].apply(inputs)
            layers.append(staircase := _staircase(dice, sums, f"a{layer}"))
            seen[f"a{layer}"] = staircase.apply(sums)
            levels = max(int(np.ptp(staircase.span_after((0, 0)))), 1)
    return Graph(size, layers, (lo, top), argmax=dice.number(0, 3) == 3), x


def _weights(dice: Dice, inputs: int, levels: int) -> Ints:
    rows = dice.number(1, 4)
    if not dice.edge or inputs < 20:
        most = min(dice.pick([3, 127, 5000]), MAX_CARRY // 4 // levels)
        return dice.array(-most, most, rows, inputs)
    span = dice.pick([MAX_CARRY, MAX_CARRY // 2, 3 * MAX_CARRY, MAX_SPAN // 2]) // levels + dice.number(-1, 1)
    weights = dice.rng.multinomial(span, [1 / inputs] * inputs, rows).clip(max=MAX_WEIGHT)
    return np.asarray(weights * dice.rng.choice([-1, 1], weights.shape))


def _staircase(dice: Dice, sums: Ints, name: str) -> Staircase:
    """Its thresholds lie where the sums do: anywhere, evenly, or a power of two apart."""
    count, spread = dice.pick([1, 3, 15, 20, 63, 255]), max(int(sums.std()), 1)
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
    return Staircase(middle + marks, rises, name=name)
