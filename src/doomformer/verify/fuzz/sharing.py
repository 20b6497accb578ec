"""Random circuits in which dolls share their lines and their TIDs, and others nearly do."""

import numpy as np
from scipy import sparse

from doomformer.arrays import Ints
from doomformer.backend.placement import DISPLAY_LANE
from doomformer.backend.port import BATCH
from doomformer.backend.sharing import TALLEST
from doomformer.circuit import Circuit, ops
from doomformer.circuit.conveyors import Sums
from doomformer.nets.custom import CircuitNet
from doomformer.nets.net import Values
from doomformer.verify.fuzz.dice import Dice


def draw(dice: Dice, passes: int) -> tuple[CircuitNet, Ints]:
    """Attention's scores: a query reaches all keys by one TID, and a score's terms cross one table.

    The terms may ride conveyors instead. At the edge there are more dolls alike than one column holds, or
    than one batch of a dump.
    """
    crowds = [(2, TALLEST + dice.number(0, 2)), (1, 5 * TALLEST), (BATCH + 50, 2)] if dice.edge else []
    keys, width = dice.pick(crowds) if dice.edge else (dice.number(2, 5), dice.number(2, 5))
    reach, rides = dice.number(3, 6), dice.number(0, 3) == 3
    spread = max(keys, width) * 2 if dice.edge else reach
    # Equal dolls would be merged, so the keys differ. Each term still passes the whole table.
    stored = dice.rng.permutation(keys * width).reshape(keys, width) % (2 * spread + 1) - spread
    mixer = dice.rng.choice([-2, -1, 1, 2], (width, 2)) * -(-(spread + reach) // (2 * reach))
    gain, scale = (1 + (dice.rng.random((keys, width)) < dice.pick([0, 0, 0.3])) for _ in range(2))
    marks, rises = np.arange(-reach, reach) + 1, dice.array(-9, 9, 2 * reach)

    circuit = Circuit()
    # A lane this long keeps the dolls off display, where none would share.
    x = ops.clip(circuit.input("x", 2, -reach, DISPLAY_LANE), -reach, reach)
    weights = sparse.csr_array((mixer * gain[..., None]).reshape(-1, 2))
    terms = Sums(x, weights, stored) if rides else ops.hold(mixer @ x * gain + stored)
    circuit.name("y", (ops.staircase(terms, marks, rises) * scale).sum(-1))

    def twin(inputs: Values, registers: Values) -> Values:
        sums = mixer @ inputs["x"].clip(-reach, reach) * gain + stored
        return {"y": ((sums[..., None] >= marks) @ rises * scale).sum(-1)}

    return CircuitNet(circuit, twin), dice.array(-reach, reach + 1, passes, 2)
