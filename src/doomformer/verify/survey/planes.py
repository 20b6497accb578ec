"""The floors that dolls move, and the controls that are linked to them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from doomformer.arrays import Bools, Floats, Ints
from doomformer.circuit.netlist import run_starts
from doomformer.verify.survey.belts import Belts, moves_at_once
from doomformer.verify.survey.chart import RADIUS, Chart, Directory
from doomformer.verify.survey.findings import Findings
from doomformer.verify.survey.start import Start
from doomformer.verify.survey.wires import Crossings, Lanes
from doomformer.wad.specials import Special

_STRIDE, _BLOCK, _HIGHEST = RADIUS - 1, 128, 32_767
_FLOOR_TO_FLOOR = 0, 1
"""The last arguments of a link."""


class Lifts(NamedTuple):
    """While the doll `src` is east of `x`, the sector `control` is higher by `rise`."""

    src: Ints
    x: Floats
    control: Ints
    rise: Ints


class Planes(NamedTuple):
    lifts: Lifts
    controls: Ints
    lines: Ints
    """The orders that dolls give."""
    hidden: Bools
    """For each sector, whether its height steers a belt."""


class _Orders(NamedTuple):
    """Pairs of lines, by plane and from west to east. Each takes the plane to a height."""

    plane: Ints
    src: Ints
    x: Floats
    eastward: Ints
    westward: Ints
    east_height: Ints
    west_height: Ints


def read_planes(
    chart: Chart,
    start: Start,
    crossings: Crossings,
    certain: Lanes,
    belts: Belts,
    touched: Bools,
    findings: Findings,
) -> Planes:
    crossings = crossings.pick(chart.special[crossings.line] == Special.FLOOR_MOVE_TO_VALUE)
    orders = _paired(chart, crossings, findings)
    _check_heights(chart, start, orders, certain, findings)
    _check_first_order_is_the_furthest(chart, orders, certain, findings)

    sectors = np.arange(chart.sectors.count)
    is_plane, is_control, is_starter = (
        np.isin(sectors, some) for some in (orders.plane, belts.controls, belts.starters)
    )
    plane, control = _links(chart, is_plane, is_control, is_starter | touched, findings)
    is_control[control] = True
    roles = np.sum([is_plane, is_control, is_starter, touched], 0)
    findings.each(
        "planes",
        roles > 1,
        lambda at: f"sector {at} is more than one of a plane, a control, a starter and ground for a doll",
    )
    _check_room(chart, orders, plane, control, findings)
    row, lifted = Directory(plane, control).find(orders.plane)
    lifts = Lifts(orders.src[row], orders.x[row], lifted, (orders.east_height - orders.west_height)[row])
    return Planes(lifts, sectors[is_control], crossings.line, is_plane | is_control | is_starter)


def _paired(chart: Chart, crossings: Crossings, findings: Findings) -> _Orders:
    tag, _, _, negated, _ = chart.args[:, crossings.line]
    plain = (tag != 0) & (negated == 0) & np.isin(tag, chart.tagged.numbers)
    findings.lines("planes", crossings.line[~plain], "names no plane by its tag, or negates its height")
    row, plane = chart.tagged.find(tag[plain])
    line, src, x, eastward = crossings.pick(np.flatnonzero(plain)[row])
    order = np.lexsort((eastward, src, x, plane))
    starts = run_starts(plane[order], x[order].view(np.int64), src[order])
    sizes = np.diff(starts, append=order.size)
    west, east = order[starts], order[starts + sizes - 1]
    paired = (sizes == 2) & eastward[east] & ~eastward[west]
    findings.lines("planes", line[west[~paired]], "does not have just one partner that faces the other way")
    west, east = west[paired], east[paired]
    heights = chart.args[2, [line[east], line[west]]].astype(np.int64)
    return _Orders(plane[east], src[east], x[east], line[east], line[west], *heights)


def _check_heights(chart: Chart, start: Start, orders: _Orders, certain: Lanes, findings: Findings) -> None:
    """A plane's height must follow from where one doll stands, however it got there."""
    plane, src, x, eastward, westward, east_height, west_height = orders
    same = plane[1:] == plane[:-1]
    findings.lines("planes", eastward[1:][same & (src[1:] != src[:-1])], "moves the plane of another doll")
    findings.lines(
        "planes",
        westward[1:][same & (west_height[1:] != east_height[:-1])],
        "does not take its plane back to where it was",
    )
    firsts = run_starts(plane)
    at_rest = west_height[firsts] + np.add.reduceat((east_height - west_height) * (start.x[src] > x), firsts)
    plane = plane[firsts]
    findings.each(
        "planes",
        (at_rest != chart.floor[plane]) & certain.hold(src[firsts], x[firsts]),
        lambda at: f"sector {plane[at]} starts at {chart.floor[plane[at]]}, and its doll says {at_rest[at]}",
    )


def _check_first_order_is_the_furthest(
    chart: Chart, orders: _Orders, certain: Lanes, findings: Findings
) -> None:
    """Lines fire stride by stride and cell by cell, and only then from the map's last to its first."""
    plane, src, _, eastward, westward, *_ = orders
    same = plane[1:] == plane[:-1]
    in_order = (np.diff(eastward) > 0) & (np.diff(westward) < 0)
    corner = np.floor([chart.vertex_x.min(), chart.vertex_y.min()] * 2)[:, None]
    cells = np.vstack([(chart.bounds.pick(lines) - corner) // _BLOCK for lines in (eastward, westward)])
    for wrong, fault in (
        (~in_order, "fires in the wrong order among the lines of its plane"),
        (np.diff(cells).any(0), "is not in one blockmap cell with the other lines of its plane"),
        ((certain.east - certain.west)[src[1:]] > _STRIDE, "shares its plane on a lane of several strides"),
    ):
        findings.lines("planes", eastward[1:][same & wrong], fault)


def _links(
    chart: Chart, is_plane: Bools, is_control: Bools, fixed: Bools, findings: Findings
) -> tuple[Ints, Ints]:
    """Each plane with each sector that follows it. Those that are `fixed` must follow none."""
    lines = np.flatnonzero((chart.special == Special.SECTOR_SET_LINK) & (chart.args[0] == 0))
    row, follower = chart.tagged.find(chart.args[1, lines])
    lines, leader = lines[row], chart.front[lines[row]]
    sound = is_plane[leader] & ~(is_plane | fixed)[follower]
    sound &= (chart.args[2:4, lines].T == _FLOOR_TO_FLOOR).all(1)
    matters = is_plane | is_control | fixed
    findings.lines(
        "planes",
        np.unique(lines[~sound & (matters[leader] | matters[follower])]),
        "is no link from the floor of a plane to that of a control",
    )
    plane, control = np.unique([leader[sound], follower[sound]], axis=1)
    return plane, control


def _check_room(chart: Chart, orders: _Orders, plane: Ints, control: Ints, findings: Findings) -> None:
    """Planes move one after another, so a control may get all their highest heights at once."""
    lowest, highest = chart.floor.copy(), chart.floor.copy()
    for heights in orders.east_height, orders.west_height:
        np.minimum.at(lowest, orders.plane, heights)
        np.maximum.at(highest, orders.plane, heights)
    for lines in orders.eastward, orders.westward:
        quick = moves_at_once(chart.args[1, lines], lowest[orders.plane], highest[orders.plane])
        findings.lines("planes", lines[~quick], "may take more than a tic to move its plane")
    links = sparse.csr_array((np.ones_like(plane), (control, plane)), shape=(lowest.size,) * 2)
    lowest, highest = (end + links @ (end - chart.floor) for end in (lowest, highest))
    cramped = (highest > chart.ceiling) | (np.max([-lowest, highest - lowest, chart.ceiling], 0) > _HIGHEST)
    findings.each(
        "planes",
        cramped & (highest > lowest),
        lambda at: f"sector {at} may go from {lowest[at]} to {highest[at]}, past its ceiling or 16 bits",
    )
