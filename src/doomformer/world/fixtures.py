"""The geometry of doors, pads and what hangs on walls. Each takes its look from the room that it is in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL import Image

from doomformer.backend.site import BACK, LEFT, MOUTH, RIGHT, Box, Point, Site, Wall
from doomformer.errors import InputError
from doomformer.wad import acs
from doomformer.wad.plan import EAST, NORTH, SOUTH, WEST, Edge, Sector, rectangle
from doomformer.wad.specials import Special
from doomformer.wad.udmf import Scalar
from doomformer.world import art

DOOR_HEIGHT, DOOR_SPEED = 128, 64
USABLE = {"playeruse": True, "repeatspecial": True}
LOCKS = {"red": (129, "DOORRED"), "blue": (130, "DOORBLU"), "yellow": (131, "DOORYEL")}
"""The engine's lock for a card or a skull of each colour, and the texture of such a door's frame."""
_BY_HAND = 0, DOOR_SPEED, 150
"""The door behind the line, its speed, and the tics that it stays open."""
_RECESS = 4
_MONITOR_TEXELS = 768
"""The most across. The engine draws them all in every tic."""
_FRAME = Edge(texture="DOORSTOP")
_TRIM = "FLAT23"
_BAR_FACES = "LITEBLU4"
_MIDDLE_TEXTURE = 1


@dataclass(frozen=True)
class Doorway:
    sector: Sector
    opening: int


@dataclass(frozen=True)
class Screen:
    """A row of cells on a wall, each of which shows one of the same pictures. The last picture is blank."""

    lines: range
    pictures: acs.Array

    def show(self, script: acs.Script, cell: acs.Value, picture: acs.Value) -> None:
        """A number for which there is no picture blanks the cell."""
        chosen = script.local(picture)
        with script.if_((chosen < 0) | (chosen >= len(self.pictures))):
            script.set(chosen, len(self.pictures) - 1)
        line = script.local(cell) + self.lines.start
        with script.if_((line >= self.lines.start) & (line < self.lines.stop)):
            script.do(acs.set_line_texture(line, 0, _MIDDLE_TEXTURE, self.pictures[chosen]))


@dataclass(frozen=True)
class BarChart:
    bars: Sequence[Sector]
    height: int


def door(site: Site, box: Box, texture: str, by_hand: bool, key: str | None) -> Doorway:
    """A closed door in a frame, between the two rooms that the box joins."""
    (x0, y0), _, (x1, y1), _ = rectangle(*box)
    x, y = (x0 + x1) // 2, (y0 + y1) // 2
    for beyond, tracks, slab, width in (
        ({NORTH: (x, y1 + 1), SOUTH: (x, y0 - 1)}, (WEST, EAST), (x0, y - 4, x1, y + 4), x1 - x0),
        ({WEST: (x0 - 1, y), EAST: (x1 + 1, y)}, (NORTH, SOUTH), (x - 4, y0, x + 4, y1), y1 - y0),
    ):
        rooms = {side: room for side, point in beyond.items() if (room := site.sector_at(*point))}
        if len(rooms) < 2 or min(x1 - x0, y1 - y0) < 16:
            continue
        floor = max(room.floor for room in rooms.values())
        top = min(floor + DOOR_HEIGHT, *(room.ceiling for room in rooms.values()))
        frame = Sector(floor=floor, ceiling=top, floor_texture="FLAT20", ceiling_texture="FLAT20", light=208)
        leaf = replace(frame, ceiling=floor, tag=site.tag())
        lintels = {side: Edge(texture=room.wall, line={"dontpegtop": True}) for side, room in rooms.items()}
        face = Edge(texture=texture, scale=(128 / width, 1))
        jamb = Edge(texture="LITE5")
        if key:
            lock, stripes = LOCKS[key]
            face = replace(face, special=Special.DOOR_LOCKED_RAISE, args=(*_BY_HAND, lock), line=USABLE)
            jamb = Edge(texture=stripes)
        elif by_hand:
            face = replace(face, special=Special.DOOR_RAISE, args=_BY_HAND, line=USABLE)
        track = Edge(texture="DOORTRAK", line={"dontpegbottom": True})
        site.paint(rectangle(*box), frame, lintels | dict.fromkeys(tracks, jamb))
        site.paint(rectangle(*slab), leaf, dict.fromkeys(rooms, face) | dict.fromkeys(tracks, track))
        return Doorway(leaf, top - floor - 4)
    raise InputError(f"the door at {box} must fill a gap of 16 units or more between two rooms; move it")


def recess(site: Site, wall: Wall, width: int, height: int, above: int, backs: Sequence[Edge]) -> None:
    """A shallow, fully lit hollow whose back is divided evenly among these edges."""
    floor = wall.room.floor + above
    if min(width, height) < 8 or above < 0 or floor + height > wall.room.ceiling:
        raise InputError(
            f"a panel of {width} × {height}, {above} above the floor, does not fit the wall at {wall.at}, "
            f"which is {wall.room.ceiling - wall.room.floor} high; change its size or raise the ceiling"
        )
    hollow = _hollow(wall, floor, floor + height)
    left, cell = -(width // 2), width // len(backs)
    site.paint(
        wall.box(left, left + width, 0, _RECESS),
        hollow,
        {LEFT: _FRAME, RIGHT: _FRAME, MOUTH: _mouth(wall, left)},
    )
    for place, back in enumerate(backs):
        site.paint(wall.box(left + place * cell, left + (place + 1) * cell, 0, _RECESS), hollow, {BACK: back})


def console(site: Site, at: Point, width: int, height: int, face: Edge) -> None:
    """A low block that nobody can climb. `at` is below the middle of its south face."""
    (x, y), room = at, site.room_at(*at, "a console")
    block = replace(room, floor=room.floor + height, floor_texture=_TRIM, wall="SHAWN2", tag=0)
    sides = dict.fromkeys((WEST, NORTH, EAST), Edge(line={"blocking": True}))
    front = replace(face, line={**face.line, "blocking": True})
    site.paint(rectangle(x - width // 2, y, x + width // 2, y + 8), block, {**sides, SOUTH: front})


def picture_edge(texture: str, line: int = 0) -> Edge:
    return Edge(texture=texture, scale=(art.TEXELS, art.TEXELS), line={"id": line} if line else {})


def sign(site: Site, at: Point, picture: Image.Image, above: int) -> None:
    width, height = (side // art.TEXELS for side in picture.size)
    wall = site.wall(at, width, _RECESS, "a sign")
    recess(site, wall, width, height, above, [picture_edge(site.pictures.add(picture))])


def monitor(site: Site, at: Point, width: int, height: int, above: int) -> str:
    """Gives the texture for its camera."""
    detail = min(3, _MONITOR_TEXELS / width)
    texture = site.pictures.add_camera(round(detail * width), round(detail * height))
    wall = site.wall(at, width, _RECESS, "a monitor")
    recess(site, wall, width, height, above, [Edge(texture=texture, scale=(detail, detail))])
    return texture


def screen(
    site: Site, scripts: acs.Module, at: Point, cells: int, pictures: Sequence[Image.Image], above: int
) -> Screen:
    width, height = (side // art.TEXELS for side in pictures[0].size)
    names = [site.pictures.add(picture) for picture in pictures]
    if cells < 1:
        raise InputError(f"the display at {at} has {cells} cells; give it at least one")
    first, *_ = [site.tag() for _ in range(cells)]
    lines = range(first, first + cells)
    wall = site.wall(at, cells * width, _RECESS, "a display")
    recess(site, wall, cells * width, height, above, [picture_edge(names[-1], line) for line in lines])
    return Screen(lines, scripts.array(names))


def bar_chart(site: Site, at: Point, labels: Sequence[str], pitch: int, height: int) -> BarChart:
    """Columns in a niche that nothing can enter, with their labels on its sill."""
    width, depth, sill = pitch * len(labels), 24, 32
    wall = site.wall(at, width, depth, "a bar chart")
    floor, left = wall.room.floor + sill, -(width // 2)
    if not labels or pitch < 16 or height < 8 or floor + height + 8 > wall.room.ceiling:
        raise InputError(
            f"the bars at {at} need a label each, a pitch from 16, and a wall {sill + height + 8} high; "
            "change their size or raise the ceiling"
        )
    niche = _hollow(wall, floor, floor + height + 8)
    sides = {LEFT: _FRAME, RIGHT: _FRAME, BACK: Edge(texture="COMPSPAN")}
    site.paint(wall.box(left, left + width, 0, depth), niche, sides)
    bars = []
    for place, label in enumerate(labels):
        start, gap = left + place * pitch, pitch // 6
        plate = site.pictures.add(art.sign(label, "", pitch, sill))
        side: dict[str, Scalar] = {"texturebottom": plate, "scalex_bottom": 4.0, "scaley_bottom": 4.0}
        mouth = _mouth(wall, start)
        side["offsetx_bottom"] = float(-(mouth.offset[0] % 4096))
        mouth = replace(mouth, line={"dontpegtop": True, "blockeverything": True}, side=side)
        site.paint(wall.box(start, start + pitch, 0, 2), niche, {MOUTH: mouth})
        bars.append(
            replace(niche, wall=_BAR_FACES, floor_texture="FLAT14", tag=site.tag(), extra={"silent": True})
        )
        site.paint(wall.box(start + gap, start + pitch - gap, 4, depth - 4), bars[-1])
    return BarChart(bars, height)


def pad(site: Site, box: Box, label: str, facing: int) -> tuple[Sector, list[str]]:
    """A plate in the floor, and its textures for off and on."""
    (x0, y0), _, (x1, y1), _ = rectangle(*box)
    room = site.room_at((x0 + x1) / 2, (y0 + y1) / 2, "a pad")
    if min(x1 - x0, y1 - y0) < 24:
        raise InputError(f"the pad at {box} is so small that a running marine could miss it; make it 24 wide")
    if facing not in (0, 90, 180, 270):
        raise InputError(f"a pad's label cannot be read facing {facing}; choose 0, 90, 180 or 270")
    size = (x1 - x0, y1 - y0) if facing % 180 else (y1 - y0, x1 - x0)
    looks = [site.pictures.add(art.pad(label, *size, on).rotate(facing - 90)) for on in (False, True)]
    fit = {**stretched(art.PAD_TEXELS, (x0, y0, x1, y1)), "lightfloor": 64}
    plate = replace(room, floor=room.floor + 2, floor_texture=looks[0], tag=site.tag(), extra=fit)
    site.paint(rectangle(*box), plate, _FRAME)
    return plate, looks


def teleporter(site: Site, box: Box, destination: int) -> None:
    """Its lines act only on what crosses them from the outside, so one can arrive on it and step off."""
    (x0, y0), _, (x1, y1), _ = rectangle(*box)
    room = site.room_at((x0 + x1) / 2, (y0 + y1) / 2, "a teleporter")
    if min(x1 - x0, y1 - y0) < 32:
        raise InputError(f"the teleporter at {box} is narrower than a marine; make it 32 wide or more")
    fit = {**stretched((64, 64), (x0, y0, x1, y1)), "lightfloor": 64}
    plate = replace(room, floor=room.floor + 8, floor_texture="GATE3", tag=0, extra=fit)
    crossing = {"playercross": True, "monstercross": True, "repeatspecial": True}
    rim = Edge(texture="STEP4", special=Special.TELEPORT, args=(destination,), line=crossing)
    site.paint(rectangle(*box), plate, rim)


def stretched(texels: tuple[int, int], box: Box) -> dict[str, Scalar]:
    """A sector's fields that lay one copy of a picture over a box of its floor."""
    west, south, east, north = box
    scale = {"xscalefloor": texels[0] / (east - west), "yscalefloor": texels[1] / (north - south)}
    return {**scale, "xpanningfloor": float(-west), "ypanningfloor": float(north)}


def _hollow(wall: Wall, floor: int, ceiling: int) -> Sector:
    return Sector(
        floor=floor,
        ceiling=ceiling,
        floor_texture=_TRIM,
        ceiling_texture=_TRIM,
        wall=wall.room.wall,
        light=255,
    )


def _mouth(wall: Wall, left: int) -> Edge:
    """The wall above and below an opening, lined up with the wall beside it."""
    (x, y), (dx, dy) = wall.point(left, 0), wall.inward
    pegs = {"dontpegtop": True, "dontpegbottom": True}
    return Edge(offset=(x * dy - y * dx, 0), line={**pegs, "blocking": True})
