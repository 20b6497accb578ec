"""The level: a hall with the pad in its floor, and the dolls' reading on its north wall.

Scripts move ink to the input dolls, and the dolls' values to the displays. They work nothing out.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from doomformer.circuit.builder import Weights
from doomformer.engine.game import Setup
from doomformer.errors import InputError
from doomformer.exhibits.digits import SIDE
from doomformer.exhibits.draw import pad
from doomformer.nets.loading import MODELS, load
from doomformer.runtime.brain import Brain
from doomformer.runtime.compiling import compile
from doomformer.wad import acs
from doomformer.wad.plan import SKY, Edge, Sector
from doomformer.world import art
from doomformer.world.actions import Bars
from doomformer.world.scenery import GALLERY_SOUTH
from doomformer.world.world import Staged, World

MIDDLE = (pad.WEST + pad.EAST) // 2
EAST, NORTH, SOUTH = 2 * MIDDLE, pad.NORTH + 288, pad.SOUTH - 128
READ_SWITCH, CLEAR_SWITCH = (pad.EAST + 88, pad.NORTH), (pad.WEST - 88, pad.NORTH)
ANNOUNCEMENT = "final answer: "
"""What READ logs, before the digit."""
_CEILING = 320
_SCORES = (-64, 112)
"""From an empty bar to a full one."""
_ANSWER_ID, _NEWS_ID = 1, 2
_HOW = (
    "Hold FIRE and walk to paint a digit, with its top towards the screens. "
    "USE READ when it is done, and CLEAR to begin again."
)
_WHO = (
    "The large screen shows the voodoo dolls of a neural network, one for every pixel and neuron. "
    "They read your drawing 35 times a second."
)


def open_studio(opt: int, setup: Setup | None = None, weights: Weights = "auto") -> Brain:
    if opt == 0:
        raise InputError("the pad is read in every tic, and opt 0 takes a tic a layer; choose --opt 1 to 3")
    return compile(
        load(MODELS / "draw.npz"), opt, weights=weights, world=Staged(studio, picture=True), setup=setup
    )


def studio(world: World) -> None:
    _hall(world)
    lights = pad.lay(world)
    pad.copies(world, lights)
    world.monitor((MIDDLE, NORTH), "x", width=448, height=304, above=8)
    world.bars("scores", (MIDDLE + 340, NORTH), "0123456789", pitch=20, height=208)
    world.on("scores", Bars("scores", _SCORES))
    _answer(world)
    world.switch(CLEAR_SWITCH, "CLEAR", "x", to=0).hud("", id=_NEWS_ID)
    world.start(MIDDLE, pad.SOUTH + 4 * pad.CELL)

    welcome = world.scripts.script(kind=acs.OPEN)
    welcome.do(acs.set_activator(0, acs.AAPTR_PLAYER1))
    welcome.do(acs.clear_inventory())  # FIRE is the pen


def _hall(world: World) -> None:
    hall = world.room(
        (0, SOUTH, EAST, NORTH), ceiling=_CEILING, floor_texture="FLOOR0_1", wall="BRONZE1", light=208
    )
    kerb = replace(hall, ceiling=_CEILING + 64, ceiling_texture=SKY, floor_texture="FLAT23", light=240)
    world.paint((pad.WEST - 16, pad.SOUTH - 16, pad.EAST + 16, pad.NORTH + 16), kerb, Edge(texture="LITE3"))
    stage = replace(hall, floor_texture="FLAT14", wall="COMPSPAN", light=224)
    world.paint((128, NORTH - 96, EAST - 128, NORTH), stage)
    for x, y in (READ_SWITCH, CLEAR_SWITCH):
        for south in (y, pad.SOUTH - 48):
            world.paint((x - 40, south, x + 40, south + 48), None, Edge(texture="BRONZE1"))
    for west in (0, EAST - 128):
        passage = Sector(floor_texture="FLAT20", ceiling_texture="TLITE6_5", wall="BRONZE1", light=224)
        world.paint((west + 16, NORTH, west + 112, GALLERY_SOUTH), passage)
    for x in (0, EAST):
        for y, title, text in (
            (pad.NORTH - 192, "DRAW A DIGIT", _HOW),
            (pad.SOUTH + 192, "WHO READS IT", _WHO),
        ):
            world.sign((x, y), title, text, width=192, height=96)
        for y in (pad.NORTH + 96, (pad.NORTH + pad.SOUTH) // 2, pad.SOUTH):
            world.thing("tall lamp", 32 if x == 0 else EAST - 32, y)


def _answer(world: World) -> None:
    """The winner's doll on the display, on the screen and, at a press of READ, in the log."""
    winner = world.gauge(world.taps.find("y"), np.arange(10))
    blank = world.gauge(world.taps.find("x"), np.ones(SIDE * SIDE, np.int64)) == 0
    display, script = world.digit("answer", (MIDDLE - 320, NORTH), height=216), world.every_tic()
    script.do(acs.set_hud_size(*pad.HUD))
    label = partial(script.hud, id=_ANSWER_ID, x=pad.HUD_LEFT + 0.1, y=pad.HUD_TOP - 9.9, colour="gold")
    with script.if_(blank):
        display.show(script, 0, len(art.SEGMENTS))
        label("Hold FIRE and walk to draw")
    with script.else_():
        display.show(script, 0, winner)
        label("Reads ", winner)

    read = world.switch(READ_SWITCH, "READ")
    read.do(acs.set_font("BIGFONT"))
    with read.if_(blank):
        read.hud("Draw something first", id=_NEWS_ID, y=0.03, colour="gold", seconds=3)
    with read.else_():
        read.hud("The dolls read ", winner, id=_NEWS_ID, y=0.03, colour="gold", seconds=5)
        read.log(ANNOUNCEMENT, winner)
