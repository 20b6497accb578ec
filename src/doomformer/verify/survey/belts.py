"""The sectors that carry dolls: their conveyors, their riders, and the tread that a current cancels."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from doomformer.arrays import Bools, Floats, Ints
from doomformer.backend.boot import BOOT_TICS
from doomformer.verify.survey.chart import RADIUS, Chart, Contacts
from doomformer.verify.survey.findings import Findings
from doomformer.verify.survey.start import PUSH_BIT, Start
from doomformer.verify.survey.wires import Lanes
from doomformer.wad.specials import Special

# The engine's numbers, stated again so that a slip in the compiler's is not shared.
CARRY = 3 / 32
"""The share of a belt's speed that moves a doll."""
GRAIN = 32 / 65_536
"""The least rate whose share is not rounded."""
_MIDDLE_SPEED = 16_384
"""Half of what a belt's sum can hold, which leaves the same room either way."""
_DISPLACEMENT, _ACCELERATION, _BY_LENGTH = 1, 2, 4
_STILL, _RATE, _CURRENT, _MOST_CURRENT = 128, 1 / 32, 1 / 128, 32_768


class Belts(NamedTuple):
    riders: Ints
    belts: Ints
    """Each rider's, as a sector."""
    rates: sparse.csr_array
    """In grains, with a row for each sector that carries and a column for each that controls."""
    controls: Ints
    """The sectors that some scroller line of a belt goes by."""
    starters: Ints
    """Those that the boot raises, or that a tread goes by."""
    moving: Bools
    """For each sector, whether it is a belt or a current under a doll."""


def read_belts(chart: Chart, start: Start, lanes: Lanes, contacts: Contacts, findings: Findings) -> Belts:
    count = chart.sectors.count
    touched = np.bincount(contacts.sector, minlength=count) > 0
    # The engine makes a scroller for each sector with the line's tag.
    lines = np.flatnonzero((chart.special == Special.SCROLL_FLOOR) & (chart.args[2] > 0))
    row, belt = chart.tagged.find(chart.args[0, lines])
    row, belt = row[touched[belt]], belt[touched[belt]]
    rate, control, treads = _rates(chart, lines, row, findings), chart.front[lines], _treads(chart, lines)
    conveys = ~treads[row]
    entries = (rate / GRAIN)[row[conveys]], (belt[conveys], control[row[conveys]])
    rise, raised_in = _raised(chart, start, findings)
    speed = np.bincount(belt[~conveys], (rate * rise[control])[row[~conveys]], count)
    current = _currents(chart, touched, findings) * (start.special & PUSH_BIT != 0)

    is_belt = np.bincount(belt, minlength=count) > 0
    moving = is_belt | (touched & (current != 0))
    doll, sector = (column[moving[contacts.sector]] for column in (contacts.doll, contacts.sector))
    _check_rails(chart, lanes, contacts, doll, sector, findings)
    belts_under = np.bincount(doll, is_belt[sector])
    findings.each("belts", belts_under > 1, lambda at: f"doll {at} rides several belts, which averages them")
    tread, push = (np.bincount(doll, column[sector]) for column in (speed, current))
    findings.each(
        "tread",
        (tread != _MIDDLE_SPEED * (belts_under > 0)) | (CARRY * tread + push != 0),
        lambda at: (
            f"doll {at} is carried {CARRY * tread[at]:+g} units a tic and pushed {push[at]:+g}; "
            f"a rider needs {CARRY * _MIDDLE_SPEED:g} each way"
        ),
    )
    starters = np.unique(control[row[~conveys]])
    tics = np.unique(np.append(raised_in[starters], start.pushes_from[moving & (current != 0)]))
    if tics.size > 1 or np.any((tics < 1) | (tics >= BOOT_TICS)):
        findings.add("tread", "the tread and the current do not start together, in one tic of the boot")
    if doll.size and not chart.exact_lines:
        findings.add("format", "MAPINFO does not say compat_pointonline = 1, so riders fire lines too late")

    rides = is_belt[sector] & (doll < start.thing.size)
    return Belts(
        riders=doll[rides],
        belts=sector[rides],
        rates=sparse.csr_array(entries, shape=(count, count)),
        controls=np.unique(control[row[conveys]]),
        starters=np.union1d(starters, np.flatnonzero(raised_in)),
        moving=moving,
    )


def _treads(chart: Chart, lines: Ints) -> Bools:
    """Such a scroller keeps the speed that its control's moves have given it."""
    return np.asarray(chart.args[1, lines] & _ACCELERATION != 0)


def _rates(chart: Chart, lines: Ints, used: Ints, findings: Findings) -> Floats:
    """Eastward, in units for each unit that the control rises."""
    mode, extent = chart.args[1, lines], [(chart.x2 - chart.x1)[lines], (chart.y2 - chart.y1)[lines]]
    east, north = _RATE * np.where(mode & _BY_LENGTH, extent, chart.args[3:, lines] - float(_STILL))
    under_dolls = np.bincount(used, minlength=lines.size) > 0
    for wrong, fault in (
        (mode & (_DISPLACEMENT | _ACCELERATION) == 0, "carries dolls without a control"),
        (north != 0, "carries dolls out of their rows"),
        (east % GRAIN != 0, "has a rate that the engine rounds"),
    ):
        findings.lines("belts", lines[wrong & under_dolls], fault)
    return np.asarray(east)


def _currents(chart: Chart, touched: Bools, findings: Findings) -> Floats:
    """Each sector's, eastward, in units a tic."""
    lines = np.flatnonzero(chart.special == Special.SECTOR_SET_CURRENT)
    row, sector = chart.tagged.find(chart.args[0, lines])
    _, amount, angle, by_length, _ = chart.args[:, lines[row]]
    wrong = (angle != 0) | (by_length != 0) | (amount < -_MOST_CURRENT) | (amount >= _MOST_CURRENT)
    findings.lines("tread", lines[row[wrong & touched[sector]]], "makes a current askew, or past its limit")
    return np.asarray(np.bincount(sector, amount * _CURRENT, touched.size), np.float64)


def _raised(chart: Chart, start: Start, findings: Findings) -> tuple[Ints, Ints]:
    """How far the boot doll raises each sector's floor, and in which tic."""
    moves = chart.special[start.fired] == Special.FLOOR_MOVE_TO_VALUE
    row, sector = chart.tagged.find(chart.args[0, start.fired[moves]])
    lines, (rise, tic) = start.fired[moves][row], np.zeros((2, chart.sectors.count), np.int64)
    tag, speed, height, negated, _ = chart.args[:, lines]
    rise[sector], tic[sector] = height - chart.floor[sector], start.fired_in[moves][row]
    wrong = (tag == 0) | (negated != 0) | (height > chart.ceiling[sector]) | (np.bincount(sector)[sector] > 1)
    wrong |= ~moves_at_once(speed, height, chart.floor[sector])
    findings.lines("tread", lines[wrong], "does not raise its floor once, and in one tic")
    return rise, tic


def moves_at_once(speed: Ints, one_end: Ints, other_end: Ints) -> Bools:
    """Whether a floor at this speed gets from either height to the other in a tic, and does not overflow."""
    furthest = np.maximum(np.abs(one_end), np.abs(other_end))
    return np.asarray((speed / 8 >= np.abs(one_end - other_end)) & (speed / 8 + furthest < 32_768))


def _check_rails(
    chart: Chart, lanes: Lanes, contacts: Contacts, doll: Ints, sector: Ints, findings: Findings
) -> None:
    """A doll stays on a belt or a current as long as a line of that sector, a rail, runs under it."""
    line, rider = (column[contacts.by < lanes.west.size] for column in (contacts.line, contacts.by))
    under = (chart.y1 == chart.y2)[line] & (chart.bounds.west[line] < lanes.west[rider] + RADIUS)
    under &= chart.bounds.east[line] > lanes.east[rider] - RADIUS
    count = chart.sectors.count
    findings.each(
        "belts",
        ~np.isin(doll * count + sector, (rider * count + chart.front[line])[under]) | chart.has_area[sector],
        lambda at: f"sector {sector[at]} moves doll {doll[at]}, and is not just a rail along its whole lane",
    )
