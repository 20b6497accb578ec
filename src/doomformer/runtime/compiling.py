"""From a net to a Brain."""

from pathlib import Path
from typing import Any, overload

from doomformer.circuit import Circuit
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.compiler.stages import Mode, Options, build
from doomformer.engine.game import Setup
from doomformer.errors import InputError
from doomformer.files import PathLike
from doomformer.nets.custom import as_net
from doomformer.nets.desk import MARK, DeskNet
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.net import Net
from doomformer.nets.transformer import Transformer
from doomformer.runtime.brain import Brain
from doomformer.runtime.text import TextBrain
from doomformer.wad.container import check_map
from doomformer.world.world import Actions, WorldBuilder


@overload
def compile(net: Transformer, opt: int = ..., **options: Any) -> TextBrain: ...
@overload
def compile(net: Net | Circuit, opt: int = ..., **options: Any) -> Brain: ...
def compile(  # type: ignore[misc]
    net: Net | Circuit,
    opt: int = DEFAULT_OPT,
    *,
    weights: Weights = "auto",
    mode: Mode = "auto",
    tile_lines: int | None = None,
    wad: PathLike | None = None,
    setup: Setup | None = None,
    world: WorldBuilder | None = None,
    actions: Actions | None = None,
) -> Brain:
    """Turn a net, or a circuit built by hand, into a DOOM level.

    `opt` 0 is the literal circuit at one layer a tic, 1 runs it in one tic, 2 adds the circuit passes and 3
    tunes placement and TIDs. `wad` is a file to run as it is, in place of the map that this builds.
    `setup` gets the `vizdoom.DoomGame` before each start.
    `world` gets a `World` on which to build rooms, and `actions` ties the net's values to their parts.

    `weights` "lines" runs any depth in one tic. "conveyors" takes far less memory and a tic a layer, and
    "auto" gives them to the layers that would be large on lines.

    `mode` "auto" gives one map, unless that does not fit or tiles are clearly faster. Tiles are several maps
    of about `tile_lines` lines or fewer. "map" and "tiles" insist.
    """
    net = as_net(net)
    has_desk = wad is not None and MARK in check_map(wad) and not isinstance(net, DeskNet)
    one_map = not (wad is None and world is None and actions is None)
    if one_map and mode not in ("auto", "map"):
        raise InputError(f"a WAD or a world is one map, and mode is {mode!r}; leave one of them out")

    options = Options(opt, weights, "map" if one_map else mode, tile_lines, world, actions, setup is not None)
    brain = brain_class(net)
    if wad is not None:
        net = DeskNet(net) if has_desk else net
        return brain(net, build(net, options), Path(wad).absolute(), setup)
    return brain(net, build(net, options), None, setup, options)


def brain_class(net: Net) -> type[Brain]:
    return (
        TextBrain if isinstance(net, GraphNet) and net.port("token") and not net.port("controls") else Brain
    )
