"""Random MLPs and transformers with random gates, whose controls go anywhere in their ranges."""

import numpy as np

from doomformer.arrays import Ints
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.mlp import random_mlp
from doomformer.nets.patching.gates import Opening
from doomformer.nets.patching.patched import Patched
from doomformer.nets.transformer import random_inputs, random_transformer
from doomformer.verify.fuzz.dice import Dice


def draw(dice: Dice, passes: int) -> tuple[Patched, Ints]:
    net: GraphNet
    if dice.number(0, 3) == 3:
        net = random_transformer(dice.rng, 3, layers=1, width=2, heads=1, context=2, tokens=3, hidden=2)
        x = random_inputs(net, dice.rng, passes)
    else:
        sizes = [dice.number(1, 3) for _ in range(3)]
        net = random_mlp(sizes, 10**7 if dice.edge else 7, [[1, 2], [-3, 4]], int(dice.rng.integers(2**31)))
        x = dice.array(-3, 3, passes, net.input_size)
    name = dice.pick(list(net.sites))
    opening = Opening(scales=dice.number(0, 3) == 3, directions=dice.number(0, 7) // 6)
    lo, hi = (np.tile(end.ravel(), (passes, 1)) for end in opening.bounds(net.sites[name]))
    choices = [0 * lo, lo, hi, dice.rng.integers(lo, hi + 1), dice.array(-4, 4, *lo.shape).clip(lo, hi)]
    controls = np.choose(dice.array(0, 4, *lo.shape), choices)
    return Patched(net, {name: opening}), np.hstack([controls, x])
