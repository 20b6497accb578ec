"""The colour of each doll, which shows how high it stands, so that a picture can be seen among them."""

import numpy as np

from doomformer.arrays import Ints
from doomformer.backend.port import BATCH, UNIT
from doomformer.circuit import Netlist
from doomformer.exhibits.desk.dolls import FIRST_TIC, Dolls
from doomformer.exhibits.desk.pace import Pace
from doomformer.nets.desk import LATCHES
from doomformer.wad import acs

_RAMPS = (
    ((0.0, 0.0, 0.1), (0.6, 0.7, 1.5)),
    ((0.0, 0.08, 0.0), (0.5, 1.3, 0.5)),
    ((0.25, 0.25, 0.0), (1.6, 1.8, 0.4)),
    ((0.7, 0.45, 0.0), (2.0, 2.0, 0.6)),
    ((0.95, 0.85, 0.3), (2.0, 2.0, 2.0)),
)
"""From a low doll to a high one: what black and white turn into."""
_DIMMED = 0.3
_BATCHES_A_TIC = 2


def colour_dolls(dolls: Dolls, pace: Pace, seen: Ints) -> None:
    """`seen` has their values for the examples. While the net is slowed, only the working layer is lit."""
    world, netlist, levels = dolls.world, dolls.netlist, len(_RAMPS)
    least, most = _ranges(netlist, seen)
    start = (world.placement.x(slice(None), least) * UNIT).astype(np.int64)
    rise = np.maximum((most - least) * world.placement.scale * UNIT / (levels - 1), 1).astype(np.int64)
    starts, rises = world.scripts.array((start - rise // 2).tolist()), world.scripts.array(rise.tolist())
    beats = world.scripts.array(np.cumsum(np.array(netlist.layers) == LATCHES)[netlist.layer].tolist())

    batch = world.scripts.script(args=1)
    (doll,) = batch.args
    batch.do(acs.set_activator(dolls.tids[doll]))
    with batch.do_while(acs.set_activator(0, acs.AAPTR_TRACER)):
        level = batch.local((acs.get_actor_x(0) - starts[doll]) // rises[doll])
        with batch.if_(level < 0):
            batch.set(level, 0)
        with batch.if_(level >= levels):
            batch.set(level, levels - 1)
        dimmed = pace.slow & (beats[doll] != pace.beat)
        batch.special(acs.Special.THING_SET_TRANSLATION, 0, level + dimmed * levels + 1)
        batch.set(doll, doll + 1)

    script = world.scripts.script(kind=acs.OPEN)
    for number, ramp in enumerate(np.concatenate([_RAMPS, np.multiply(_RAMPS, _DIMMED)]), 1):
        script.do(acs.start_translation(number))
        script.do(acs.translate_to_ramp(0, 255, *map(acs.fixed, ramp.flat)))
        script.do(acs.end_translation())
    script.delay(FIRST_TIC)
    turn, batches = script.local(0), -(-netlist.size // BATCH)
    with script.while_(1):
        with script.count(min(_BATCHES_A_TIC, batches)):
            script.do(acs.execute_with_result(batch, turn * BATCH))
            script.set(turn, (turn + 1) % batches)
        script.delay(1)


def _ranges(netlist: Netlist, seen: Ints) -> tuple[Ints, Ints]:
    """A doll is dark up to its first threshold. Those of one value, or one feature map, share a scale."""
    steps = netlist.steps
    first = netlist.hi + 1
    np.minimum.at(first, steps.src, steps.threshold)
    least = np.maximum(seen.min(0), np.where(first > seen.max(0), netlist.lo, first - 1))
    most = seen.max(0)
    for value in (*netlist.inputs.values(), *netlist.values.values()):
        own = value.dolls[-1]
        for group in own.reshape(-1, own.shape[-2] * own.shape[-1]) if own.ndim > 2 else [own.ravel()]:
            if group.size:
                least[group], most[group] = np.median(least[group]), np.quantile(most[group], 0.9)
    return least, np.maximum(most, least + 1)
