"""The second game as a drive-in: the dolls that hold the frame, before a wall of lamps that they light.

Each lamp is a sector whose light follows one doll, through lines across that doll's lane. No script has a
part in that, and every lamp is checked with the dolls.
"""

import numpy as np
from PIL import Image

import doomformer as df
from demos.pixels.game import FRAME
from doomformer import acs

WIDE, TALL, STEP = 56, 47, 1
"""A lamp, and how far each row stands behind the one below. DOOM has no room above another."""
MIDDLE, SILL, SOUTH, SKY = 2048, 128, -256, 8192
CAMERA = MIDDLE, 1340, 200
GREYS = 30, 125
"""Those of the darkest lamp and the brightest."""
_, ROWS, COLUMNS = FRAME
_OPEN_AIR = {"ceiling": SKY, "ceiling_texture": "F_SKY1", "floor_texture": "SLIME15", "wall": "STONE2"}


def build(world: df.World) -> None:
    west, east = MIDDLE - COLUMNS * WIDE // 2, MIDDLE + COLUMNS * WIDE // 2
    world.room((west, SOUTH, east, -40), light=208, **_OPEN_AIR)
    world.start(west + WIDE, SOUTH + 64)
    top = SILL + ROWS * TALL  # the frame's ceiling is a low sky, so that no wall rises behind it
    frame = west - 16, SOUTH - (ROWS + 8) * STEP, east + 16, SOUTH
    world.room(frame, **_OPEN_AIR | {"floor": top, "ceiling": top})
    (pixels,), lamp = world.netlist.inputs, world.site.pictures.add(Image.new("RGB", (64, 64), "white"))
    for row, column in np.ndindex(ROWS + 1, COLUMNS):
        # A step lights the face of the step behind it. The camera looks south, so left is east.
        x, y, pixel = east - column * WIDE, SOUTH - row * STEP, (ROWS - 1 - row) * COLUMNS + column
        name, looks = f"pixel {pixel}" if row < ROWS else None, _OPEN_AIR | ({"wall": lamp} if row else {})
        world.room((x - WIDE, y - STEP, x, y), name, floor=SILL + row * TALL, **looks)
        if name:
            world.on((pixels, pixel), df.Light(name, dark=112, span=GREYS))

    camera, aim = world.site.tag(), world.every_tic()
    world.thing("spot", MIDDLE, SOUTH + 64, 270, id=camera)
    aim.do(acs.set_actor_position(camera, *map(acs.fixed, CAMERA)))
    aim.special(acs.Special.CHANGE_CAMERA, camera, 1)
