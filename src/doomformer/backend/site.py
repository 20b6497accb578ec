"""The ground that a world is built on: what has been painted where, and what has a name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Any, NamedTuple, TypeVar

from doomformer.errors import InputError, RangeError
from doomformer.wad.pictures import Pictures
from doomformer.wad.plan import Edge, Plan, Polygon, Sector, rectangle

Box = tuple[int, int, int, int]
"""Two opposite corners: x0, y0, x1, y1."""
Point = tuple[int, int]
Edges = Edge | Mapping[int, Edge] | None
T = TypeVar("T")

NORTH_LIMIT = -32
"""A world stays south of this, which keeps it out of the arena."""
FIRST_TAG, LAST_TAG = 100, 32_767
"""Zandronum has no higher tags."""


def polygon(shape: Box | Polygon) -> Polygon:
    corners: Any = shape
    if not isinstance(shape, tuple | list) or len(shape) < 3:
        raise InputError(f"{shape!r} is no shape; give (x0, y0, x1, y1), or a convex list of (x, y) corners")
    return rectangle(*corners) if len(shape) == 4 and not hasattr(shape[0], "__len__") else list(corners)


class Wall(NamedTuple):
    """A point on a wall, as seen from its room: `along` runs to the right and `depth` into the wall."""

    at: Point
    inward: Point
    room: Sector

    def point(self, along: int, depth: int) -> Point:
        (x, y), (dx, dy) = self.at, self.inward
        return x + along * dy + depth * dx, y - along * dx + depth * dy

    def box(self, left: int, right: int, near: int, far: int) -> Polygon:
        """Its edges are LEFT, BACK, RIGHT and MOUTH."""
        return [self.point(*corner) for corner in ((left, near), (left, far), (right, far), (right, near))]


LEFT, BACK, RIGHT, MOUTH = range(4)


@dataclass(frozen=True)
class _Paint:
    corners: Polygon
    sector: Sector | None
    edges: Edges

    def covers(self, x: float, y: float) -> bool:
        ring = pairwise([*self.corners, self.corners[0]])
        turns = [(bx - ax) * (y - ay) - (by - ay) * (x - ax) for (ax, ay), (bx, by) in ring]
        return min(turns) >= 0 or max(turns) <= 0


class Site:
    def __init__(self) -> None:
        self.pictures = Pictures()
        self.paints: list[_Paint] = []
        self._changes: dict[Sector, dict[str, Any]] = {}
        self._named: dict[str, object] = {}
        self._tags = count(FIRST_TAG)

    def tag(self) -> int:
        """A number that no sector, line or thing has yet."""
        if (tag := next(self._tags)) > LAST_TAG:
            raise RangeError(f"a world has up to {LAST_TAG - FIRST_TAG:,} moving parts; use fewer")
        return tag

    def paint(self, corners: Polygon, sector: Sector | None, edges: Edges = None) -> None:
        Plan().paint(corners, sector, edges)  # so that a bad polygon is refused where it is made
        self.paints.append(_Paint(corners, sector, edges))

    def change(self, sector: Sector, **fields: int) -> None:
        """Have a painted sector start with another light or floor."""
        self._changes.setdefault(sector, {}).update(fields)

    def plan(self) -> Plan:
        plan = Plan()
        changed = {sector: replace(sector, **fields) for sector, fields in self._changes.items()}
        for paint in self.paints:
            plan.paint(paint.corners, paint.sector and changed.get(paint.sector, paint.sector), paint.edges)
        return plan

    def sector_at(self, x: float, y: float) -> Sector | None:
        return next((paint.sector for paint in reversed(self.paints) if paint.covers(x, y)), None)

    def room_at(self, x: float, y: float, what: str) -> Sector:
        if y > NORTH_LIMIT or not (sector := self.sector_at(x, y)):
            raise InputError(f"{what} at ({x:g}, {y:g}) is in no room; build a room there first")
        return sector

    def wall(self, at: Point, width: int, depth: int, what: str) -> Wall:
        """The wall through a point, if it has a room in front and solid ground behind for a recess."""
        for dx, dy in ((0, 1), (1, 0), (0, -1), (-1, 0)):
            if room := self.sector_at(at[0] - dx, at[1] - dy):
                wall, ends = Wall(at, (dx, dy), room), (1 - width // 2, 0, width // 2 - 1)
                behind = [wall.point(along, deep) for along in ends for deep in (1, depth + 1)]
                if all(self.sector_at(*wall.point(along, -1)) for along in ends) and not any(
                    y > NORTH_LIMIT or self.sector_at(x, y) for x, y in behind
                ):
                    return wall
        raise InputError(
            f"{what} at {at} needs {width} units of free wall, over {depth} thick, that runs north or east; "
            "give the middle of such a stretch of a room's edge"
        )

    def name(self, name: str, part: object) -> None:
        if name in self._named:
            raise InputError(f"two parts of the world are called {name!r}; rename one")
        self._named[name] = part

    def named(self, name: str, kind: type[T], what: str) -> T:
        if not isinstance(part := self._named.get(name), kind):
            known = [repr(other) for other, part in self._named.items() if isinstance(part, kind)]
            remedy = f"choose from {', '.join(known)}" if known else "build one in the `world` function"
            raise InputError(f"the world has no {what} called {name!r}; {remedy}")
        return part
