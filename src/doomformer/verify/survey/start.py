"""A map's first tics, replayed: which player starts become dolls, with what TIDs, and on what floors."""

from dataclasses import dataclass

import numpy as np

from doomformer.arrays import Bools, Floats, Ints
from doomformer.backend.boot import BOOT_TICS
from doomformer.verify.survey.chart import Boxes, Chart, Directory
from doomformer.verify.survey.findings import Findings
from doomformer.wad.specials import Special

# The engine's numbers. They are stated again here so that a slip in the compiler's is not shared.
PLAYER_START = 1
FRICTION_BIT, PUSH_BIT, CONVEYOR = 0x800, 0x1000, 203
_CONVEYOR_SPEED = 3 / 16
_NO_FRICTION = -867
"""The highest amount for Sector_SetFriction that comes to none at all."""


@dataclass(frozen=True, eq=False)
class Start:
    """The arrays from `thing` to `push` have an entry for each doll that gets a TID, in turn order."""

    thing: Ints
    x: Floats
    y: Floats
    tid: Ints
    listens_to: Ints
    """The TID that it has once the circuit runs, which other dolls may have too."""
    push: Ints
    """The thrust that waits for it after the circuit's first tic."""
    helpers: Ints
    """The things of the dolls that get none, such as the boot doll."""
    fired: Ints
    """The lines that were crossed."""
    fired_in: Ints
    special: Ints
    """Of each sector, from then on."""
    pushes_from: Ints
    """The tic in which each sector's current was last switched on or off."""
    frictionless: Bools
    carries_late: Bools
    """Still a conveyor when the dolls should stand still."""

    @property
    def listeners(self) -> Directory:
        return Directory(self.listens_to, np.arange(self.tid.size))


def replay_start(chart: Chart, findings: Findings) -> Start:
    things = np.flatnonzero(chart.thing_type == PLAYER_START)[:-1]
    x, y, sector = chart.thing_x[things], chart.thing_y[things], chart.thing_sector[things]
    special, no_friction = chart.sectors.integers("special"), _without_friction(chart)
    pushes_from = np.zeros_like(special)
    findings.each(
        "friction",
        ~no_friction[sector] | (special[sector] != FRICTION_BIT + CONVEYOR),
        lambda at: f"thing {things[at]} starts in sector {sector[at]}, which is no conveyor without friction",
    )

    lines, near = chart.touched(Boxes.swept(x, x, y))
    live = (chart.crossable() & (chart.x1 != chart.x2))[lines]
    lines, near = lines[live], near[live]
    one_way = chart.lines.flags("firstsideonly")[lines]
    tid, last_move, fired_in = np.zeros_like(things), np.zeros_like(things), np.zeros_like(lines)
    for tic in range(1, BOOT_TICS + 3):
        if tic == BOOT_TICS:
            carries_late = special & 0xFF == CONVEYOR
        carried = special[sector] & 0xFF == CONVEYOR
        was_behind = chart.turn(lines, x[near], y[near]) >= 1
        y, last_move[carried] = y + _CONVEYOR_SPEED * carried, tic
        fires = (was_behind != (chart.turn(lines, x[near], y[near]) >= 1)) & ~(was_behind & one_way)
        fired_in[fires] = tic
        naming = fires & (chart.special[lines] == Special.THING_CHANGE_TID) & (chart.args[0, lines] == 0)
        tid[near[naming]] = chart.args[1, lines[naming]]
        for line in lines[fires & (chart.special[lines] == Special.FLOOR_TRANSFER_TRIGGER)]:
            (_, sectors), given = chart.tagged.find(chart.args[0, [line]]), special[chart.front[line]]
            pushes_from[sectors[(special[sectors] ^ given) & PUSH_BIT != 0]] = tic
            special[sectors] = given

    named = tid != 0
    findings.each(
        "boot",
        last_move > np.where(named, BOOT_TICS - 1, BOOT_TICS + 1),
        lambda at: f"the conveyor under thing {things[at]} does not stop in time",
    )
    findings.each(
        "spawn order",
        ~named & (things < things[named].max(initial=-1)),
        lambda at: (
            f"thing {things[at]} gets no TID, or is a boot doll that takes its turn before the circuit"
        ),
    )
    fired, by, tic_of = (column[fired_in > 0] for column in (lines, near, fired_in))
    start = Start(
        *(things[named], x[named], y[named], tid[named], tid[named], np.zeros(named.sum(), np.int64)),
        helpers=things[~named],
        fired=fired,
        fired_in=tic_of,
        special=special,
        pushes_from=pushes_from,
        carries_late=carries_late,
        frictionless=no_friction & (special & FRICTION_BIT != 0),
    )
    own_tid = (chart.special[fired] == Special.THING_CHANGE_TID) & (chart.args[0, fired] == 0)
    findings.each(
        "unique TIDs",
        np.bincount(by[own_tid]) > 1,
        lambda at: f"thing {things[at]} is given more than one TID",
    )
    boot_tic = np.where(named[by], 0, tic_of)
    expected = own_tid & (tic_of < BOOT_TICS - 1)
    floor_specials = Special.FLOOR_TRANSFER_TRIGGER, Special.FLOOR_MOVE_TO_VALUE
    expected |= np.isin(chart.special[fired], floor_specials) & ~named[by]
    expected |= _share_tids(chart, start, boot_tic == BOOT_TICS, findings)
    expected |= _push_registers(chart, start, boot_tic == BOOT_TICS + 1)
    findings.each(
        "boot",
        ~expected,
        lambda at: (
            f"line {fired[at]}, with special {chart.special[fired[at]]}, fires in tic {tic_of[at]} "
            "and is no part of a boot"
        ),
    )
    return start


def _without_friction(chart: Chart) -> Bools:
    """The engine applies these lines as it loads the map, in order. Nothing has to cross them."""
    none = np.zeros(chart.sectors.count, bool)
    tag, amount = chart.args[:2, chart.special == Special.SECTOR_SET_FRICTION]
    row, sectors = chart.tagged.find(tag)
    none[sectors] = ((amount > -100_000) & (amount <= _NO_FRICTION))[row]
    return none


def _share_tids(chart: Chart, start: Start, in_time: Bools, findings: Findings) -> Bools:
    """Which of the fired lines give a doll the TID of another."""
    old, new = chart.args[:2, start.fired]
    shares = in_time & (chart.special[start.fired] == Special.THING_CHANGE_TID)
    shares &= np.isin(old, start.tid) & np.isin(new, start.tid)
    lines, old, new = start.fired[shares], old[shares], new[shares]
    which, dolls = start.listeners.find(old)
    start.listens_to[dolls] = new[which]
    findings.each(
        "unique TIDs",
        np.isin(new[which], old) | (np.bincount(dolls)[dolls] > 1),
        lambda at: f"the TID that line {lines[which[at]]} gives depends on the order in which lines fire",
    )
    return np.asarray(shares)


def _push_registers(chart: Chart, start: Start, in_time: Bools) -> Bools:
    """Which of the fired lines give a first push."""
    angle, force, unlimited, target, _ = chart.args[:, start.fired]
    pushes = in_time & (chart.special[start.fired] == Special.THRUST_THING) & (angle == 0) & (unlimited != 0)
    pushes &= np.isin(target, start.listens_to)
    which, dolls = start.listeners.find(target[pushes])
    np.add.at(start.push, dolls, force[pushes][which])
    return np.asarray(pushes)
