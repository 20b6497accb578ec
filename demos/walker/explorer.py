"""The walker's policy, wired by hand. He has no map, and nobody plans his route.

A room has five places: its middle and its four sides. Dolls count how often he has crossed each doorway, like
chalk marks, and remember whether he has been to the middle since he came in. They pick the place with the
fewest marks, which searches a tree depth first.
"""

import numpy as np
from numpy.typing import ArrayLike

import doomformer as df
from demos.walker.dungeon import GRID, SIDES
from doomformer import ops

PLACES = 5
NO_WAY = 15
"""The marks of a side that has no door, and of a middle that he has been to."""
NOWHERE = -1
HARD, GENTLE = 10, 2
ACTIONS = "hard left", "hard right", "left", "right", "fire", "open", "walk"
"""In order of urgency: the first that is called for wins."""


def _walls() -> np.ndarray:
    """For each room and side, the wall's number. Neighbours share one."""
    numbers: dict[tuple[int, int], int] = {}
    return np.array(
        [
            [numbers.setdefault((2 * x + dx, 2 * y + dy), len(numbers)) for dx, dy in SIDES]
            for y, x in np.ndindex(GRID, GRID)
        ]
    )


WALLS = _walls()
BORDERS = (WALLS[:, :, None] == np.arange(WALLS.max() + 1)).sum(1)
"""(room, wall): 1 where the wall is one of the room's."""


def policy() -> df.CircuitNet:
    circuit = df.Circuit()
    column, row = (circuit.input(name, (), 0, GRID - 1) for name in ("column", "row"))
    doors, ways = circuit.input("doors", len(SIDES), 0, 1), circuit.input("ways", PLACES, -180, 180)
    monster = circuit.input("monster", (), -180, 180)
    safe, off_middle, out_of_reach, headroom = (
        circuit.input(name, (), 0, 1) for name in ("safe", "off middle", "out of reach", "headroom")
    )
    marks = circuit.name("marks", _remember(circuit, row * GRID + column, doors, off_middle))
    circuit.layer("place")
    place = circuit.name("place", ops.argmax(-marks))
    circuit.layer("aim")
    way = ops.gate(ways, place).sum().within(-180, 180)
    aim = circuit.name("aim", ops.select(safe, way, monster).within(-180, 180))
    circuit.layer("urges")
    turns = [ops.at_least(side * aim, least) for least in (HARD, GENTLE) for side in (1, -1)]
    blocked = ops.equals(out_of_reach + headroom, 0)
    circuit.name("y", ops.stack([*turns, 1 - safe, blocked, circuit.constant(1)]))
    return df.CircuitNet(circuit, _twin)


def _remember(circuit: df.Circuit, room: df.Signal, doors: df.Signal, off_middle: df.Signal) -> df.Signal:
    """The marks at the five places of the room that he is in."""
    last = circuit.register("room", (), NOWHERE, GRID**2 - 1, NOWHERE)
    crossings = circuit.register("crossings", BORDERS.shape[1], 0, NO_WAY)
    arrived = circuit.register("arrived", (), 0, 1)
    circuit.layer("memory")
    here, before = (ops.equals(own, np.arange(GRID**2)) for own in (room, last))
    moved = 1 - ops.equals(room - last, 0)
    crossed = ops.at_least((here + before) @ BORDERS + moved, 3)
    crossings = circuit.name("crossings", ops.clip(crossings + crossed, 0, NO_WAY))
    arrived = ops.at_least(arrived - moved + 2 * (1 - off_middle), 1)
    for name, following in ("room", room), ("crossings", crossings), ("arrived", arrived):
        circuit.assign(name, following)
    sides = ops.gate(crossings[WALLS], here[:, None]).sum(0).within(0, NO_WAY)
    return ops.concatenate([NO_WAY * arrived[None], ops.clip(sides + NO_WAY * (1 - doors), 0, NO_WAY)])


def _twin(inputs: dict[str, np.ndarray], memory: dict[str, np.ndarray]) -> dict[str, ArrayLike]:
    room, last = inputs["row"] * GRID + inputs["column"], memory["room"]
    if last not in (room, NOWHERE):
        crossed = np.intersect1d(WALLS[room], WALLS[last])
        memory["crossings"][crossed] = np.minimum(memory["crossings"][crossed] + 1, NO_WAY)
    memory["room"] = room
    memory["arrived"] = np.array(int(not inputs["off middle"] or (memory["arrived"] and room == last)))
    sides = np.where(inputs["doors"], memory["crossings"][WALLS[room]], NO_WAY)
    marks = np.append(NO_WAY * memory["arrived"], sides)
    aim = inputs["ways"][marks.argmin()] if inputs["safe"] else inputs["monster"]
    blocked = not (inputs["out of reach"] or inputs["headroom"])
    urges = aim >= HARD, aim <= -HARD, aim >= GENTLE, aim <= -GENTLE, not inputs["safe"], blocked, 1
    place = np.eye(PLACES, dtype=int)[marks.argmin()]
    return {
        "crossings": memory["crossings"],
        "marks": marks,
        "place": place,
        "aim": aim,
        "y": np.array(urges, int),
    }
