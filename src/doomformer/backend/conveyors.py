"""Conveyors as sectors and lines, none of which has an area or is drawn.

A *belt* is a sector that its riders touch through a line along their lanes. A *control* is a sector whose
floor holds a value, and each of its scroller lines stands for all the conveyors of one weight: it names a tag
that those belts have. Dolls move *planes*, and a control's floor is linked to its planes, so their heights
add up.

The engine carries by another rule when a belt is nearly still. So all belts run east at a constant speed, the
*tread*, against a current that cancels it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from doomformer.arrays import Bools, Ints
from doomformer.backend.placement import BLOCK, Placement
from doomformer.backend.triggers import Triggers
from doomformer.circuit import Conveyors, Netlist, Steps
from doomformer.circuit.floors import STRIDE
from doomformer.circuit.netlist import MAX_HEIGHT, places_in_runs, run_starts, running_sums
from doomformer.wad.plan import Sector
from doomformer.wad.specials import Special
from doomformer.wad.udmf import Field, Lists, TextMap

TREAD_TAG, CURRENT_TAG, STARTER_TAG = 4, 5, 6
TREAD = 1536
"""In units a tic. A belt's sum has 32 bits, which is twice this."""
STARTER_HEIGHT = 128
MOVE_FLOOR: dict[str, Field] = {"special": Special.FLOOR_MOVE_TO_VALUE, "arg1": 8 * MAX_HEIGHT}
"""At this speed any move ends in the tic in which it starts."""

_HIDDEN = Sector(ceiling=MAX_HEIGHT + 1)
_CURRENT, _CURRENT_AMOUNT = 256, -32_768
"""The speed that one line gives a current at most, and the argument for it."""
_DISPLACEMENT, _ACCELERATION, _BY_LENGTH, _CARRY = 1, 2, 4, 1
_STILL = 128
"""The argument of a scroller that stands still."""
_GRAINS_A_UNIT = 64
"""A unit of a scroller line's length, or of its argument, is a rate of so many grains."""
_LONGEST = BLOCK * _GRAINS_A_UNIT
_CHAINS, _PLANE_CHAINS, _FIRST_ROUND = 256, 64, 128


class _Tags:
    """The engine hashes tags into chains, and walks a whole chain for each lookup.

    Planes are looked up in every tic, and keep some chains to themselves. The tags of one control share a
    chain, which then stays in the processor's cache while the map loads.
    """

    def __init__(self, conveyors: int) -> None:
        self._used = np.full(_CHAINS, _FIRST_ROUND)
        self._planes = self._laid = 0
        self._conveyors = conveyors

    def for_planes(self, count: int) -> Ints:
        numbers = self._planes + np.arange(count)
        self._planes += count
        return _CHAINS * _FIRST_ROUND + numbers // _PLANE_CHAINS * _CHAINS + numbers % _PLANE_CHAINS

    def chains_for(self, conveyors: Ints) -> Ints:
        """For controls with so many conveyors each. All chains end up about equally long."""
        before = self._laid + np.cumsum(conveyors) - conveyors
        self._laid += int(conveyors.sum())
        return np.asarray(_PLANE_CHAINS + before * (_CHAINS - _PLANE_CHAINS) // self._conveyors)

    def take(self, chains: Ints) -> Ints:
        """A new tag in each of these chains, which are sorted."""
        tags: Ints = (self._used[chains] + places_in_runs(chains)) * _CHAINS + chains
        self._used += np.bincount(chains, minlength=_CHAINS)
        return tags


class _Shelf(NamedTuple):
    """A place in the void for the lines that the engine only reads as it loads the map."""

    textmap: TextMap
    x: int
    y: int

    def sectors(self, look: Sector, /, **fields: Field) -> Ints:
        """Gives a sidedef for each."""
        first = self.textmap.add("sector", **{**look.fields(), **fields})
        sectors = np.arange(first, self.textmap.count("sector"))
        return self.textmap.add("sidedef", sector=sectors) + np.arange(sectors.size)

    def lines(self, sides: Ints, lengths: np.ndarray | float = 1, /, **fields: Field) -> None:
        distinct, which = np.unique(np.broadcast_to(lengths, sides.shape), return_inverse=True)
        start = self.textmap.add("vertex", x=self.x + np.append(0.0, distinct), y=self.y)
        ends: dict[str, Field] = {"v1": start, "v2": start + 1 + which}
        self.textmap.add("linedef", **ends, sidefront=sides, sideback=sides, twosided=True, **fields)


def lay_conveyors(
    textmap: TextMap, netlist: Netlist, placement: Placement, floor: Sector, shelf_at: tuple[int, int]
) -> None:
    """`floor` is the arena's."""
    shelf, tags = _Shelf(textmap, *shelf_at), _Tags(netlist.conveyor_count)
    level_ground = Sector(floor=floor.floor, ceiling=floor.ceiling)
    for matrix in netlist.conveyors:
        chains = tags.chains_for(np.bincount(matrix.weights.indices, minlength=matrix.floors))
        control_tags = tags.take(chains)
        # Planes move one by one, so a control can overshoot by as much again, and must not hit its ceiling.
        controls = shelf.sectors(
            _HIDDEN, id=control_tags, heightfloor=matrix.heights(netlist.rest) - MAX_HEIGHT
        )
        _lay_planes(shelf, Triggers(textmap, floor), netlist, placement, matrix, tags, control_tags)
        belt_tags = _lay_scrollers(shelf, netlist, matrix, tags, chains, controls)
        belts = shelf.sectors(level_ground, id=TREAD_TAG, moreids=Lists(belt_tags, matrix.weights.indptr))

        riders, sides = matrix.riders, belts[matrix.belts]
        ends = [placement.x(riders, netlist.lo[riders]) - 1, placement.x(riders, netlist.hi[riders]) + 1]
        south = np.repeat(placement.y[riders] - 8, 2)
        west = textmap.add("vertex", x=np.transpose(ends).ravel(), y=south) + 2 * np.arange(riders.size)
        textmap.add("linedef", v1=west, v2=west + 1, sidefront=sides, sideback=sides, twosided=True)
        Triggers(textmap, replace(level_ground, tag=CURRENT_TAG)).lay(west, west + 1)
    _lay_tread(shelf)


def _lay_scrollers(
    shelf: _Shelf, netlist: Netlist, matrix: Conveyors, tags: _Tags, chains: Ints, controls: Ints
) -> np.ndarray:
    """Gives the tag of each conveyor."""
    weights, grain = matrix.weights, np.ones(matrix.weights.shape[0], np.int64)
    grain[matrix.belts] = netlist.grain[matrix.riders]
    keys = (weights.indices.astype(np.int64) << 32) + weights.data * grain.repeat(np.diff(weights.indptr))
    keys, which = np.unique(keys, return_inverse=True)
    control = keys + (1 << 31) >> 32
    rate, tag = keys - (control << 32), tags.take(chains[control])

    # A line's length gives the finest rates, and its argument those that would make it too long.
    by_argument = np.where(np.abs(rate) < _LONGEST, 0, rate // _GRAINS_A_UNIT)
    length = rate / _GRAINS_A_UNIT - by_argument
    scroll: dict[str, Field] = {"special": Special.SCROLL_FLOOR, "arg2": _CARRY}
    if (fine := length != 0).any():
        mode = _DISPLACEMENT | _BY_LENGTH
        shelf.lines(controls[control[fine]], length[fine], arg0=tag[fine], arg1=mode, **scroll)
    if (fast := by_argument != 0).any():
        speeds: dict[str, Field] = {"arg3": _STILL + by_argument[fast], "arg4": _STILL}
        shelf.lines(controls[control[fast]], arg0=tag[fast], arg1=_DISPLACEMENT, **speeds, **scroll)
    return tag.astype(np.int32)[which]


def _lay_planes(
    shelf: _Shelf,
    triggers: Triggers,
    netlist: Netlist,
    placement: Placement,
    matrix: Conveyors,
    tags: _Tags,
    control_tags: Ints,
) -> None:
    """On a lane of one stride one plane serves all thresholds, and the furthest line must fire first.

    A plane takes the first order of a tic, and lines fire from the last in the map to the first.
    """
    src, threshold, control, rise = lifts = matrix.lifts
    if not lifts.size:
        return
    starts = run_starts(plane := planes_of(netlist, placement, lifts))
    tag, after = tags.for_planes(starts.size), running_sums(rise, starts)
    planes = shelf.sectors(
        _HIDDEN, id=tag, heightfloor=lifts._replace(dst=plane).totals(netlist.rest, tag.size)
    )
    shelf.lines(planes, special=Special.SECTOR_SET_LINK, arg1=control_tags[control[starts]], arg3=1)
    for rising, order, height in (True, slice(None), after), (False, slice(None, None, -1), after - rise):
        where = src[order], threshold[order], np.full(lifts.size, rising)
        triggers.thresholds(placement, *where, **MOVE_FLOOR, arg0=tag[plane][order], arg2=height[order])


def planes_of(netlist: Netlist, placement: Placement, lifts: Steps) -> Ints:
    """The plane that each lift moves, counted from 0."""
    marks = np.where(_in_one_stride(netlist, placement)[lifts.src], 0, lifts.threshold)
    starts = run_starts(lifts.dst, lifts.src, marks)
    return np.repeat(np.arange(starts.size), np.diff(starts, append=lifts.size))


def _in_one_stride(netlist: Netlist, placement: Placement) -> Bools:
    """And in one cell of the blockmap, since lines fire cell by cell."""
    west, east = (placement.x(slice(None), ends) for ends in (netlist.lo, netlist.hi))
    return np.asarray((east - west <= STRIDE) & (west // BLOCK == east // BLOCK))


def _lay_tread(shelf: _Shelf) -> None:
    """The boot doll starts both in one tic: it raises the starter's floor, and lets the current push."""
    starter = shelf.sectors(_HIDDEN, id=STARTER_TAG)
    rate = TREAD * 32 // 3 * 32 // STARTER_HEIGHT  # a doll is carried by 3/32 of a belt's speed
    speeds: dict[str, Field] = {"arg1": _ACCELERATION, "arg2": _CARRY, "arg3": _STILL + rate, "arg4": _STILL}
    shelf.lines(starter, special=Special.SCROLL_FLOOR, arg0=TREAD_TAG, **speeds)
    currents = starter.repeat(TREAD // _CURRENT)
    shelf.lines(currents, special=Special.SECTOR_SET_CURRENT, arg0=CURRENT_TAG, arg1=_CURRENT_AMOUNT)
