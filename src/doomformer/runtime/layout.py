"""One map or tiles: the choice, and what the result takes."""

from collections.abc import Sequence
from typing import Literal, get_args

from doomformer import machine
from doomformer.circuit import Netlist
from doomformer.circuit.cuts import TILE
from doomformer.circuit.tiling import Tiling, partition
from doomformer.errors import InputError, RangeError
from doomformer.level.build import Level, build_level
from doomformer.nets.net import Net
from doomformer.nets.outline import outline
from doomformer.runtime.census import Census, take_census
from doomformer.runtime.costs import HOST_BYTES_A_LINE, Costs, memory_shortfall, require_memory
from doomformer.runtime.forecast import for_outline
from doomformer.runtime.tiles import Tiles, build_tiles, seats

Mode = Literal["auto", "map", "tiles"]
Layout = Level | Tiles
_SURELY = 3
"""An outline is never too large by this factor."""


def lay_out(net: Net, opt: int, mode: Mode, tile_lines: int | None = None) -> Layout:
    if mode not in get_args(Mode):
        raise InputError(f"mode is {mode!r}; choose 'auto', 'map' or 'tiles'")
    if tile_lines is not None and (not isinstance(tile_lines, int) or tile_lines < 2):
        raise InputError(f"tile_lines is {tile_lines!r}; give a whole number, such as {2 * TILE}")
    # Building a circuit that is far too large would take minutes, and all the memory.
    reckoned = memory_needed(for_outline(blocks).games) if (blocks := outline(net)) else 0
    free = machine.free_memory()
    if reckoned > _SURELY * free and mode != "map":
        require_memory(reckoned)
    netlist, tuned = net.netlist(opt), opt >= 3
    if mode == "map":
        return build_level(netlist, tuned)
    if mode == "auto" and not memory_shortfall(memory_needed([take_census(netlist)])):
        try:
            return build_level(netlist, tuned)
        except RangeError:
            pass
    netlist = in_one_tic(net, netlist)
    tiling = partition(netlist, tile_lines and tile_lines // 2)
    taken = max(free - machine.free_memory(), 0)  # by the circuit, which the sum counts too
    require_memory(memory_needed(tile_games(tiling)) - taken)
    return build_tiles(netlist, tiling, tuned)


def in_one_tic(net: Net, netlist: Netlist) -> Netlist:
    """Tiles take their turns in order anyway, so opt 0's layer a tic has nothing to show."""
    return netlist if netlist.tics == 1 else net.netlist(1)


def games_of(layout: Layout) -> list[Census]:
    return tile_games(layout.tiling) if isinstance(layout, Tiles) else [take_census(layout.netlist)]


def tile_games(tiling: Tiling) -> list[Census]:
    return [take_census(tiling.parts[part]) for part, _ in set(seats(tiling, machine.cores()))]


def memory_needed(games: Sequence[Census]) -> float:
    """For the engines, and for what Python builds to run them."""
    return Costs.here().memory(games, machine.cores()) + HOST_BYTES_A_LINE * sum(game.lines for game in games)
