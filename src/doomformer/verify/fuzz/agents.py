"""Random ensembles, and random policies behind the dolls that band and pack an agent's measurements."""

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit.netlist import LANE
from doomformer.nets.ensemble import Ensemble
from doomformer.nets.net import Net
from doomformer.nets.policy import Policy
from doomformer.nets.sensing import Ports, Sensing, Term
from doomformer.nets.transformer import random_inputs, random_transformer
from doomformer.verify.fuzz import learners, mlps, patched, spiking
from doomformer.verify.fuzz.dice import Dice


def draw_ensemble(dice: Dice, passes: int) -> tuple[Ensemble, Ints]:
    (main, *others), inputs = zip(*(_member(dice, passes) for _ in range(dice.number(2, 3))), strict=True)
    return Ensemble(main, **{f"net{at}": net for at, net in enumerate(others)}), np.hstack(inputs)


def draw_policy(dice: Dice, passes: int) -> tuple[Policy, Ints]:
    """At the edge, a measurement takes a whole lane."""
    net, x = draw_ensemble(dice, passes) if dice.number(0, 4) == 4 else _member(dice, passes)
    ports, reach = Ports(net), LANE // 2 if dice.edge else dice.pick([3, 180])
    lo = dice.array(-reach, 0, dice.number(1, 3))
    hi = lo + dice.array(0, 2 * reach, lo.size)
    terms, marks = [], [0]
    for to, (least, most) in enumerate(zip(*ports.bounds(ports.fed), strict=True)):
        count = dice.number(1, 2)
        for part in range(count):  # the parts' values add up to one that the input takes
            edges = np.unique(dice.array(-reach, reach, dice.number(0, 5)))
            values = (dice.array(least, most, edges.size + 1) - least) // count + least * (part == 0)
            terms.append(Term(dice.number(0, lo.size - 1), to, edges, values))
            marks += edges.tolist()
    measured = dice.rng.choice(marks, (passes, lo.size)) + dice.array(-1, 1, passes, lo.size)
    given = [ports.split(list(ports.all), net.drive(row)) for row in net.check(x)]
    free = [np.concatenate([x[0, :0], *(row[name].ravel() for name in ports.free)]) for row in given]
    return Policy(Sensing(net, lo, hi, terms)), np.hstack([measured.clip(lo, hi), free])


def _member(dice: Dice, passes: int) -> tuple[Net, Ints]:
    """A small net that takes one tic. Its own kind takes it to the limits."""
    edge, dice.edge = dice.edge, False
    drawn = dice.pick([mlps.draw, spiking.draw, learners.draw_perceptron, patched.draw, _transformer])
    member = drawn(dice, passes)
    dice.edge = edge
    return member


def _transformer(dice: Dice, passes: int) -> tuple[Net, Ints]:
    context, tokens = dice.number(1, 3), dice.number(2, 6)
    net = random_transformer(
        dice.rng, 3, layers=1, width=2, heads=1, context=context, tokens=tokens, hidden=2
    )
    return net, random_inputs(net, dice.rng, passes)
