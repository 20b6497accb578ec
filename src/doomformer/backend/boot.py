"""How a map starts itself, with no script.

A player start carries no TID, so the arena begins as a conveyor that carries each doll north over a line
that gives it one. The boot doll, on a conveyor in a booth of its own, then stops the arena, and in the
circuit's first tic gives the registers the push that sets them going. Before that it starts the belts'
tread, and hands out the TIDs that dolls share.
"""

from dataclasses import replace

import numpy as np

from doomformer.arrays import Ints
from doomformer.backend import conveyors
from doomformer.backend.placement import BLOCK, Placement
from doomformer.backend.site import Site
from doomformer.backend.triggers import Triggers, thrust
from doomformer.circuit import Netlist
from doomformer.wad.plan import Sector, rectangle
from doomformer.wad.specials import Special
from doomformer.wad.udmf import Field, TextMap

BOOT_TICS = 5
"""The circuit's first tic is the one after these."""
BOOT_DRIFT = 1
"""The conveyor carries a doll north by less than this."""
ARENA_TAGS, _BOOTH_TAG = (1, 3), 2
_BOOTH_GAP = 2 * BLOCK
"""From the arena's north side."""
_FRICTION, _PUSH, _CONVEYOR = 0x800, 0x1000, 203
_SPEED = 0.1875
"""Of the conveyor, in units a tic, on a floor that keeps no momentum."""
_PLAYER_START = 1


def arena_floor(look: Sector, number: int) -> Sector:
    """A sector that dolls can stand in."""
    return replace(look, tag=ARENA_TAGS[number], special=_FRICTION + _CONVEYOR)


def paint_booth(site: Site, placement: Placement, floor: Sector) -> None:
    south = placement.depth + _BOOTH_GAP
    site.paint(rectangle(0, south, BLOCK, south + BLOCK), replace(floor, tag=_BOOTH_TAG))


def shelf(placement: Placement) -> tuple[int, int]:
    """A place in the void, east of the booth, that nothing comes near."""
    return 4 * BLOCK, placement.depth + _BOOTH_GAP + BLOCK // 2


def lay_dolls(
    textmap: TextMap, floors: list[Sector], netlist: Netlist, placement: Placement, tids: Ints
) -> None:
    """Every doll at rest, then the boot doll. Things take their turns in the order of the map."""
    x = placement.x(slice(None), netlist.rest)
    textmap.add("thing", x=x, y=placement.y, type=_PLAYER_START, single=True)
    just_north = placement.y.astype(np.float64) + _SPEED / 2
    Triggers(textmap, floors[0]).northward(x, just_north, special=Special.THING_CHANGE_TID, arg1=tids)

    booth_x, booth_y = BLOCK // 2, placement.depth + _BOOTH_GAP + BLOCK // 2
    textmap.add("thing", x=booth_x, y=booth_y, type=_PLAYER_START, single=True)

    def in_tic(
        tic: int, count: int = 1, floor: Sector = floors[0], bits: int = _FRICTION, /, **fields: Field
    ) -> None:
        # A transfer copies the special and the floor texture of the line's own sector.
        booth = Triggers(textmap, replace(floor, tag=0, special=bits))
        booth.northward(np.full(count, booth_x), np.full(count, booth_y + (tic - 0.5) * _SPEED), **fields)

    tags = np.array([*(floor.tag for floor in floors), _BOOTH_TAG])
    in_tic(0, tags.size, special=Special.SECTOR_SET_FRICTION, arg0=tags, arg1=-1000)
    # The conveyor also scrolls the floor's picture, for ever. These lines, read at loading, scroll it back.
    in_tic(0, len(floors), special=Special.SCROLL_FLOOR, arg0=tags[:-1], arg3=128, arg4=64)
    for floor in floors:
        in_tic(2, 1, floor, special=Special.FLOOR_TRANSFER_TRIGGER, arg0=floor.tag)
    if netlist.conveyors:
        in_tic(3, 1, floors[0], _PUSH, special=Special.FLOOR_TRANSFER_TRIGGER, arg0=conveyors.CURRENT_TAG)
        in_tic(3, **conveyors.MOVE_FLOOR, arg0=conveyors.STARTER_TAG, arg2=conveyors.STARTER_HEIGHT)
    # By then the host has linked the dolls by their own TIDs.
    shared = tids[placement.sharing.listens_to]
    if (changes := shared != tids).any():
        in_tic(
            BOOT_TICS,
            changes.sum(),
            special=Special.THING_CHANGE_TID,
            arg0=tids[changes],
            arg1=shared[changes],
        )
    in_tic(BOOT_TICS + 1, special=Special.FLOOR_TRANSFER_TRIGGER, arg0=_BOOTH_TAG)
    push = netlist.drift() * placement.scale
    in_tic(BOOT_TICS + 1, int(np.count_nonzero(push)), **thrust(push[push != 0], tids[push != 0]))
