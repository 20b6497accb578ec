"""One map or tiles: the choice, and what the result takes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Literal, get_args

from doomformer import machine
from doomformer.circuit import Netlist
from doomformer.circuit.builder import Weights
from doomformer.circuit.cuts import TILE
from doomformer.circuit.partition import partition
from doomformer.circuit.tiling import Tiling
from doomformer.errors import InputError, RangeError
from doomformer.level.build import Level, build_level
from doomformer.lowering.partition import Partition, kernel_netlist
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.net import Net
from doomformer.progress import progress
from doomformer.runtime import forecast
from doomformer.runtime.census import Census, take_census
from doomformer.runtime.costs import (
    HOST_BYTES_A_CONVEYOR,
    HOST_BYTES_A_LINE,
    Costs,
    memory_shortfall,
    require_memory,
)
from doomformer.runtime.forecast import Forecast
from doomformer.runtime.tiles import Tiles, build_tiles, seats

Mode = Literal["auto", "map", "tiles"]
Layout = Level | Tiles
WORTH_TILES = 1.5
"""How much faster tiles must be to be chosen over a map that fits, which one can also walk in."""
_SMALL = 2_000_000
"""A map with fewer lines and conveyors is quick enough, and keeps its one tic."""
_SURELY = 1.5
"""An estimate is never too large by this factor."""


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
    tuned, limit = opt >= 3, tile_lines and tile_lines // 2
    if mode == "map":
        if isinstance(net, GraphNet) and not is_small(whole := forecast.estimate(net.graph, weights)):
            _require_plausible([whole])
        return build_level(net.netlist(opt, weights), tuned)
    if not isinstance(net, GraphNet):
        netlist = net.netlist(opt, weights)
        if mode == "auto" and (level := _if_it_fits(netlist, tuned)):
            return level
        tiling = cut(net, netlist, limit)
    else:
        whole = forecast.estimate(net.graph, weights)

        @cache
        def in_tiles() -> tuple[Partition, Forecast]:
            made = Partition(net.graph, weights, limit, machine.cores())
            return made, forecast.for_tiles(
                made.tasks, [forecast.estimate(*kernel) for kernel in made.kernels]
            )

        may_fit = mode == "auto" and not memory_shortfall(memory_needed([whole]) / _SURELY)
        if may_fit and (
            needs_one_map or is_small(whole) or not prefers_tiles(forecast.for_map(whole), in_tiles()[1])
        ):
            with suppress(RangeError):
                if level := _if_it_fits(net.netlist(opt, weights), tuned):
                    return level
        made, expected = in_tiles()
        _require_plausible(expected.games)
        tiling = made.tiling(
            [kernel_netlist(*kernel, opt) for kernel in progress(made.kernels, "building circuits")]
        )
    require_memory(
        Costs.here().memory(tile_games(tiling), machine.cores()) + host_memory(tile_games(tiling)) / 2
    )
    return build_tiles(tiling, tuned)


def is_small(census: Census) -> bool:
    return census.lines + census.conveyors < _SMALL


def prefers_tiles(in_map: Forecast, in_tiles: Forecast) -> bool:
    """One can walk about in a single map, so tiles must be clearly faster or smaller."""
    sizes = memory_needed(in_map.games), memory_needed(in_tiles.games)
    better = in_map.pass_seconds > WORTH_TILES * in_tiles.pass_seconds or sizes[0] > WORTH_TILES * sizes[1]
    return better and not is_small(in_map.games[0]) and not memory_shortfall(sizes[1])


def cut(net: Net, netlist: Netlist, limit: int | None = None) -> Tiling:
    """For a net that is no tensor graph. It is cut as it would run in one tic."""
    plain = not netlist.conveyors and (netlist.tics == 1 or netlist.stateful)
    return partition(netlist if plain else net.netlist(1, "lines"), limit, machine.cores())


def _if_it_fits(netlist: Netlist, tuned: bool) -> Level | None:
    with suppress(RangeError):
        return (
            None if memory_shortfall(memory_needed([take_census(netlist)])) else build_level(netlist, tuned)
        )
    return None


def _require_plausible(games: Sequence[Census]) -> None:
    """Building a circuit that is far too large would take minutes, and all the memory."""
    if memory_shortfall((needed := memory_needed(games)) / _SURELY):
        require_memory(needed)


def games_of(layout: Layout) -> list[Census]:
    return tile_games(layout.tiling) if isinstance(layout, Tiles) else [take_census(layout.netlist)]


def tile_games(tiling: Tiling) -> list[Census]:
    censuses = [take_census(part) for part in tiling.parts]
    return [censuses[part] for part, _ in seats(tiling.tiles)]


def host_memory(games: Sequence[Census]) -> float:
    """What Python builds to run them."""
    return sum(HOST_BYTES_A_LINE * game.lines + HOST_BYTES_A_CONVEYOR * game.conveyors for game in games)


def memory_needed(games: Sequence[Census]) -> float:
    return Costs.here().memory(games, machine.cores()) + host_memory(games)
