"""The look of every map: a pit for the dolls, and a walk around it that widens to a gallery in the south."""

import math
from dataclasses import replace

from doomformer.arrays import Ints
from doomformer.backend import boot
from doomformer.backend.placement import BLOCK, LABEL, Placement
from doomformer.backend.site import Site
from doomformer.circuit import Netlist
from doomformer.wad import acs
from doomformer.wad.plan import EAST, SKY, SOUTH, WEST, Edge, Sector, rectangle
from doomformer.wad.udmf import Scalar
from doomformer.world import art, fixtures
from doomformer.world.floors import Labels, floor_picture

ARENA_FLOOR, ARENA_CEILING = -128, 8192
GALLERY_SOUTH = -2 * BLOCK
WALK = BLOCK
_KERB = 8
_BAYS = 4
_CAMERA_PITCH = 45

_WALK = Sector(ceiling=224, ceiling_texture=SKY, floor_texture="SLIME15", wall="STONE2", light=208)
_WINDOW = Edge(line={"blockeverything": True})
EXPLANATION = (
    "Every marine down there is a voodoo doll, and how far he stands along his lane is his value. "
    "When he crosses a stripe, it pushes other dolls by a weight. That is the whole network."
)


def paint_arena(site: Site, netlist: Netlist, placement: Placement, labels: Labels) -> list[Sector]:
    """Gives the sectors that the dolls stand in: the arena, or its front, or both."""
    width, depth = placement.width, placement.depth
    site.paint(rectangle(-WALK, GALLERY_SOUTH, width + WALK, depth + WALK), _WALK)
    # The sky is low along the walls, which keeps them low, and elsewhere high enough for a camera.
    inner, open_air = WALK - 16, replace(_WALK, ceiling=ARENA_CEILING)
    site.paint(rectangle(-inner, GALLERY_SOUTH + 16, width + inner, depth + inner), open_air)
    _paint_lamps(site, width, depth)
    kerb = replace(open_air, floor=4, floor_texture="FLAT23", wall="COMPTALL", light=224)
    site.paint(rectangle(-_KERB, -_KERB, width + _KERB, depth + _KERB), kerb, Edge(texture="STEP4"))

    floors: list[Sector] = []
    for on_display, size in ((False, (width, depth)), (True, placement.front)):
        if placement.front[1] == (0 if on_display else depth):
            continue
        picture = floor_picture(netlist, placement, on_display, labels)
        look = Sector(
            floor=ARENA_FLOOR,
            ceiling=ARENA_CEILING,
            floor_texture=site.pictures.add(picture),
            ceiling_texture=SKY,
            light=255,
            extra=fixtures.stretched(picture.size, (0, 0, *size)),
        )
        floors.append(boot.arena_floor(look, len(floors)))
        site.paint(rectangle(0, 0, *size), floors[-1], _WINDOW if size == (width, depth) else None)
    return floors


def explain(site: Site, placement: Placement) -> None:
    """For a gallery with no world behind it."""
    at = gallery_start(placement)[0], GALLERY_SOUTH
    fixtures.sign(site, at, art.sign("A DOLL IS A NUMBER", EXPLANATION, 192, 96), above=24)


def gallery_start(placement: Placement) -> tuple[int, int]:
    return min(placement.width // 2, 4 * BLOCK), -32


def camera_on(
    netlist: Netlist, placement: Placement, dolls: Ints, aspect: float
) -> tuple[dict[str, Scalar], int]:
    """The fields of a camera thing that looks north and down on some lanes, and its field of view."""
    west = int(placement.x(dolls, netlist.lo[dolls]).min()) - LABEL - 32
    east = int(placement.x(dolls, netlist.hi[dolls]).max()) + 32
    south, north = int(placement.y[dolls].min()) - 48, int(placement.y[dolls].max()) + 48
    y = (2 * south + north) // 3
    # It stays over the arena or the gallery, and widens its lens if that is too near.
    away = min(max(east - west, int((north - south) * aspect * 0.7)), y + WALK)
    size = max(east - west, (north - south) * aspect * 0.75, 90 * aspect)
    over = 0 if y - away < 0 else ARENA_FLOOR
    height = ARENA_FLOOR - over + 24 + int(away * math.tan(math.radians(_CAMERA_PITCH)))
    fields: dict[str, Scalar] = {"x": (west + east) // 2, "y": y - away, "angle": 90, "height": height}
    return {**fields, "arg0": _CAMERA_PITCH}, min(round(2 * math.degrees(math.atan(size / 2 / away))), 120)


def look_down(module: acs.Module, degrees: int = 20) -> None:
    """For a marine who starts above what there is to see."""
    script = module.script(kind=acs.OPEN)
    script.delay(3)  # until then the engine holds his view level
    script.do(acs.set_activator(0, acs.AAPTR_PLAYER1))
    script.do(acs.set_actor_pitch(0, acs.fixed(degrees / 360)))


def _paint_lamps(site: Site, width: int, depth: int) -> None:
    """Lit piers on the outer walls. A large arena gets no more of them, since each deepens the node tree."""
    pier = replace(_WALK, floor=192, wall="SUPPORT2", light=255)
    face = Edge(texture="LITE3")
    for bay in range(_BAYS + 1):
        x, y = width * bay // _BAYS, depth * bay // _BAYS
        site.paint(rectangle(x - 16, depth + WALK - 16, x + 16, depth + WALK), pier, {SOUTH: face})
        site.paint(rectangle(-WALK, y - 16, 16 - WALK, y + 16), pier, {EAST: face})
        site.paint(rectangle(width + WALK - 16, y - 16, width + WALK, y + 16), pier, {WEST: face})
