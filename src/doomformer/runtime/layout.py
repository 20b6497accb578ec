"""One map or tiles: the choice, and what the result takes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Literal, get_args

from doomformer import machine
from doomformer.circuit import Netlist
from doomformer.circuit.builder import Weights
from doomformer.circuit.cuts import TILE
from doomformer.circuit.pipeline import pipeline
from doomformer.circuit.tiling import Tiling, partition
from doomformer.errors import InputError, RangeError
from doomformer.level.build import Level, build_level
from doomformer.nets.net import Net
from doomformer.nets.outline import outline
from doomformer.runtime import forecast
from doomformer.runtime.census import Census, take_census
from doomformer.runtime.costs import (
    HOST_BYTES_A_CONVEYOR,
    HOST_BYTES_A_LINE,
    Costs,
    memory_shortfall,
    require_memory,
)
from doomformer.runtime.tiles import Tiles, build_tiles, seats

Mode = Literal["auto", "map", "tiles"]
Layout = Level | Tiles
WORTH_TILES = 1.5
"""How much faster tiles must be to be chosen over a map that fits, which one can also walk in."""
_SMALL = 2_000_000
"""A map with fewer lines and conveyors is quick enough, and keeps its one tic."""
_SURELY = 3
"""An outline is never too large by this factor."""


def lay_out(
    net: Net,
    opt: int,
    weights: Weights,
    mode: Mode,
    tile_lines: int | None = None,
    needs_one_map: bool = False,
) -> Layout:
    """With `needs_one_map`, "auto" gives tiles only if a map does not fit."""
    if mode not in get_args(Mode):
        raise InputError(f"mode is {mode!r}; choose 'auto', 'map' or 'tiles'")
    if tile_lines is not None and (not isinstance(tile_lines, int) or tile_lines < 2):
        raise InputError(f"tile_lines is {tile_lines!r}; give a whole number, such as {2 * TILE}")
    # Building a circuit that is far too large would take minutes, and all the memory.
    reckoned = memory_needed(forecast.for_outline(blocks).games) if (blocks := outline(net, weights)) else 0
    free = machine.free_memory()
    if reckoned > _SURELY * free and mode != "map":
        require_memory(reckoned)
    netlist, tuned = net.netlist(opt, weights), opt >= 3
    if mode == "map":
        return build_level(netlist, tuned)

    @cache
    def cut() -> tuple[Netlist, Tiling]:
        whole = in_one_tic(net, netlist)
        return whole, partition(whole, tile_lines and tile_lines // 2)

    if mode == "auto" and not memory_shortfall(memory_needed([census := take_census(netlist)])):
        small = census.lines + census.conveyors < _SMALL
        if needs_one_map or small or not _tiles_are_faster(netlist, cut()[1]):
            with suppress(RangeError):
                return build_level(netlist, tuned)
    whole, tiling = cut()
    taken = max(free - machine.free_memory(), 0)  # by the circuit, which the sum counts too
    require_memory(memory_needed(tile_games(tiling)) - taken)
    return build_tiles(whole, tiling, tuned)


def _tiles_are_faster(netlist: Netlist, tiling: Tiling) -> bool:
    digits = forecast.random_digits(netlist)[:3]
    in_map = forecast.for_map(forecast.map_census(pipeline(netlist), digits))
    in_tiles = forecast.for_tiling(tiling, digits)
    fits = not memory_shortfall(memory_needed(in_tiles.games))
    return fits and in_map.pass_seconds > WORTH_TILES * in_tiles.pass_seconds


def in_one_tic(net: Net, netlist: Netlist) -> Netlist:
    """Tiles take their turns in order anyway, so opt 0's layer a tic has nothing to show."""
    return netlist if netlist.tics == 1 or netlist.stateful else net.netlist(1, "lines")


def games_of(layout: Layout) -> list[Census]:
    return tile_games(layout.tiling) if isinstance(layout, Tiles) else [take_census(layout.netlist)]


def tile_games(tiling: Tiling) -> list[Census]:
    return [take_census(tiling.parts[part]) for part, _ in set(seats(tiling, machine.cores()))]


def memory_needed(games: Sequence[Census]) -> float:
    """For the engines, and for what Python builds to run them."""
    return Costs.here().memory(games, machine.cores()) + sum(
        HOST_BYTES_A_LINE * game.lines + HOST_BYTES_A_CONVEYOR * game.conveyors for game in games
    )
