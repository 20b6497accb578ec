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

    def run(self, task: Task, values: Ints, play: Callable[[Tile, Ints], Ints]) -> None:
        """On a batch of slots. `play` takes rows of a part's inputs, and gives rows of its named values."""
        if isinstance(task, Tile):
            named = play(task, values[:, task.reads].reshape(len(values) * len(task.reads), -1))
            values[:, task.writes] = named.reshape(len(values), *task.writes.shape)
        else:
            task.apply(values)


def named_values(part: Netlist, dolls: Ints) -> Ints:
    """A flat row for each row of dolls."""
    return np.hstack([value.read(dolls).reshape(len(dolls), -1) for value in part.values.values()])


def simulate(
    tiling: Tiling, input_digits: Iterable[Ints], watch: Callable[[Tile, Ints], object] | None = None
) -> Iterator[Ints]:
    """What the tiles mean, in NumPy: the slots after each pass. `watch` sees each tile's dolls."""
    simulators = [Simulator(part) for part in tiling.parts]

    def play(tile: Tile, rows: Ints) -> Ints:
        part = tiling.parts[tile.part]
        held = part.input_digits(rows).repeat(part.tics, 0)
        dolls = simulators[tile.part].tics(held)[part.tics - 1 :: part.tics]
        if watch:
            watch(tile, dolls)
        return named_values(part, dolls)

    values = tiling.rest[None].copy()
    for digits in input_digits:
        values[0, tiling.ports.input_dolls] = digits
        for task in tiling.tasks:
            tiling.run(task, values, play)
        yield values[0].copy()
        values[:, tiling.registers] = values[:, tiling.following]
