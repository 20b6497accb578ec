"""From a net to a Brain."""

from pathlib import Path
from typing import Any, overload

from doomformer.circuit import Circuit
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.engine.game import Setup
from doomformer.errors import InputError
from doomformer.files import PathLike
from doomformer.level.build import build_level
from doomformer.level.world import Actions, WorldBuilder
from doomformer.nets.custom import CircuitNet
from doomformer.nets.net import Net
from doomformer.nets.transformer import Transformer
from doomformer.runtime.brain import Brain
from doomformer.runtime.layout import Layout, Mode, lay_out
from doomformer.runtime.text import TextBrain
from doomformer.wad.container import check_map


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
    if wad is not None:
        check_map(wad)
    one_map = not (wad is None and world is None and actions is None)
    if one_map and mode not in ("auto", "map"):
        raise InputError(f"a WAD or a world is one map, and mode is {mode!r}; leave one of them out")

    in_world = not (world is None and actions is None)

    def build(mapped: Net, needs_one_map: bool = False) -> Layout:
        if one_map:
            return build_level(mapped.netlist(opt, weights, in_world), opt >= 3, world, actions)
        return lay_out(mapped, opt, weights, mode, tile_lines, needs_one_map)

    brain = TextBrain if isinstance(net, Transformer) else Brain
    if wad is not None:
        return brain(net, build(net), Path(wad).absolute(), setup)
    return brain(net, build(net, setup is not None), None, setup, build)


def as_net(net: Net | Circuit) -> Net:
    if isinstance(net, Circuit):
        net = CircuitNet(net)
    if not isinstance(net, Net):
        raise InputError(
            f"cannot compile a {type(net).__name__}; give a net, such as df.MLP or df.load(path)"
        )
    return net
