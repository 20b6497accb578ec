"""From a net to its maps.

    choose      one map or tiles, by what the operators' costs say of each
    partition   for tiles: the graph as kernels, and the copies between them
    lower       each graph to a circuit, which `Circuit.build` orders and optimises into a netlist
    schedule    the netlist in stages, a tic for each matrix of conveyors
    lay out     the netlist as a level

The last two are `build_level`.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, get_args

from doomformer import machine
from doomformer.circuit import Netlist
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.circuit.cuts import TILE
from doomformer.circuit.partition import partition
from doomformer.circuit.tiling import Tiling
from doomformer.compiler import forecast
from doomformer.compiler.census import Census, take_census
from doomformer.compiler.costs import memory_needed, memory_shortfall, require_memory
from doomformer.compiler.forecast import is_small, prefers_tiles
from doomformer.compiler.level import MAX_LINES, MAX_SECTORS, Level, build_level
from doomformer.compiler.tiles import Tiles, build_tiles
from doomformer.errors import InputError, RangeError
from doomformer.lowering.partition import Partition, kernel_netlist
from doomformer.nets.desk import DeskNet
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.net import Net
from doomformer.progress import progress
from doomformer.world.world import Actions, WorldBuilder

Mode = Literal["auto", "map", "tiles"]
Layout = Level | Tiles
_SURELY = 1.5
"""An estimate is never too large by this factor."""


@dataclass(frozen=True)
class Options:
    """See `df.compile`."""

    opt: int = DEFAULT_OPT
    weights: Weights = "auto"
    mode: Mode = "auto"
    tile_lines: int | None = None
    world: WorldBuilder | None = None
    actions: Actions | None = None
    wants_one_map: bool = False
    """Then "auto" gives tiles only if a map does not fit."""

    def __post_init__(self) -> None:
        if self.mode not in get_args(Mode):
            raise InputError(f"mode is {self.mode!r}; choose 'auto', 'map' or 'tiles'")
        if self.tile_lines is not None and (not isinstance(self.tile_lines, int) or self.tile_lines < 2):
            raise InputError(f"tile_lines is {self.tile_lines!r}; give a whole number, such as {2 * TILE}")

    @property
    def tuned(self) -> bool:
        return self.opt >= 3

    @property
    def tile_steps(self) -> int | None:
        return self.tile_lines and self.tile_lines // 2


def build(net: Net, options: Options) -> Layout:
    if options.mode == "map":
        return _level(net, _lowered(net, options), options)
    if options.mode == "auto" and _chooses_one_map(net, options):
        with suppress(RangeError):  # it is past a map's limits after all
            netlist = _lowered(net, options)
            require_memory(memory_needed([take_census(netlist)]))
            return _level(net, netlist, options)
    return build_tiles(partitioned(net, options), options.tuned)


def _chooses_one_map(net: Net, options: Options) -> bool:
    if not isinstance(net, GraphNet):
        return True
    whole = forecast.estimate(net.graph, options.weights)
    if whole.sectors > MAX_SECTORS or memory_shortfall(memory_needed([whole]) / _SURELY):
        return False
    if options.wants_one_map or is_small(whole):
        return True
    return not prefers_tiles(forecast.for_map(whole), forecast.for_partition(_kernels(net, options)))


def partitioned(net: Net, options: Options) -> Tiling:
    """A net that is no tensor graph is cut as a netlist, as it would run in one tic."""
    if not isinstance(net, GraphNet):
        return partition(net.netlist(max(options.opt, 1), "lines"), options.tile_steps, machine.cores())
    made = _kernels(net, options)
    _refuse_early(forecast.for_partition(made).games)
    return made.tiling(
        [kernel_netlist(*kernel, options.opt) for kernel in progress(made.kernels, "building circuits")]
    )


def _kernels(net: GraphNet, options: Options) -> Partition:
    return Partition(net.graph, options.weights, options.tile_steps, machine.cores())


def _lowered(net: Net, options: Options) -> Netlist:
    own = net.net if isinstance(net, DeskNet) else net
    if isinstance(own, GraphNet) and not is_small(whole := forecast.estimate(own.graph, options.weights)):
        if own is not net and whole.lines > MAX_LINES * _SURELY:
            raise RangeError(
                f"a level is one map, which holds {MAX_LINES:,} lines, and this net needs about "
                f"{round(whole.lines, -6):,}; use a smaller net, or run this one in tiles"
            )
        _refuse_early([whole])
    return net.netlist(
        options.opt, options.weights, in_world=not (options.world is None and options.actions is None)
    )


def _level(net: Net, netlist: Netlist, options: Options) -> Level:
    labels = net.labels if isinstance(net, DeskNet) else None
    return build_level(netlist, options.tuned, options.world, options.actions, labels)


def _refuse_early(games: Sequence[Census]) -> None:
    """Building a circuit that is far too large would take minutes, and all the memory."""
    if memory_shortfall((needed := memory_needed(games)) / _SURELY):
        require_memory(needed)


def games_of(layout: Layout) -> list[Census]:
    return layout.games if isinstance(layout, Tiles) else [take_census(layout.netlist)]
