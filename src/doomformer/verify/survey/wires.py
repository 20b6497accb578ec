"""The lanes of a map's dolls, and the lines by which one doll thrusts another."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from doomformer.arrays import Bools, Floats, Ints
from doomformer.circuit.netlist import run_starts
from doomformer.verify.survey.chart import RADIUS, Boxes, Chart, Contacts, overlaps
from doomformer.verify.survey.findings import Findings
from doomformer.verify.survey.start import Start
from doomformer.wad.specials import Special

_FAR = 40_000.0
_OVERHANG = 1
"""How far a rail runs past each end of its rider's lane."""


class Lanes(NamedTuple):
    """How far each doll's middle goes."""

    west: Floats
    east: Floats

    def hold(self, dolls: Ints, x: Floats) -> Bools:
        return (self.west[dolls] <= x) & (x <= self.east[dolls])


class Crossings(NamedTuple):
    """The doll `src` fires `line` when it passes `x` in this direction."""

    line: Ints
    src: Ints
    x: Floats
    eastward: Bools

    def pick(self, rows: Ints | Bools) -> Self:
        return type(self)(*(column[rows] for column in self))  # type: ignore[arg-type]


class Wires(NamedTuple):
    """A line thrusts the doll `dst` when the doll `src` crosses `x`. A row is one such pair."""

    line: Ints
    src: Ints
    x: Floats
    eastward: Bools
    dst: Ints
    force: Ints

    def pick(self, rows: Bools) -> Self:
        return type(self)(*(column[rows] for column in self))  # type: ignore[arg-type]


def infer_lanes(chart: Chart, start: Start) -> tuple[Lanes, Lanes]:
    """Each lane runs from its doll to the furthest of its lines, or to the ends of its rail.

    A line between two dolls of a row could be either's, so this gives likely lanes and their certain parts.
    """
    row_y, doll_row = np.unique(start.y, return_inverse=True)
    upright = np.flatnonzero(chart.crossable() & (chart.x1 == chart.x2))
    rows = Boxes.swept(np.full(row_y.size, -_FAR), np.full(row_y.size, _FAR), row_y)
    lines, line_row = overlaps(chart.bounds.pick(upright), rows)
    lines = upright[lines]
    thrusts = chart.special[lines] == Special.THRUST_THING
    targets = np.where(thrusts, chart.args[3, lines], 0)

    ends, rider = _rail_ends(chart, start)
    rides = np.isin(np.arange(start.x.size), rider)

    # Dolls, lines and rails' ends in one list, row by row from west to east.
    x, row = (
        np.concatenate([start.x, chart.x1[lines], ends]),
        np.concatenate([doll_row, line_row, doll_row[rider]]),
    )
    target = np.concatenate([np.zeros_like(start.tid), targets, np.zeros_like(rider)])
    owner = np.append(np.full(x.size - rider.size, -1), rider)
    order = np.lexsort((x, row))
    x, row, target, owner = x[order], row[order], target[order], owner[order]
    places = np.flatnonzero(order < start.x.size)
    firsts = np.tile(np.searchsorted(row, row[places]), (3, 1))
    for lane, (a, b) in enumerate(pairwise(places.tolist()), 1):
        if row[a] == row[b]:
            pair, between = order[[a, b], None], slice(a, b + 1)
            # No doll has a line to itself.
            owned = (owner[between] == pair) | (target[between] == start.listens_to[pair[::-1]])
            partings = a + 1 + _partings(x[between], *owned)
            # A rider's lane ends with its rail.
            firsts[:, lane] = (
                partings[0] if rides[order[a]] else partings[-1] if rides[order[b]] else partings
            )
    by_doll = np.argsort(order[places])

    def lanes(own_first: Ints, next_first: Ints) -> Lanes:
        lasts = np.append(next_first[1:], x.size)[: places.size] - 1
        west, east = x[own_first][by_doll], x[lasts][by_doll]
        return Lanes(west, east) if chart.exact_lines else Lanes(np.floor(west), np.ceil(east))

    earliest, likely, latest = firsts
    return lanes(likely, likely), lanes(latest, earliest)


def _rail_ends(chart: Chart, start: Start) -> tuple[Floats, Ints]:
    """And the doll that stands over each."""
    lines, dolls = chart.touched(Boxes.swept(start.x, start.x, start.y))
    rails = ((chart.y1 == chart.y2) & (chart.special == 0) & ~chart.has_area[chart.front])[lines]
    west, _, east, _ = chart.bounds.pick(lines[rails])
    return np.append(west + _OVERHANG, east - _OVERHANG), np.tile(dolls[rails], 2)


def _partings(x: Floats, of_western: Bools, of_eastern: Bools) -> Ints:
    """The first, widest and last gap that keeps two neighbours apart, each with what is surely its own."""
    gaps = np.diff(x)
    first, end = np.flatnonzero(of_western).max(initial=0), np.flatnonzero(of_eastern).min(initial=x.size)
    roomy = first + np.flatnonzero(gaps[first:end] > 2 * RADIUS)
    return roomy[[0, gaps[roomy].argmax(), -1]] if roomy.size else np.full(3, gaps.argmax())


def read_crossings(chart: Chart, lanes: Lanes, contacts: Contacts, findings: Findings) -> Crossings:
    """The lines by which the circuit's dolls thrust or lift."""
    live = (chart.crossable() & (chart.y1 != chart.y2))[contacts.line] & (contacts.by < lanes.west.size)
    line, src = contacts.line[live], contacts.by[live]
    findings.each(
        "line pairs",
        (chart.x1 != chart.x2)[line],
        lambda at: f"line {line[at]} crosses the lane of doll {src[at]} at a slant",
    )
    acts = np.isin(chart.special, [Special.THRUST_THING, Special.FLOOR_MOVE_TO_VALUE])[line]
    # A line fires from its front, which is on the right of the way from v1 to v2.
    crossings = Crossings(line, src, chart.x1[line], (chart.y2 < chart.y1)[line])
    crossings = crossings.pick(acts & lanes.hold(src, crossings.x))
    for flag, fault in ("repeatspecial", "fires only once"), ("firstsideonly", "fires from both sides"):
        findings.lines("line pairs", crossings.line[~chart.lines.flags(flag)[crossings.line]], fault)
    return crossings


def read_wires(chart: Chart, start: Start, crossings: Crossings, findings: Findings) -> Wires:
    line, src, x, eastward = crossings.pick(chart.special[crossings.line] == Special.THRUST_THING)
    angle, force, unlimited, tid, _ = chart.args[:, line].astype(np.int64)
    row, dst = start.listeners.find(tid)
    hits = np.isin(tid, start.listens_to)
    of_itself = (tid == 0) | (tid == start.listens_to[src])
    for wrong, fault in (
        (~hits & ~np.isin(tid, chart.things.integers("id")), "thrusts a TID that nothing has"),
        (of_itself, "thrusts the doll that crosses it, which the engine loses"),
        (hits & (angle != 0), "does not thrust due east"),
        (hits & (unlimited == 0), "thrusts under the engine's speed limit"),
    ):
        findings.lines("line pairs", line[wrong], fault)
    wires = Wires(line[row], src[row], x[row], eastward[row], dst, force[row])
    _check_pairs(wires, findings)
    return wires


def _check_pairs(wires: Wires, findings: Findings) -> None:
    order = np.lexsort((wires.dst, wires.x, wires.src))
    firsts = run_starts(wires.src[order], wires.x[order].view(np.int64), wires.dst[order])
    gain, first = np.add.reduceat(wires.force[order], firsts), order[firsts]
    surplus = np.add.reduceat(np.where(wires.eastward, 1, -1)[order], firsts)
    findings.each(
        "line pairs",
        (surplus != 0) & (gain == 0),
        lambda at: f"line {wires.line[first[at]]} has no partner that faces the other way",
    )
    findings.each(
        "line pairs",
        gain != 0,
        lambda at: (
            f"doll {wires.src[first[at]]} crosses line {wires.line[first[at]]} and comes back, "
            f"and doll {wires.dst[first[at]]} is left {gain[at]:+} off"
        ),
    )


def check_stops(chart: Chart, start: Start, wires: Wires, certain: Lanes, findings: Findings) -> None:
    """A line belongs halfway between two stops of its doll. On a stop, or too near, it fires out of turn.

    With exact lines any place will do.
    """
    if chart.exact_lines:
        return
    stride = np.abs(start.push)
    np.gcd.at(stride, wires.dst, wires.force)
    wires = wires.pick(certain.hold(wires.src, wires.x))
    twice = 2 * (wires.x - start.x[wires.src])
    halves = twice.astype(np.int64)
    np.gcd.at(stride, wires.src, halves)
    stride = np.maximum(stride, 1)[wires.src]
    length = np.abs(chart.y2 - chart.y1)[wires.line]
    findings.each(
        "line pairs",
        (twice != halves) | (halves // stride % 2 == 0) | (length * stride < 2),
        lambda at: (
            f"line {wires.line[at]} is too short, or not halfway between two stops of doll {wires.src[at]}"
        ),
    )
