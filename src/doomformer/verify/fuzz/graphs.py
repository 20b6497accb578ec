"""Random layer graphs: convolutions, pools, skips and staircases of every form that conversion makes."""

import math

import numpy as np
from scipy import sparse

from doomformer.arrays import Ints
from doomformer.ir import Shape
from doomformer.nets.graph import Graph
from doomformer.nets.layers import Conv, Conv1d, Conv2d, Dense, Largest, Layer, MaxPool, Scan, Staircase
from doomformer.verify.fuzz.dice import Dice


def draw(dice: Dice, passes: int) -> tuple[Graph, Ints]:
    first = (dice.number(1, 2), *(dice.number(1, 4) for _ in range(dice.number(1, 2))))
    weight = dice.pick([3_000, 100_000]) if dice.edge else dice.pick([1, 3, 15])
    lo, hi = -dice.number(0, 2), dice.number(1, 4)
    layers: list[Layer] = []
    shape: Shape = first
    for _ in range(dice.number(1, 2)):
        layers.append(_convolution(dice, shape, weight))
        shape = layers[-1].shape_after(shape)
        if dice.number(0, 4) == 4:
            layers.append(MaxPool([min(2, length) for length in shape[1:]]))
            shape = layers[-1].shape_after(shape)
        own = dice.pick([(), shape])
        marks = np.sort(dice.array(-3 * weight, 3 * weight, *own, dice.number(1, 4)))
        layers.append(Staircase(marks, dice.array(-1, 2, *marks.shape), dice.number(-1, 1), dice.flip()))
        convolution, staircase = layers[-2:]
        if isinstance(convolution, Conv) and isinstance(staircase, Staircase) and not own and dice.flip():
            layers[-2:] = [Scan(convolution, staircase, dice.number(2, 4))]
        if dice.flip():
            layers.append(MaxPool([dice.number(1, length) for length in shape[1:]], dice.number(1, 2)))
            shape = layers[-1].shape_after(shape)
    if dice.flip():
        layers.append(Largest(dice.array(0, math.prod(shape) - 1, 3, dice.number(1, 5))))
        shape = (3,)
    layers[-1].name = "features"
    weights = dice.array(-weight, weight, dice.number(1, 4), math.prod(shape) + math.prod(first))
    layers.append(Dense(dice.pick([weights, sparse.csr_array(weights)]), 1, reads=["features", "x"]))
    net = Graph(first, layers, (lo, hi), argmax=dice.number(0, 3) == 3)
    return net, dice.array(lo, hi, passes, net.input_size)


def _convolution(dice: Dice, shape: Shape, weight: int) -> Layer:
    groups, dilation = dice.pick([1, shape[0]]), dice.number(1, 2)
    padding = [(dice.number(0, 1), dice.number(0, 1)) for _ in shape[1:]]
    room = [length + sum(pads) for length, pads in zip(shape[1:], padding, strict=True)]
    kernel = [dice.number(1, min(3, (length - 1) // dilation + 1)) for length in room]
    outputs = groups * dice.number(1, 2)
    weights = dice.array(-weight, weight, outputs, shape[0] // groups, *kernel)
    kind = Conv1d if len(kernel) == 1 else Conv2d
    bias = dice.array(-weight, weight, outputs)
    return kind(weights, bias, dice.number(1, 2), padding, dilation, groups, dice.pick([1, 1, 4]))
