"""The pad in the floor, the marine's pen, and the copies that show him his drawing."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from doomformer.exhibits.digits import SIDE
from doomformer.wad import acs
from doomformer.world import art
from doomformer.world.actions import Light
from doomformer.world.things import PLAYER_TID
from doomformer.world.world import World

CELL = 24
"""A marine runs less than this in a tic, so his line has no gaps."""
WEST, NORTH = 240, -640
EAST, SOUTH = WEST + SIDE * CELL, NORTH - SIDE * CELL
HUD = 384, 288
HUD_LEFT, HUD_TOP, _HUD_CELL = 2, 188, 2
_DARK, _LIT = 72, 255
_FIRST_HUD_ID = 100
_LOOKS = ((0, 0, 71), art.GREEN, art.RED, art.WHITE)
"""Paper and ink, and then the same under the pen."""


def lay(world: World) -> list[int]:
    """Each cell is lit by its input doll's lines. Gives their tags."""
    around = world.site.room_at(WEST, NORTH, "the pad")
    fit = {"xscalefloor": 32 / CELL, "yscalefloor": 32 / CELL}
    fit |= {"xpanningfloor": float(-WEST), "ypanningfloor": float(NORTH)}
    look = replace(around, floor_texture=world.site.pictures.add(_tile(art.GREEN, 32)), extra=fit)
    tags = []
    for pixel in range(SIDE * SIDE):
        x, y = WEST + pixel % SIDE * CELL, NORTH - pixel // SIDE * CELL
        world.paint((x, y - CELL, x + CELL, y), cell := replace(look, tag=world.site.tag()))
        world.site.name(name := f"pixel {pixel}", cell)
        world.on(("x", pixel), Light(name, _DARK, _LIT))
        tags.append(cell.tag)

    pen = world.every_tic()
    column, row = _under_marine(pen)
    with (
        pen.if_(acs.get_player_input(0, acs.INPUT_BUTTONS) & acs.BT_ATTACK),
        pen.count(row + 2, start=row - 1) as down,
        pen.count(column + 2, start=column - 1) as across,
        pen.if_((across >= 0) & (across < SIDE)),
    ):
        world.write(pen, "x", 1, index=down * SIDE + across)
    return tags


def copies(world: World, lights: list[int]) -> None:
    """The screen's corner and the colours of the input dolls copy the floor, and add where the pen is."""
    dots = world.scripts.array(
        [world.site.pictures.add(Image.new("RGB", (_HUD_CELL,) * 2, c)) for c in _LOOKS]
    )
    tags, shown = world.scripts.array(lights), world.scripts.array([-1] * len(lights))
    dolls = world.scripts.array(world.taps.tids[world.taps.find("x").dolls].tolist())
    dye = world.scripts.script(kind=acs.OPEN)
    for number, colour in enumerate(np.divide(_LOOKS, 255), 1):
        dye.do(acs.start_translation(number))
        dye.do(acs.translate_to_ramp(0, 255, *map(acs.fixed, [*0.7 * colour, *2 * colour])))
        dye.do(acs.end_translation())

    script = world.every_tic()
    script.do(acs.set_hud_size(*HUD))
    column, row = _under_marine(script)
    with script.count(SIDE) as down, script.count(SIDE) as across:
        pixel, x, y = script.local(down * SIDE + across), across - column, down - row
        look = script.local((acs.get_sector_light_level(tags[pixel]) == _LIT) + 2 * (x * x + y * y <= 1))
        with script.if_(look != shown[pixel]):
            script.set(shown[pixel], look)
            script.special(acs.Special.THING_SET_TRANSLATION, dolls[pixel], look + 1)
            # A picture serves as a font with the one letter A. A tenth more aligns its top left corner.
            script.do(acs.set_font(dots[look]))
            left, top = (
                (start + _HUD_CELL * cells << 16) + acs.fixed(0.1)
                for start, cells in ((HUD_LEFT, across), (HUD_TOP, down))
            )
            script.hud("A", id=_FIRST_HUD_ID + pixel, x=left, y=top, colour="untranslated")


def _under_marine(script: acs.Script) -> tuple[acs.Variable, acs.Variable]:
    """His column and row, which go on beyond the pad. The margin makes the division round down."""
    margin = 1024
    east, south = (acs.get_actor_x(PLAYER_TID) >> 16) - WEST, NORTH - 1 - (acs.get_actor_y(PLAYER_TID) >> 16)
    column, row = (script.local((units + margin * CELL) // CELL - margin) for units in (east, south))
    return column, row


def _tile(colour: art.Colour, side: int) -> Image.Image:
    return ImageOps.expand(
        Image.new("RGB", (side - 2, side - 2), colour), 1, tuple(c * 2 // 3 for c in colour)
    )
