"""What a map needs of the engine that plays it, and how it says so when that is missing."""

import numpy as np

from doomformer.arrays import Bools, Floats
from doomformer.backend.conveyors import TREAD
from doomformer.backend.placement import GZDOOM_MOVE, Placement
from doomformer.circuit import Netlist
from doomformer.wad import acs

SETTINGS = {"compat_wallrun": 0, "sv_allowcrouch": 0, "var_friction": 1, "var_pushers": 1}
"""The first two cap a doll's move at 30 units; without the third the floor does not stop it, and without the
last no current holds it against a belt's tread."""
BOOT_SETTINGS = {"compat_ravenscroll": 0}
"""It changes the speed of the conveyor that times the boot, and so matters only then."""
_MESSAGE_ID = 9000


def add_settings_alarm(module: acs.Module, netlist: Netlist) -> None:
    """Once a second. The message stays, because a doll that has gone wrong stays wrong."""
    script = module.script(kind=acs.OPEN)

    def require(name: str, needed: int) -> None:
        with script.if_((acs.get_cvar(name) != 0) != needed):
            advice = f"THE DOLLS ARE NOT COMPUTING.\nSet {name} to {needed} and restart the map."
            script.do(acs.set_hud_size(400, 250))
            script.hud(advice, id=_MESSAGE_ID, x=200.4, y=80.0, colour="red")
            script.log("hostile setting: ", name)
            script.stop()

    for name, needed in BOOT_SETTINGS.items():
        require(name, needed)
    with script.while_(1):
        for name, needed in SETTINGS.items():
            if name != "var_pushers" or netlist.conveyors:
                require(name, needed)
        script.delay(35)


def vizdoom_only(netlist: Netlist, placement: Placement) -> str | None:
    """Why GZDoom cannot be trusted with a map, if it cannot."""
    steps, scale = netlist.steps, placement.scale
    thrusts = np.bincount(steps.dst, np.abs(steps.weight), netlist.size) * scale
    speeds = top_speeds((netlist.hi - netlist.lo) * scale, thrusts, netlist.grain > 0)
    if speeds.max(initial=0) <= GZDOOM_MOVE:
        return None
    return (
        f"{netlist.describe(int(speeds.argmax()))} may move {speeds.max():,.0f} units in a tic, "
        f"and GZDoom cuts a move at {GZDOOM_MOVE:,}"
    )


def top_speeds(lengths: Floats, thrusts: Floats, rides: Bools) -> Floats:
    """Of dolls with lanes so long, whose steps add up to such thrusts.

    A rider's speed is its thrusts and the current, without its belt's carry. A thrust may have to undo that
    carry, so it can be longer than the lane.
    """
    return np.where(rides, np.minimum(thrusts, lengths + TREAD) + TREAD, lengths)
