"""A crane south of the arena, and the shot that it takes of the lanes."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from doomformer.backend.placement import LABEL, Placement
from doomformer.circuit import Netlist
from doomformer.engine.camera import Camera, Floats
from doomformer.wad import acs
from doomformer.wad.plan import SKY, Sector, rectangle
from doomformer.wad.specials import Special
from doomformer.world.scenery import ARENA_CEILING, ARENA_FLOOR, WALK
from doomformer.world.world import World

View = Literal["gallery", "top"]
SIZE = 960, 540
SCREEN = 1920, 1080
"""What the engine draws. Its lens is fixed and wide, so a shot is cut from the middle."""
DOLL_HEIGHT = 56
_MOST = np.array([5600, 3150])
"""Of the floor in one shot. For more, the crane would pass the sky, and a doll would have no pixels."""
_WIDE = 3072
"""A shallow arena is cut to this width, or it would be a thin strip in the picture."""
_SLOPE = 1.25
"""Of the line of sight: steep enough that a doll does not hide the lane behind him."""
_ROOM = np.array([SIZE[0], SIZE[1] - 80])
"""The part of the picture above the caption."""


@dataclass(frozen=True, eq=False)
class Shot:
    camera: Camera
    lens: Floats
    """The homography from the engine's screen to the film."""

    def cut(self, screen: Image.Image) -> Image.Image:
        back = np.linalg.inv(self.lens)
        terms = (back / back[2, 2]).ravel()[:8].tolist()
        return screen.transform(SIZE, Image.Transform.PERSPECTIVE, terms, Image.Resampling.BILINEAR)

    def pixels(self, x: ArrayLike, y: ArrayLike, height: float = 0) -> Floats:
        """Where points at this height over the arena's floor are in the film."""
        points = np.column_stack(np.broadcast_arrays(x, y, ARENA_FLOOR + height))
        mapped = np.insert(self.camera.project(points, SCREEN), 2, 1, axis=1) @ self.lens.T
        pixels: Floats = mapped[:, :2] / mapped[:, 2:]
        return pixels


def crane(world: World, view: View) -> None:
    """A world with a camera, and open ground in place of the gallery, whose roof would be in its way."""
    camera, tid = shot_of(world.netlist, world.placement, view).camera, world.site.tag()
    ground = Sector(
        floor=ARENA_FLOOR, ceiling=ARENA_CEILING, ceiling_texture=SKY, floor_texture="SLIME15", light=208
    )
    south = camera.y - 2 * WALK
    east = world.placement.width + WALK
    # A rim with a low sky keeps the walls out of the picture.
    world.site.paint(rectangle(-WALK, south, east, 0), replace(ground, ceiling=0, wall="STONE2"))
    world.site.paint(rectangle(16 - WALK, south, east - 16, 0), ground)
    world.start(0, south + WALK)
    world.thing("spot", camera.x, min(camera.y, -WALK), 90, id=tid)
    aim = world.every_tic()
    aim.do(acs.set_actor_position(tid, camera.x << 16, camera.y << 16, camera.z << 16))
    aim.do(acs.set_actor_pitch(tid, camera.pitch))
    aim.special(Special.CHANGE_CAMERA, tid, 1)


def shot_of(netlist: Netlist, placement: Placement, view: View) -> Shot:
    """As close as shows all lanes, or the south-west part of them if they spread too far."""
    west, east = (placement.x(slice(None), ends) for ends in (netlist.lo, netlist.hi))
    start = np.array([west.min() - LABEL - 48, placement.y.min() - 104])
    end = np.array([east.max() + 48, placement.y.max() + 2 * DOLL_HEIGHT])
    size = np.minimum(end - start, _MOST)
    size[0] = min(size[0], max(_WIDE, 2 * size[1]))
    middle = start + size / 2
    floor = middle + size * [(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)]

    away = max(0.72 * size[0], 1.2 * size[1], middle[1]) + size[1] / 2
    x, y, z = np.round([middle[0], middle[1] - away, ARENA_FLOOR + _SLOPE * away]).astype(int).tolist()
    camera = Camera(x, y, z, 1.1 * _SLOPE)
    seen = camera.project(np.insert(floor, 2, ARENA_FLOOR, axis=1), SCREEN)
    wanted = seen if view == "gallery" else floor * (1, -1)
    wanted = wanted - (wanted.min(0) + wanted.max(0)) / 2
    return Shot(camera, _homography(seen, wanted * (_ROOM / np.ptp(wanted, axis=0)).min() + _ROOM / 2))


def _homography(corners: Floats, images: Floats) -> Floats:
    rows = []
    for (x, y), (u, v) in zip(corners, images, strict=True):
        rows += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    return np.append(np.linalg.solve(rows, images.ravel()), 1).reshape(3, 3)
