"""The maps of a net in tiles."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from doomformer.circuit import Netlist
from doomformer.circuit.tiling import Tile, Tiling
from doomformer.compiler.census import Census, take_census
from doomformer.compiler.level import Level, build_level
from doomformer.progress import progress

Seat = tuple[int, int]
"""A game: the part that it runs, and which of that part's games it is."""


@dataclass(frozen=True, eq=False)
class Tiles:
    tiling: Tiling
    levels: list[Level]
    """One for each of the tiling's parts."""

    @property
    def netlist(self) -> Netlist:
        return self.tiling.ports

    @cached_property
    def tics(self) -> int:
        """Of all tiles together, in one pass."""
        return self.netlist.tics * sum(
            self.tiling.parts[tile.part].tics + len(tile.reads) - 1 for tile in self.tiling.tiles
        )

    @property
    def dolls_a_pass(self) -> int:
        return sum(self.tiling.parts[tile.part].size * len(tile.reads) for tile in self.tiling.tiles)


def build_tiles(tiling: Tiling, tuned: bool) -> Tiles:
    return Tiles(tiling, [build_level(part, tuned) for part in progress(tiling.parts, "building maps")])


def seats(tiles: Iterable[Tile]) -> set[Seat]:
    return {(tile.part, tile.game) for tile in tiles}


def tile_games(tiling: Tiling) -> list[Census]:
    censuses = [take_census(part) for part in tiling.parts]
    return [censuses[part] for part, _ in seats(tiling.tiles)]
