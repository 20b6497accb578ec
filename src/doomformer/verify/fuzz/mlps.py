"""Random MLPs."""

from itertools import pairwise

import numpy as np

from doomformer.arrays import INT32_MAX, INT32_MIN, Ints
from doomformer.backend.placement import GZDOOM_MOVE
from doomformer.circuit import LANE
from doomformer.nets.mlp import MLP
from doomformer.verify.fuzz.dice import Dice


def draw(dice: Dice, passes: int) -> tuple[MLP, Ints]:
    net = dice.pick([_heavy, _lane_wide, _crowded, _arena_wide])(dice) if dice.edge else _ordinary(dice)
    marks = np.concatenate([net.thresholds[0], -net.thresholds[0], [0, INT32_MIN, INT32_MAX]])
    x = dice.rng.choice(marks, (passes, net.input_size)) + dice.array(-1, 1, passes, net.input_size)
    # These take a first sum from one end of its lane to the other.
    x[1::8] = np.sign(net.weights[0][0]) * INT32_MAX
    x[2::8] = np.sign(net.weights[0][0]) * -INT32_MAX
    return net, x.clip(INT32_MIN, INT32_MAX)


def _ordinary(dice: Dice) -> MLP:
    sizes = [dice.number(1, 9) for _ in range(dice.number(2, 5))]
    return _layers(dice, sizes, dice.pick([1, 3, 7, 127]), dice.pick([4, 4, 24]))


def _heavy(dice: Dice) -> MLP:
    """Sums that take carries, up to the whole of 32 bits."""
    sizes, levels = [dice.number(1, 4) for _ in range(dice.number(2, 3))], dice.number(1, 3)
    return _layers(dice, sizes, dice.pick([LANE, 10**6, INT32_MAX // (max(sizes) * levels + 1)]), levels)


def _crowded(dice: Dice) -> MLP:
    """More dolls than ViZDoom's object list holds."""
    return _layers(dice, dice.pick([[4097, 1], [2, 4097], [2100, 1, 2100]]), 3, 1)


def _lane_wide(dice: Dice) -> MLP:
    """A sum that just fits a lane or just does not, or is at the longest move that GZDoom makes."""
    span = dice.pick([LANE, GZDOOM_MOVE]) + dice.number(-2, 2)
    weights = np.diff(np.sort(dice.rng.integers(span, size=dice.number(0, 3))), prepend=0, append=span)
    marks = [-1, 0, 1, span // 2, span - 1, span, span + 1]
    return MLP([[weights], dice.array(-9, 9, 2, 1)], [[0], [0, 0]], [[1], marks], False, dice.flip())


def _arena_wide(dice: Dice) -> MLP:
    """Full lanes in nearly as many rows as a grid has, so that dolls reach the corners of the map."""
    rows = dice.pick([230, 462, 820])
    return MLP([np.full((rows, 1), LANE)], [np.arange(rows)], [[1]], signed_input=False)


def _layers(dice: Dice, sizes: list[int], weight: int, levels: int) -> MLP:
    weights, biases, thresholds, reach = [], [], [], levels
    for width, out in pairwise(sizes):
        thresholds.append(np.sort(dice.array(-reach, reach, levels - dice.number(0, levels) // 2)))
        weights.append(dice.array(-weight, weight, out, width))
        biases.append(dice.array(-weight, weight, out))
        reach = weight * max(1, thresholds[-1].size)
    return MLP(weights, biases, thresholds, dice.flip(), argmax=sizes[-1] < 10 and dice.number(0, 3) == 3)
