"""A computation as several netlists, between which the host only copies values.

The host keeps a vector of *slots*. A tile reads some and writes others, and has no state of its own, so tiles
that are alike can take turns in one game.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doomformer.arrays import Ints
from doomformer.circuit.netlist import Netlist
from doomformer.circuit.simulator import Simulator

Slots = NDArray[np.signedinteger[Any]]


@dataclass(frozen=True, eq=False)
class Tile:
    """Passes of one netlist. Each has a row of `reads` and of `writes`."""

    part: int
    """An index into `Tiling.parts`."""
    reads: Slots
    """Those that are copied to the part's inputs."""
    writes: Slots
    """Those that get its named values."""
    after: tuple[int, ...]
    """The earlier tasks that it reads."""
    game: int = 0
    """Tiles of one part that are to run side by side differ in this."""


@dataclass(frozen=True, eq=False)
class Lookup:
    """Copies the row of a table that a slot picks, as from an embedding that is too large for lines."""

    table: NDArray[Any]
    first: int
    picks: Slots
    writes: Slots
    after: tuple[int, ...]

    def apply(self, values: Ints) -> None:
        values[:, self.writes] = self.table.take(values[:, self.picks] - self.first, 0, mode="clip")


@dataclass(frozen=True, eq=False)
class Store:
    """Copies a value into the row of a cache that a slot picks."""

    reads: Slots
    pick: int
    writes: Slots
    after: tuple[int, ...]

    def apply(self, values: Ints) -> None:
        for own in values:
            own[self.writes[own[self.pick]]] = own[self.reads]


Task = Tile | Lookup | Store


@dataclass(frozen=True, eq=False)
class Tiling:
    ports: Netlist
    """Says which slots the inputs and named values are, as if those were its dolls."""
    tasks: list[Task]
    parts: Sequence[Netlist]
    rest: Ints
    """The slots before the first pass."""
    registers: Ints
    following: Ints
    """The slots that are copied to the registers when a tic is over."""

    @property
    def tiles(self) -> list[Tile]:
        return [task for task in self.tasks if isinstance(task, Tile)]

    def run(self, task: Task, values: Ints, play: Callable[[Tile, Ints], Iterable[Ints]]) -> None:
        """On a batch of slots. `play` takes rows of a part's input digits, and gives blocks of its dolls."""
        if not isinstance(task, Tile):
            return task.apply(values)
        part, inputs = self.parts[task.part], values[:, task.reads]
        blocks = play(task, part.input_digits(inputs.reshape(len(values) * len(task.reads), -1)))
        named = [
            np.hstack([value.read(dolls).reshape(len(dolls), -1) for value in part.values.values()])
            for dolls in blocks
            if len(dolls)
        ]
        values[:, task.writes] = np.concatenate(named).reshape(len(values), *task.writes.shape)
        return None


def simulate(
    tiling: Tiling, input_digits: Iterable[Ints], watch: Callable[[Tile, Ints], object] | None = None
) -> Iterator[Ints]:
    """What the tiles mean, in NumPy: the slots after each pass. `watch` sees each tile's dolls."""
    simulators = [Simulator(part) for part in tiling.parts]

    def play(tile: Tile, rows: Ints) -> list[Ints]:
        tics = tiling.parts[tile.part].tics
        dolls = simulators[tile.part].tics(rows.repeat(tics, 0))[tics - 1 :: tics]
        if watch:
            watch(tile, dolls)
        return [dolls]

    values = tiling.rest[None].copy()
    for digits in input_digits:
        values[0, tiling.ports.input_dolls] = digits
        for task in tiling.tasks:
            tiling.run(task, values, play)
        yield values[0].copy()
        values[:, tiling.registers] = values[:, tiling.following]
