"""A WAD's map as the engine loads it, and the geometry of what touches what."""

import re
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from doomformer.arrays import Bools, Floats, Ints, ranges
from doomformer.circuit.netlist import run_starts
from doomformer.errors import InputError, RangeError
from doomformer.files import PathLike
from doomformer.wad.container import read_wad
from doomformer.wad.nodes import NONE
from doomformer.wad.reader import Blocks, read_textmap
from doomformer.wad.specials import Special
from doomformer.wad.tree import read_tree

RADIUS, HEIGHT = 16, 56
"""Of a doll."""
NO_SECTOR = -1
AT_LOADING = Special.SECTOR_SET_FRICTION, Special.SCROLL_FLOOR, Special.SECTOR_SET_CURRENT
"""The engine applies these specials as it loads the map, and takes them off their lines."""
EXACT_LINES = re.compile(rb"\bcompat_pointonline\s*=\s*1(?=[\s}])")
_MAP_LUMPS = "TEXTMAP", "ZNODES", "BEHAVIOR"
_FIXED_POINT = 32_768
_SLACK = 1 / 64
_MAX_PAIRS = 60_000_000


class Boxes(NamedTuple):
    west: Floats
    south: Floats
    east: Floats
    north: Floats

    @classmethod
    def swept(cls, west: Floats, east: Floats, y: Floats) -> Self:
        """All the ground that dolls cover on their way from `west` to `east`."""
        return cls(west - RADIUS, y - RADIUS, east + RADIUS, y + RADIUS)

    def pick(self, rows: Ints) -> Self:
        return type(self)(*(edge[rows] for edge in self))


class Contacts(NamedTuple):
    """What dolls touch anywhere on their lanes. Those of the circuit come first, then the helpers."""

    line: Ints
    by: Ints
    """The doll, for each of `line`."""
    sector: Ints
    doll: Ints
    """The doll, for each of `sector`."""


class Directory:
    """Who has which number, where several may have the same: dolls by TID, or sectors by tag."""

    def __init__(self, numbers: Ints, holders: Ints) -> None:
        order = np.argsort(numbers, kind="stable")
        self.numbers, self.holders = numbers[order], holders[order]

    def find(self, numbers: NDArray[np.integer]) -> tuple[Ints, Ints]:
        """Every place among `numbers`, with every holder of the number there."""
        places, rows = _spread(*(self.numbers.searchsorted(numbers, side) for side in ("left", "right")))
        return places, self.holders[rows]


class Chart:
    """Arrays with an entry a line (`x1` to `args`) or a thing (`thing_x` on). The blocks have the rest."""

    def __init__(self, path: PathLike) -> None:
        lumps = read_wad(path)
        self.names = [lump.name for lump in lumps]
        self.lumps = dict(lumps)
        start = self.names.index("MAP01") if "MAP01" in self.names else len(lumps)
        end = self.names.index("ENDMAP") if "ENDMAP" in self.names else start
        if self.names[start + 1 : start + 2] != ["TEXTMAP"] or end <= start:
            raise InputError(f"{path} has no UDMF map MAP01; write one with `doomformer build`")
        for name in ("MAP01", *_MAP_LUMPS):
            if self.names.count(name) > (name in self.names[start:end]):
                raise InputError(f"{path} has a {name} lump outside its one map; check a WAD of one map")
        if "ZNODES" not in self.lumps:
            raise InputError(
                f"{path} has no ZNODES, without which GZDoom can run out of memory; build it again"
            )
        self.namespace, blocks = read_textmap(self.lumps.pop("TEXTMAP"))
        self.lines, self.sectors, self.things = blocks["linedef"], blocks["sector"], blocks["thing"]

        self.vertex_x, self.vertex_y = _places(blocks["vertex"])
        self.v1, self.v2 = v1, v2 = [_references(self.lines, key, self.vertex_x.size) for key in ("v1", "v2")]
        self.x1, self.y1 = self.vertex_x[v1], self.vertex_y[v1]
        self.x2, self.y2 = self.vertex_x[v2], self.vertex_y[v2]
        sides = np.append(_references(blocks["sidedef"], "sector", self.sectors.count), NO_SECTOR)
        self.front = sides[_references(self.lines, "sidefront", sides.size - 1)]
        self.back = sides[_references(self.lines, "sideback", sides.size - 1, optional=True)]
        self.special = self.lines.integers("special")
        self.args = np.array([self.lines.integers(f"arg{place}") for place in range(5)], np.int32)
        xs, ys = np.sort([self.x1, self.x2], 0), np.sort([self.y1, self.y2], 0)
        self.bounds = Boxes(xs[0], ys[0], xs[1], ys[1])

        self.floor, self.ceiling = (self.sectors.integers(key) for key in ("heightfloor", "heightceiling"))
        self.tagged = _tags(self.sectors)
        self.mapinfo = re.sub(rb'(?s)"[^"]*"|//[^\n]*|/\*.*?\*/', b"", self.lumps.get("MAPINFO", b"")).lower()
        """Without strings and comments."""
        own = re.findall(rb"\bmap\s+map01\s*\{[^{}]*\}", self.mapinfo)
        self.exact_lines = bool(own and EXACT_LINES.search(own[-1]))
        """Whether the side of an upright line is told to the last fraction of a unit."""

        self._tree = read_tree(self.lumps["ZNODES"])
        if (empty := (self.x1 == self.x2) & (self.y1 == self.y2)).any():
            raise InputError(
                f"line {empty.argmax()} has no length, so the engine drops it; build the map again"
            )
        if not self._fits_tree():
            raise InputError("the map's ZNODES do not fit its lines and vertices; build it again")
        self.drawn = np.setdiff1d(self._tree.segs["linedef"], [NONE]).astype(np.int64)
        """The lines that have segs."""
        self.has_area = np.isin(
            np.arange(self.sectors.count), [self.front[self.drawn], self.back[self.drawn]]
        )
        self.thing_x, self.thing_y = _places(self.things)
        self.thing_type = self.things.integers("type")
        self.thing_sector = self._sector_of(self._tree.seg_at(self.thing_x, self.thing_y))

    def turn(self, lines: Ints, x: Floats, y: Floats) -> Floats:
        """The engine takes a point to be behind a line where this is at least 1."""
        x1, y1 = self.x1[lines], self.y1[lines]
        return (y - y1) * (self.x2[lines] - x1) + (x1 - x) * (self.y2[lines] - y1)

    def touched(self, boxes: Boxes) -> tuple[Ints, Ints]:
        """Every line with every box that it runs through."""
        lines, box = overlaps(self.bounds, boxes)
        slanted = np.flatnonzero((self.x1 != self.x2)[lines] & (self.y1 != self.y2)[lines])
        west, south, east, north = boxes.pick(box[slanted])
        turns = np.array([self.turn(lines[slanted], x, y) for x in (west, east) for y in (south, north)])
        missed = slanted[(turns.min(0) >= 1) | (turns.max(0) < 0)]
        return np.delete(lines, missed), np.delete(box, missed)

    def contacts(self, things: Ints, swept: Boxes) -> Contacts:
        lines, by = self.touched(swept)
        sides = np.concatenate([self.thing_sector[things], self.front[lines], self.back[lines]])
        pairs = np.concatenate([np.arange(things.size), by, by]) * self.sectors.count + sides
        doll, sector = np.divmod(np.unique(pairs[sides != NO_SECTOR]), self.sectors.count)
        return Contacts(lines, by, sector, doll)

    def crossable(self) -> Bools:
        """The lines whose special a doll sets off by crossing."""
        walked = self.lines.flags("playercross") | self.lines.flags("anycross")
        crossable: Bools = walked & ~np.isin(self.special, [0, *AT_LOADING])
        return crossable

    def _sector_of(self, segs: np.ndarray) -> Ints:
        sectors: Ints = np.where(segs["back"], self.back[segs["linedef"]], self.front[segs["linedef"]])
        return sectors

    def _fits_tree(self) -> bool:
        """Whether the segs of each line's side run from one of its ends to the other, round one sector."""
        tree = self._tree
        on_line = tree.segs["linedef"] != NONE
        segs, lines = tree.segs[on_line], tree.segs["linedef"][on_line].astype(np.int64)
        if (
            tree.vertices != self.vertex_x.size
            or tree.ends.max() >= tree.vertices
            or lines.max() >= self.x1.size
        ):
            return False
        sectors = self._sector_of(segs)
        ends = np.array([segs["vertex"], tree.ends[on_line]])
        x, y = self.vertex_x[ends], self.vertex_y[ends]
        dx, dy = (self.x2 - self.x1)[lines], (self.y2 - self.y1)[lines]
        length = np.hypot(dx, dy)
        along = ((x[1] - x[0]) * dx + (y[1] - y[0]) * dy) / length * np.where(segs["back"], -1, 1)
        _, side = np.unique(2 * lines + (segs["back"] > 0), return_inverse=True)
        return bool(
            tree.encloses(self.vertex_x, self.vertex_y)
            and np.all(sectors != NO_SECTOR)
            and np.all(sectors == self._sector_of(tree.segs[tree.first_segs])[tree.subsector[on_line]])
            and np.all(np.abs(self.turn(lines, x, y)) < length * _SLACK)
            and np.all(np.abs(np.bincount(side, along)[side] - length) < _SLACK)
        )


def overlaps(many: Boxes, lanes: Boxes) -> tuple[Ints, Ints]:
    """Every pair of boxes that share some area. `lanes` are all equally tall, and lie in few rows."""
    souths, first, row = np.unique(lanes.south, return_index=True, return_inverse=True)
    lowest = np.searchsorted(lanes.north[first], many.south, "right")
    box, box_row = _spread(lowest, np.searchsorted(souths, many.north))

    # With the rows laid end to end, one sorted list serves them all.
    shift = 8.0 * _FIXED_POINT
    order = np.lexsort((lanes.west, row))
    wests, easts = ((edge + row * shift)[order] for edge in (lanes.west, lanes.east))
    lowest = np.searchsorted(np.maximum.accumulate(easts), many.west[box] + box_row * shift, "right")
    pair, place = _spread(lowest, np.searchsorted(wests, many.east[box] + box_row * shift))
    box, lane = box[pair], order[place]
    real = lanes.east[lane] > many.west[box]
    return box[real], lane[real]


def _spread(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    counts = np.maximum(stops - starts, 0)
    if counts.sum() > _MAX_PAIRS:
        raise RangeError(f"the map's lines and dolls touch in over {_MAX_PAIRS:,} places; build it again")
    return np.repeat(np.arange(counts.size), counts), ranges(starts, counts)


def _tags(sectors: Blocks) -> Directory:
    """A sector has each of its tags once, and the tag 0 if it has no other."""
    sector, tag = map(np.append, sectors.every_integer("id"), sectors.lists("moreids"))
    bare = np.setdiff1d(np.arange(sectors.count), sector[tag != 0])
    pairs = np.sort(np.append((tag * sectors.count + sector)[tag != 0], bare))
    return Directory(*np.divmod(pairs[run_starts(pairs)], max(sectors.count, 1)))


def _places(blocks: Blocks) -> tuple[Floats, Floats]:
    x, y = blocks.floats("x"), blocks.floats("y")
    if (far := np.maximum(np.abs(x), np.abs(y)) >= _FIXED_POINT).any():
        raise RangeError(
            f"{blocks.kind} {far.argmax()} lies past ±{_FIXED_POINT:,}, off any map; build it again"
        )
    return x, y


def _references(blocks: Blocks, key: str, count: int, optional: bool = False) -> Ints:
    column = blocks.integers(key, -1)
    if (wrong := (column < -optional) | (column >= count)).any():
        raise InputError(
            f"the {key} of {blocks.kind} {wrong.argmax()} is missing from the map; build it again"
        )
    return column
