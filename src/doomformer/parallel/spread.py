"""One net's tiles on the nodes of a Ray cluster. No machine needs room for all the maps."""

from functools import partial
from typing import Any

from doomformer import machine
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.compiler.size import size_of
from doomformer.compiler.stages import Options
from doomformer.compiler.tiles import Games, Tiles, seats
from doomformer.errors import InputError
from doomformer.extras import require
from doomformer.lowering.partition import Partition, kernel_netlist
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.net import Net
from doomformer.progress import progress
from doomformer.runtime.compiling import brain_class


def spread(
    net: Net,
    address: str | None = None,
    opt: int = DEFAULT_OPT,
    *,
    weights: Weights = "auto",
    tile_lines: int | None = None,
) -> Any:
    """As `compile(net, mode="tiles")`, with the games shared among a Ray cluster's nodes by their memory.

    It joins the cluster at `address`, or starts a local one. If a node dies, the others take over its tiles.
    """
    require("ray", "ray")
    if not isinstance(net, GraphNet):
        raise InputError(f"only layered nets can be spread, and this is {net!r}; use df.compile")
    options = Options(opt, weights, "tiles", tile_lines)
    made = Partition(net.graph, weights, options.tile_steps, machine.cores())
    recipes = [partial(kernel_netlist, *kernel, opt) for kernel in made.kernels]
    sizes = [size_of(recipe()) for recipe in progress(recipes, "measuring circuits")]
    tiling = made.tiling([])
    start = partial(_start, address, recipes, sizes, sorted(seats(tiling.tiles)), options.tuned)
    return brain_class(net)(net, Tiles(tiling, sizes, [], start), None, None)


def _start(*arguments: Any) -> Games:
    from doomformer.parallel.nodes import ClusterGames

    return ClusterGames(*arguments)
