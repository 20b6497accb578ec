"""The maps of a net in tiles."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from doomformer import machine
from doomformer.arrays import Ints
from doomformer.circuit import Netlist
from doomformer.circuit.tiling import Tile, Tiling
from doomformer.compiler.costs import Costs, host_memory, require_memory
from doomformer.compiler.level import Level, build_level
from doomformer.compiler.size import MapSize, size_of
from doomformer.progress import progress

Seat = tuple[int, int]
"""A game: the part that it runs, and which of that part's games it is."""


class Games(Protocol):
    """The running games of all tiles, on this machine or on others."""

    cores: int

    @property
    def worn(self) -> bool: ...

    def play(self, seat: Seat, inputs: Ints, check: Callable[[], None]) -> Ints:
        """A checked pass for each row of inputs, and its named values. `check` may raise to end it early."""

    def close(self) -> None: ...


@dataclass(frozen=True, eq=False)
class Tiles:
    tiling: Tiling
    sizes: list[MapSize]
    """One for each of the tiling's parts."""
    levels: list[Level]
    """Likewise, unless other machines build them."""
    elsewhere: Callable[[], Games] | None = None
    """Starts the games on those machines."""

    @property
    def netlist(self) -> Netlist:
        return self.tiling.ports

    @cached_property
    def tics(self) -> int:
        """Of all tiles together, in one pass."""
        return self.netlist.tics * sum(
            self.sizes[tile.part].tics + len(tile.reads) - 1 for tile in self.tiling.tiles
        )

    @property
    def dolls_a_pass(self) -> int:
        return sum(self.sizes[tile.part].dolls * len(tile.reads) for tile in self.tiling.tiles)

    @property
    def games(self) -> list[MapSize]:
        return [self.sizes[part] for part, _ in seats(self.tiling.tiles)]


def build_tiles(tiling: Tiling, tuned: bool) -> Tiles:
    tiles = Tiles(tiling, list(map(size_of, tiling.parts)), [])
    # Python has taken half of its share already.
    require_memory(Costs.here().memory(tiles.games, machine.cores()) + host_memory(tiles.games) / 2)
    return replace(
        tiles, levels=[build_level(part, tuned) for part in progress(tiling.parts, "building maps")]
    )


def seats(tiles: Iterable[Tile]) -> set[Seat]:
    return {(tile.part, tile.game) for tile in tiles}
