"""The museum's main hall. Its scripts light pads, print and switch pictures; they add nothing up."""

from dataclasses import replace
from itertools import product

import numpy as np

from doomformer.backend.site import Box, Point
from doomformer.exhibits.museum.reader import LETTERS, MUTANT
from doomformer.wad import acs
from doomformer.wad.plan import SKY, Edge, Sector
from doomformer.wad.plan import SOUTH as SOUTH_EDGE
from doomformer.world import art, fixtures
from doomformer.world.actions import Bars
from doomformer.world.art import SEGMENT_ENDS
from doomformer.world.scenery import GALLERY_SOUTH, look_down
from doomformer.world.world import World

WEST, SOUTH, EAST, NORTH = 128, -1088, 1152, -320
MIDDLE = (WEST + EAST) // 2
START, PITCH = (MIDDLE, SOUTH - 76), 10
"""He looks down by so many degrees."""
MUTATE, READ, RESTORE = ((MIDDLE + east, SOUTH - 16) for east in (-56, 0, 56))
"""Consoles at the top of the stairs, from where the pads, the dolls and the answer are all in sight."""
AISLE = 136
"""From the middle of the hall to the ways down, which lead past the pads."""
ANNOUNCEMENT = "READ "
_SEGMENT, _DIGIT_TOP = 144, -560
_PASSAGE, _CEILING = 80, 320
_HUD = 480, 300

_HOW_TO_PLAY = (
    "Step on the pads to light the segments of a digit, then press READ. Each digit scores a point for "
    "every segment, lit or dark, that matches its own. The first of the best scores wins."
)
_HOW_IT_WORKS = (
    "Go through to the gallery. Each marine in the pit is a voodoo doll, and his place on his lane is his "
    "value. When he crosses a stripe, it pushes other dolls by a weight. No script does the sums."
)
_SURGERY = (
    "Light a, b and c for a 7. MUTATE turns the weight from a to 7 from +1 to -1: the gate doll steps to 2, "
    "the score of 7 falls back by 2, and READ says 1."
)


def pad_middle(letter: str) -> Point:
    x0, y0, x1, y1 = SEGMENT_ENDS[letter]
    return MIDDLE + (x0 + x1 - 1) * _SEGMENT // 2, _DIGIT_TOP - (y0 + y1) * _SEGMENT // 2


def main_hall(world: World) -> None:
    _shell(world)
    for index, letter in enumerate(LETTERS):
        world.pad(_pad_box(letter), ("pad", index), letter, toggle=True)
    scores = [world.value(("score", digit)) for digit in range(10)]
    _north_wall(world, scores)
    _camera_station(world)
    _signs(world)
    _hud(world, scores)
    # His gun would hide the pads.
    world.follow(acs.check_inventory("Pistol"), on=lambda script: script.do(acs.clear_inventory()))


def furnished_room(world: World, box: Box, carpet: str, ceiling: int = 208) -> Sector:
    """In the museum's style: a panelled room under a dark coffer, against which the HUD can be read."""
    west, south, east, north = box
    room = world.room(
        box, ceiling=ceiling, floor_texture="FLOOR5_4", ceiling_texture="CEIL1_1", wall="PANEL6", light=208
    )
    coffer = replace(room, ceiling=ceiling + 48, ceiling_texture="CEIL5_1", floor_texture=carpet, light=224)
    world.paint((west + 128, south + 128, east - 128, north - 128), coffer, Edge(texture="METAL6"))
    return room


def _shell(world: World) -> None:
    hall = furnished_room(world, (WEST, SOUTH, EAST, NORTH), "FLOOR7_2", _CEILING)
    for x, y in product((WEST + 128, EAST - 128), (SOUTH + 128, NORTH - 128)):
        world.thing("short lamp", x, y)
    passage = replace(hall, ceiling=128, ceiling_texture="TLITE6_6", floor_texture="SLIME15", light=208)
    for west in (WEST, EAST - _PASSAGE):
        world.paint((west, NORTH, west + _PASSAGE, GALLERY_SOUTH), passage)
    dais = replace(
        hall, floor=-16, ceiling=_CEILING + 96, floor_texture="FLAT20", ceiling_texture=SKY, light=224
    )
    x, top, bottom = _SEGMENT + 32, _DIGIT_TOP + 80, _DIGIT_TOP - 2 * _SEGMENT - 80
    side = [(x - 64, top), (x, top - 64), (x, bottom + 64), (x - 64, bottom)]
    octagon = [(MIDDLE + dx, y) for dx, y in side] + [(MIDDLE - dx, y) for dx, y in reversed(side)]
    world.paint(octagon, dais, Edge(texture="SHAWN2"))
    # He starts at the top of some stairs, from where the pads can be read as a digit.
    for step in range(1, 7):
        tread = replace(hall, floor=12 * step, floor_texture="FLOOR1_6", wall="STEP5")
        world.paint((MIDDLE - 176, SOUTH, MIDDLE + 176, SOUTH + 140 - 20 * step), tread)
    porch = replace(hall, floor=72, light=240, floor_texture="FLOOR1_6", ceiling_texture="TLITE6_6")
    world.paint((MIDDLE - 176, SOUTH - 128, MIDDLE + 176, SOUTH), porch)
    title = fixtures.picture_edge(world.site.pictures.add(art.sign("DOOMFORMER", "", 448, 64)))
    beam = replace(hall, ceiling=_CEILING - 64, light=255)
    world.paint((MIDDLE - 224, NORTH - 16, MIDDLE + 224, NORTH - 8), beam, {SOUTH_EDGE: title})
    world.start(*START)
    look_down(world.scripts, PITCH)


def _pad_box(letter: str) -> Box:
    (x, y), long, short = pad_middle(letter), _SEGMENT // 2 - 24, 22
    dx, dy = (long, short) if letter in "adg" else (short, long)
    return x - dx, y - dy, x + dx, y + dy


def _north_wall(world: World, scores: list[acs.Expr]) -> None:
    world.bars("scoreboard", (EAST - 180, NORTH), "0123456789", pitch=18, height=160)
    world.on("score", Bars("scoreboard", span=(0, 7)))
    display = world.digit("reading", (WEST + 164, NORTH), height=192, above=24)
    world.monitor((MIDDLE - 16, NORTH), ["pad", "score"], width=480, height=240, above=8)

    # The winner's doll raises this light by his digit.
    winner = world.gauge(world.taps.find("y"), np.arange(10))
    press = world.console(READ, "READ")
    display.show(press, 0, winner)
    press.do(acs.set_hud_size(*_HUD))
    press.do(acs.set_font("BIGFONT"))
    press.hud("DOOM READS ", winner, id=1, x=240.4, y=192.0, colour="gold", seconds=3)
    press.log(ANNOUNCEMENT, winner, *(part for score in scores for part in (" ", score)))

    # A reading stands until an input changes.
    pads = world.gauge(world.taps.find("pad"), 2 ** np.arange(7))
    inputs, read_for = pads + 128 * world.value("mutate"), world.variable()
    press.set(read_for, inputs)
    world.follow(inputs != read_for, on=lambda script: display.show(script, 0, -1))


def _camera_station(world: World) -> None:
    world.monitor((EAST, -520), "gate", width=192, height=96, above=20)
    world.console(MUTATE, "MUTATE", "mutate", to=1)
    world.sign((EAST, -704), "SURGERY", _SURGERY, width=128, height=104, above=20)
    world.console(RESTORE, "RESTORE", "mutate", to=0)
    world.monitor((EAST, -888), ("score", MUTANT), width=192, height=96, above=20)


def _signs(world: World) -> None:
    world.sign((WEST, -936), "A NETWORK TO WALK ON", _HOW_TO_PLAY, width=192, height=96)
    world.sign((WEST, -472), "A DOLL IS A NUMBER", _HOW_IT_WORKS, width=192, height=96)
    welcome = world.scripts.script(kind=acs.OPEN)
    welcome.do(acs.set_hud_size(*_HUD))
    welcome.hud("Walk on the pads to light a digit, then USE READ", id=1, x=240.4, y=40.0, seconds=10)


def _hud(world: World, scores: list[acs.Expr]) -> None:
    script = world.every_tic()
    script.do(acs.set_hud_size(*_HUD))
    script.hud("DIGIT\nSCORE", id=10, x=130.1, y=6.1, colour="gray")
    for digit, score in enumerate(scores):
        with script.if_(world.value(("gap", digit)) == 0):
            script.hud(digit, "\n", score, id=11 + digit, x=186.4 + 18 * digit, y=6.1, colour="gold")
        with script.else_():
            script.hud(digit, "\n", score, id=11 + digit, x=186.4 + 18 * digit, y=6.1, colour="white")
    with script.if_(world.value("mutate")):
        script.hud("MUTATED", id=21, x=240.4, y=24.1, colour="red", seconds=0.1)
