"""Random circuits in which dolls share their lines and their TIDs, and others nearly do."""

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit import Circuit, ops
from doomformer.nets.custom import CircuitNet
from doomformer.nets.net import Values
from doomformer.verify.fuzz.dice import Dice


def draw(dice: Dice, passes: int) -> tuple[CircuitNet, Ints]:
    """Attention's scores: a query reaches all keys by one TID, and a score's terms cross one table.

    At the edge there are more dolls alike than one column holds, or than one batch of a dump.
    """
    keys = dice.pick([2, 300]) if dice.edge else dice.number(2, 4)
    width = 600 // keys if dice.edge else dice.number(2, 4)
    reach = dice.number(2, 6)
    stored, mixer = dice.array(-reach, reach, keys, width), dice.array(-2, 2, width, 2)
    gain, scale = (
        1 + dice.flip() * dice.array(0, 1, keys, width),
        1 + dice.flip() * dice.array(0, 1, keys, width),
    )
    table = dice.array(-9, 9, 2 * reach + 1)

    circuit = Circuit()
    x = circuit.input("x", 2, -reach, reach)
    terms = ops.hold(mixer @ x * gain + stored)
    looked_up = ops.table(terms, lambda values: table[values.clip(-reach, reach) + reach])
    circuit.name("y", (looked_up * scale).sum(-1))

    def twin(inputs: Values, registers: Values) -> Values:
        at = np.clip(mixer @ inputs["x"] * gain + stored, -reach, reach) + reach
        return {"y": (table[at] * scale).sum(-1)}

    return CircuitNet(circuit, twin), dice.array(-reach, reach, passes, 2)
