"""The tower on which the player starts, so high that the front of the pit fills the view below the board."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from doomformer.backend.placement import BLOCK
from doomformer.backend.tensors import eye_height
from doomformer.exhibits.desk.board import DISTANCE, EYE, Board
from doomformer.wad import acs
from doomformer.wad.plan import NORTH, SKY, Edge, Sector
from doomformer.world import art
from doomformer.world.fixtures import stretched
from doomformer.world.scenery import ARENA_CEILING, ARENA_FLOOR, EXPLANATION, GALLERY_SOUTH, WALK
from doomformer.world.world import World

HUD = 640, 400
_PITCH = 16
_STEEPEST = 0.78
"""The fall of the lowest line of sight that a screen with a status bar shows."""
_HALF, _DEPTH = 192, 224
_CROSSHAIR_ID = 1
_HOW = (
    "Aim at the board and press FIRE or USE. Aim at a lane to see its doll. "
    "The plate by the west wall leads down to the walk around the pit."
)


def build_tower(world: World) -> Board:
    placement = world.placement
    boxes = np.array([patch.box for patch in placement.patches] or [(0, 0, min(placement.width, 4096), 2048)])
    left, right, depth = int(boxes[:, 0].min()), int(boxes[:, 2].max()), int(boxes[:, 3].max())
    above = eye_height(right - left, depth)
    x, y, floor = (
        (left + right) // 2,
        -max(int((above + ARENA_FLOOR) / _STEEPEST), DISTANCE + BLOCK // 2),
        ARENA_FLOOR + above - EYE,
    )

    # Low sky along the walls keeps them low, as around the pit.
    rim = Sector(ceiling=224, ceiling_texture=SKY, floor_texture="SLIME15", wall="STONE2", light=208)
    air, edge = replace(rim, ceiling=ARENA_CEILING, light=255), y + 17
    west, east = -WALK, placement.width + WALK
    world.paint((west, edge, east, GALLERY_SOUTH), rim)
    world.paint((west + 16, edge + 16, east - 16, -48), air)
    top = replace(air, floor=floor, ceiling=floor + 128, floor_texture="FLAT23", wall="BRONZE1", light=208)
    world.paint((x - _HALF, edge - _DEPTH, x + _HALF, edge), top)
    fit = stretched((64, 64), (x, edge, x + 16, edge + 16))
    ledge = replace(top, floor=floor + 8, floor_texture="CONS1_1", wall="COMPTALL", extra=fit)
    world.paint(
        (x - _HALF - 16, edge, x + _HALF + 16, edge + 16), ledge, {NORTH: Edge(line={"blocking": True})}
    )

    back = edge - _DEPTH
    world.sign((x - 96, back), "A DOLL IS A NUMBER", EXPLANATION, width=176, height=96, above=16)
    world.sign((x + 96, back), "THE DESK", _HOW, width=176, height=96, above=16)
    world.teleporter((x - _HALF + 8, y - 112, x - _HALF + 72, y - 48), (x, -64))
    zoom = max((-y - BLOCK // 2) // DISTANCE, 1)
    south = (
        GALLERY_SOUTH if y + DISTANCE * zoom > -BLOCK - 16 else -BLOCK
    )  # a step would lift the board over it
    world.teleporter((x - 128, south, x - 64, south + 64), (x, y))
    world.start(x, y)
    _greet(world)
    return Board(world, air, (x, y, floor + EYE), zoom)


def _greet(world: World) -> None:
    script = world.scripts.script(kind=acs.OPEN)
    script.do(acs.set_activator(0, acs.AAPTR_PLAYER1))
    script.do(acs.clear_inventory())  # FIRE works the board
    script.delay(3)  # until then the engine holds his view level
    script.do(acs.set_actor_pitch(0, acs.fixed(_PITCH / 360)))
    cross = Image.new("RGBA", (9, 9))
    pen = ImageDraw.Draw(cross)
    for colour, half in (art.BLACK, 1), (art.RED, 0):
        pen.rectangle((4 - half, 1 - half, 4 + half, 7 + half), colour)
        pen.rectangle((1 - half, 4 - half, 7 + half, 4 + half), colour)
    # A picture serves as a font with the one letter A.
    script.do(acs.set_hud_size(*HUD, 0))
    script.do(acs.set_font(world.site.pictures.add(cross)))
    script.hud("A", id=_CROSSHAIR_ID, x=HUD[0] / 2, y=HUD[1] / 2, colour="untranslated")
