"""The museum's main hall. Its scripts light pads, print and switch pictures; they add nothing up."""

from dataclasses import replace
from itertools import product

import numpy as np

from doomformer.backend.site import Box, Point
from doomformer.exhibits.museum.reader import LETTERS, MUTANT
from doomformer.wad import acs
from doomformer.wad.plan import SKY, Edge, Sector
from doomformer.world.actions import Bars
from doomformer.world.art import SEGMENT_ENDS
from doomformer.world.scenery import GALLERY_SOUTH
from doomformer.world.world import World

WEST, SOUTH, EAST, NORTH = 128, -1088, 1152, -320
MIDDLE = (WEST + EAST) // 2
START = MIDDLE, SOUTH
READ, MUTATE, RESTORE = (736, NORTH), (EAST, -600), (EAST, -808)
ANNOUNCEMENT = "READ "
_SEGMENT, _DIGIT_TOP = 144, -560
_PASSAGE = 96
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
    "score[7] falls back by 2, and READ says 1."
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


def furnished_room(world: World, box: Box, carpet: str) -> Sector:
    """In the museum's style: a panelled room under a lit coffer."""
    west, south, east, north = box
    room = world.room(
        box, ceiling=208, floor_texture="FLOOR5_4", ceiling_texture="CEIL1_1", wall="PANEL6", light=208
    )
    coffer = replace(room, ceiling=256, ceiling_texture="CEIL3_4", floor_texture=carpet, light=224)
    world.paint((west + 128, south + 128, east - 128, north - 128), coffer, Edge(texture="METAL6"))
    return room


def _shell(world: World) -> None:
    hall = furnished_room(world, (WEST, SOUTH, EAST, NORTH), carpet="FLOOR7_2")
    for x, y in product((WEST + 128, EAST - 128), (SOUTH + 128, NORTH - 128)):
        world.thing("short lamp", x, y)
    passage = replace(hall, ceiling=128, ceiling_texture="TLITE6_6", floor_texture="SLIME15", light=208)
    for west in (WEST, EAST - _PASSAGE):
        world.paint((west, NORTH, west + _PASSAGE, GALLERY_SOUTH), passage)
    dais = replace(hall, floor=-16, ceiling=304, floor_texture="FLAT20", ceiling_texture=SKY, light=224)
    x, top, bottom = _SEGMENT + 32, _DIGIT_TOP + 80, _DIGIT_TOP - 2 * _SEGMENT - 80
    side = [(x - 64, top), (x, top - 64), (x, bottom + 64), (x - 64, bottom)]
    octagon = [(MIDDLE + dx, y) for dx, y in side] + [(MIDDLE - dx, y) for dx, y in reversed(side)]
    world.paint(octagon, dais, Edge(texture="SHAWN2"))
    # He starts at the top of some stairs, from where the pads can be read as a digit.
    for step in range(1, 7):
        tread = replace(hall, floor=12 * step, floor_texture="FLOOR1_6", wall="STEP5")
        world.paint((MIDDLE - 96, SOUTH, MIDDLE + 96, SOUTH + 140 - 20 * step), tread)
    porch = replace(hall, floor=72, floor_texture="FLOOR1_6", ceiling_texture="TLITE6_6")
    world.paint((MIDDLE - 96, SOUTH - 96, MIDDLE + 96, SOUTH), porch)
    world.start(*START)


def _pad_box(letter: str) -> Box:
    (x, y), long, short = pad_middle(letter), _SEGMENT // 2 - 24, 22
    dx, dy = (long, short) if letter in "adg" else (short, long)
    return x - dx, y - dy, x + dx, y + dy


def _north_wall(world: World, scores: list[acs.Expr]) -> None:
    world.bars("scoreboard", (408, NORTH), "0123456789", height=112)
    world.on("score", Bars("scoreboard", span=(0, 7)))
    display = world.digit("reading", (MIDDLE, NORTH), height=144, above=24)
    world.monitor((912, NORTH), "score", width=224, height=144, above=24)

    # The winner's doll raises this light by his digit.
    winner = world.gauge(world.taps.find("y"), np.arange(10))
    press = world.switch(READ, "READ")
    display.show(press, 0, winner)
    press.do(acs.set_hud_size(*_HUD))
    press.do(acs.set_font("BIGFONT"))
    press.hud("DOOM READS ", winner, id=1, x=240.4, y=250.0, colour="gold", seconds=3)
    press.log(ANNOUNCEMENT, winner, *(part for score in scores for part in (" ", score)))

    # A reading stands until an input changes.
    pads = world.gauge(world.taps.find("pad"), 2 ** np.arange(7))
    inputs, read_for = pads + 128 * world.value("mutate"), world.variable()
    press.set(read_for, inputs)
    world.follow(inputs != read_for, on=lambda script: display.show(script, 0, -1))


def _camera_station(world: World) -> None:
    world.monitor((EAST, -456), "gate", width=192, height=96, above=20)
    world.switch(MUTATE, "MUTATE", "mutate", to=1)
    world.sign((EAST, -704), "SURGERY", _SURGERY, width=128, height=104, above=20)
    world.switch(RESTORE, "RESTORE", "mutate", to=0)
    world.monitor((EAST, -952), ("score", MUTANT), width=192, height=96, above=20)


def _signs(world: World) -> None:
    world.sign((WEST, -936), "A NETWORK TO WALK ON", _HOW_TO_PLAY, width=192, height=96)
    world.sign((WEST, -472), "A DOLL IS A NUMBER", _HOW_IT_WORKS, width=192, height=96)
    world.sign((MIDDLE, SOUTH - 96), "DOOMFORMER", width=176, height=40, above=48)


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
        script.hud("MUTATED", id=21, x=240.4, y=28.1, colour="red", seconds=0.1)
