"""The ground that the dolls need: level, free of friction, clear of obstacles, and out of reach."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from doomformer.arrays import Bools, Ints
from doomformer.verify.survey.chart import HEIGHT, NO_SECTOR, Boxes, Chart, Contacts, overlaps
from doomformer.verify.survey.findings import Findings
from doomformer.verify.survey.start import CONVEYOR, FRICTION_BIT, PUSH_BIT, Start
from doomformer.wad.reader import Blocks

# Any other field on what a doll touches is a finding, since the engine knows hundreds.
_LINE_FIELDS = (
    *("v1", "v2", "sidefront", "sideback", "twosided", "special", "arg", "playercross", "repeatspecial"),
    *("firstsideonly", "dontdraw", "dontpeg", "mapped", "secret", "comment"),
)
_SECTOR_FIELDS = (
    *(
        "heightfloor",
        "heightceiling",
        "id",
        "moreids",
        "special",
        "texture",
        "light",
        "fadecolor",
        "desaturation",
    ),
    *("xpanning", "ypanning", "xscale", "yscale", "rotation", "comment"),
)
_THING_FIELDS = "x", "y", "angle", "type", "single", "coop", "dm", "skill", "comment"
_BITS = FRICTION_BIT | PUSH_BIT
_WIDEST = 128
"""The radius of the largest monster."""
_CAMERAS = 9025, 9072, 9073


def check_ground(
    chart: Chart, start: Start, swept: Boxes, contacts: Contacts, moving: Bools, findings: Findings
) -> None:
    """`swept` has the circuit's dolls, then the helpers. The sectors that are `moving` need no friction."""
    things, (lines, dolls, sector, doll) = np.append(start.thing, start.helpers), contacts
    a, b = overlaps(swept, swept)
    findings.each("clearance", a < b, lambda at: f"dolls {a[at]} and {b[at]} can run into each other")
    findings.each(
        "lane bounds",
        (chart.back[lines] == NO_SECTOR) | _odd(chart.lines, _LINE_FIELDS)[lines],
        lambda at: f"line {lines[at]} is a wall, or has a field that may stop doll {dolls[at]}",
    )
    findings.each(
        "spawn order",
        _odd(chart.things, _THING_FIELDS)[things],
        lambda at: f"doll {at} (thing {things[at]}) has a field that may change how it spawns",
    )

    floor, ceiling = chart.floor, chart.ceiling
    findings.each(
        "lane bounds",
        (floor[sector] != floor[chart.thing_sector[things[doll]]])
        | (ceiling[sector] - floor[sector] < HEIGHT)
        | _odd(chart.sectors, _SECTOR_FIELDS)[sector],
        lambda at: f"sector {sector[at]} is not level, too low or has an odd field for doll {doll[at]}",
    )
    findings.each(
        "friction",
        (start.special[sector] & ~_BITS != 0)
        | ~np.isin(chart.sectors.integers("special")[sector] & ~_BITS, [0, CONVEYOR])
        | ((doll < start.thing.size) & (~(start.frictionless | moving) | start.carries_late)[sector]),
        lambda at: f"sector {sector[at]} has friction or a special of its own under doll {doll[at]}",
    )
    _check_seal(chart, things, np.bincount(sector, minlength=chart.sectors.count) > 0, findings)


def check_hidden(chart: Chart, start: Start, hidden: Bools, findings: Findings) -> None:
    """A thing could block the floor of a plane or a control, so these lie in the void and have no area."""
    specials = start.special | chart.sectors.integers("special")
    findings.each(
        "planes",
        hidden & (chart.has_area | (specials != 0) | _odd(chart.sectors, _SECTOR_FIELDS)),
        lambda at: f"sector {at} steers a belt, and has an area, a special or an odd field",
    )
    lines = np.flatnonzero(hidden[chart.front] | np.append(hidden, False)[chart.back])
    findings.lines("planes", lines[_odd(chart.lines, _LINE_FIELDS)[lines]], "has an odd field")
    if lines.size and not _in_the_void(chart, chart.bounds.pick(lines)):
        findings.add("planes", "the lines of the planes and controls are not all in one place, out of reach")


def _in_the_void(chart: Chart, boxes: Boxes) -> bool:
    """Whether their hull meets no drawn line or thing, and has an even number of walls to its west."""
    x, y, drawn = boxes.west.min(), boxes.south.min(), chart.bounds.pick(chart.drawn)
    meets = (drawn.east >= x) & (drawn.north >= y)
    meets &= (drawn.west <= boxes.east.max()) & (drawn.south <= boxes.north.max())
    to_the_west = (
        (chart.back[chart.drawn] == NO_SECTOR) & (drawn.east < x) & (drawn.south <= y) & (y < drawn.north)
    )
    things = np.array([chart.thing_x, chart.thing_y]).T[~np.isin(chart.thing_type, _CAMERAS)]
    near = np.abs(things - things.clip([x, y], [boxes.east.max(), boxes.north.max()])).max(1) < _WIDEST
    return not (meets.any() or near.any() or to_the_west.sum() % 2)


def _check_seal(chart: Chart, dolls: Ints, touched: Bools, findings: Findings) -> None:
    """Only a wall or a `blockeverything` line stops both feet and shots."""
    gap = (chart.back != NO_SECTOR) & (chart.back != chart.front) & ~chart.lines.flags("blockeverything")
    ways = sparse.coo_array(
        (np.ones(gap.sum()), (chart.front[gap], chart.back[gap])), shape=(touched.size,) * 2
    )
    _, region = connected_components(ways, directed=False)
    intruder = np.isin(region[chart.thing_sector], region[touched]) & ~np.isin(chart.thing_type, _CAMERAS)
    intruder[dolls] = False
    findings.each(
        "sealed arena",
        intruder,
        lambda at: f"thing {at}, of type {chart.thing_type[at]}, can reach the dolls",
    )


def _odd(blocks: Blocks, usual: tuple[str, ...]) -> Bools:
    odd = np.zeros(blocks.count, bool)
    for key in blocks.fields:
        if not key.startswith(usual):
            odd |= blocks.sets(key)
    return odd
