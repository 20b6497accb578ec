"""What a map needs of the engine that plays it, and how it says so when that is missing."""

import numpy as np

from doomformer.circuit import Netlist
from doomformer.level.conveyors import TREAD
from doomformer.level.placement import GZDOOM_MOVE, Placement
from doomformer.wad import acs

SETTINGS = {"compat_wallrun": 0, "sv_allowcrouch": 0, "var_friction": 1, "var_pushers": 1}
"""The first two cap a doll's move at 30 units; without the third the floor does not stop it, and without the
last no current holds it against a belt's tread."""
_MESSAGE_ID = 9000


def add_settings_alarm(module: acs.Module, netlist: Netlist) -> None:
    """Once a second. The message stays, because a doll that has gone wrong stays wrong."""
    script = module.script(kind=acs.OPEN)
    with script.while_(1):
        for name, needed in SETTINGS.items():
            if name == "var_pushers" and not netlist.conveyors:
                continue
            with script.if_((acs.get_cvar(name) != 0) != needed):
                advice = f"THE DOLLS ARE NOT COMPUTING.\nSet {name} to {needed} and restart the map."
                script.do(acs.set_hud_size(400, 250))
                script.hud(advice, id=_MESSAGE_ID, x=200.4, y=80.0, colour="red")
                script.log("hostile setting: ", name)
                script.stop()
        script.delay(35)


def vizdoom_only(netlist: Netlist, placement: Placement) -> str | None:
    """Why GZDoom cannot be trusted with a map, if it cannot."""
    lengths = (netlist.hi - netlist.lo) * placement.scale
    lengths[np.unique(netlist.steps.dst[netlist.grain[netlist.steps.dst] > 0])] += (
        TREAD  # with the current's push
    )
    if lengths.max(initial=0) <= GZDOOM_MOVE:
        return None
    return (
        f"the lane of {netlist.describe(int(lengths.argmax()))} is {lengths.max():,.0f} units long, "
        f"and GZDoom cuts a move at {GZDOOM_MOVE:,}"
    )
