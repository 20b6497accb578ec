"""Everything that a map must keep to if its dolls are to be the circuit that its lines describe."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from doomformer.arrays import Bools, Ints
from doomformer.circuit.builder import OPT_LEVELS
from doomformer.level import port, weapons
from doomformer.level.build import Level, build_level
from doomformer.nets.net import Net
from doomformer.verify.survey.arena import check_ground
from doomformer.verify.survey.audit import audit
from doomformer.verify.survey.chart import NO_SECTOR, Boxes, Chart
from doomformer.verify.survey.effects import CALLS, INTERRUPTS, LIGHTS, RESHAPES, Guarded
from doomformer.verify.survey.findings import Findings
from doomformer.verify.survey.start import Start, replay_start
from doomformer.verify.survey.wires import Lanes, Wires, check_stops, infer_lanes, read_wires
from doomformer.wad.disassembler import Program, disassemble
from doomformer.wad.expressions import ITEM
from doomformer.wad.plan import MAX_COORDINATE, MAX_SECTOR_LINES
from doomformer.wad.specials import Special

_RULE_CHANGERS = {
    *("DECORATE", "DEHACKED", "ZSCRIPT", "LOADACS", "TERRAIN", "KEYCONF", "ZMAPINFO", "GAMEINFO", "BLOCKMAP"),
}
_MAPINFO_HAZARDS = re.compile(rb"\b(compat_\w+|allowcrouch|gravity|filterstarts|include|gameinfo)\b", re.I)


@dataclass(frozen=True, eq=False)
class Survey:
    chart: Chart
    start: Start
    lanes: Lanes
    wires: Wires
    touched_lines: Ints
    touched_sectors: Bools
    program: Program
    findings: Findings
    level: Level | None
    """The level that the lanes came from, if the map has as many dolls."""


def survey(chart: Chart, level: Level | None = None) -> Survey:
    """With `level`, lanes are as long as its netlist's bounds. Nothing else is taken from it."""
    findings = Findings()
    _check_file(chart, findings)
    start = replay_start(chart, findings)
    if level and level.netlist.size != start.thing.size:
        findings.add(
            "spawn order",
            f"the map has {start.thing.size:,} dolls with a TID, and the net {level.netlist.size:,}",
        )
        level = None
    lanes, certain = (_lanes_of(level, start),) * 2 if level else infer_lanes(chart, start)
    tids = np.append(start.tid, np.unique(chart.things.integers("id")))
    values, counts = np.unique(tids, return_counts=True)
    findings.each("unique TIDs", counts > 1, lambda at: f"{counts[at]} things have the TID {values[at]}")

    standing = chart.thing_x[start.helpers]
    west, east = (np.append(end, standing) for end in lanes)
    swept = Boxes.swept(west, east, np.append(start.y, chart.thing_y[start.helpers]))
    lines, dolls = chart.touched(swept)
    touched = check_ground(chart, start, swept, lines, dolls, findings)
    in_circuit = dolls < start.thing.size
    wires = read_wires(chart, start, lanes, lines[in_circuit], dolls[in_circuit], findings)
    check_stops(chart, start, wires, certain, findings)

    is_input = (np.bincount(wires.dst, minlength=start.tid.size) == 0) & (start.push == 0)
    if level:
        is_input = np.isin(np.arange(start.tid.size), level.netlist.input_dolls)
    guarded = Guarded(
        dolls=frozenset(start.tid.tolist()),
        inputs=frozenset(np.setdiff1d(start.tid[is_input], start.listens_to[~is_input]).tolist()),
        tags=frozenset(chart.sectors.integers("id")[touched].tolist()) - {0},
    )
    on_lanes = (np.bincount(lines, minlength=chart.lines.count) > 0) & chart.crossable()
    _check_other_lines(chart, np.append(wires.line, start.fired), on_lanes, guarded, findings)
    _check_things(chart, guarded, findings)
    program = disassemble(chart.lumps["BEHAVIOR"]) if "BEHAVIOR" in chart.lumps else Program([], {})
    audit(
        program, guarded, set(chart.args[0, on_lanes & np.isin(chart.special, [*CALLS])].tolist()), findings
    )
    _check_port(program, start, findings)
    return Survey(chart, start, lanes, wires, lines, touched, program, findings, level)


def surveys(chart: Chart, net: Net, opt: int | None) -> Iterator[tuple[int, Survey]]:
    """With each way of compiling the net that puts the most dolls where the map has them, and its opt."""
    start, passed_over = replay_start(chart, Findings()), []
    for candidate in OPT_LEVELS[::-1] if opt is None else [opt]:
        netlist, tuned = net.netlist(candidate), candidate >= 3
        for has_world in {False, tuned}:  # a world changes where a tuned map has its lanes
            level = build_level(netlist, tuned, actions={} if has_world else None)
            if (agreement := _agreement(level, start)) == 1:
                yield candidate, survey(chart, level)
            passed_over.append((agreement, candidate, level))
    best = max(agreement for agreement, _, _ in passed_over)
    for agreement, candidate, level in passed_over:
        if agreement == best < 1:
            yield candidate, survey(chart, level)


def _agreement(level: Level, start: Start) -> float:
    if level.netlist.size != start.x.size:
        return -abs(level.netlist.size - start.x.size)
    x = level.placement.x(slice(None), level.netlist.rest)
    return float(np.mean([x == start.x, level.placement.y == np.floor(start.y), level.tids == start.tid]))


def _lanes_of(level: Level, start: Start) -> Lanes:
    netlist, scale = level.netlist, level.placement.scale
    return Lanes(*(start.x + (end - netlist.rest) * scale for end in (netlist.lo, netlist.hi)))


def _check_file(chart: Chart, findings: Findings) -> None:
    if chart.namespace != "zdoom":
        findings.add("format", f"the namespace is {chart.namespace!r}, where the lines need 'zdoom'")
    for name in sorted(_RULE_CHANGERS.intersection(chart.names)):
        # An agent's weapons are new actors that replace none.
        if chart.names.count(name) > 1 or (name, chart.lumps[name]) != ("DECORATE", weapons.DECORATE):
            findings.add("format", f"the lump {name} can change the game's rules")
    if chart.names.count("MAPINFO") > 1:
        findings.add("format", "there is more than one MAPINFO")
    mapinfo = re.sub(rb'"[^"]*"|//.*', b"", chart.lumps.get("MAPINFO", b""))
    if b"nocrouch" not in mapinfo.lower():
        findings.add("format", "MAPINFO does not say nocrouch, and crouching slows every doll")
    if hazard := _MAPINFO_HAZARDS.search(mapinfo):
        findings.add("format", f"MAPINFO has {hazard[0].decode()}, which can change how dolls move")
    if (span := max(np.ptp(chart.vertex_x), np.ptp(chart.vertex_y))) > MAX_COORDINATE:
        findings.add("extent", f"the map spans {span:,.0f} units and the limit is {MAX_COORDINATE:,}")
    backs = chart.back[(chart.back != chart.front) & (chart.back != NO_SECTOR)]
    counts = np.bincount(np.append(chart.front, backs))
    findings.each(
        "sector lines",
        counts > MAX_SECTOR_LINES,
        lambda at: f"sector {at} has {counts[at]:,} lines and the engine counts to {MAX_SECTOR_LINES:,}",
    )


def _check_other_lines(
    chart: Chart, known: Ints, on_lanes: Bools, guarded: Guarded, findings: Findings
) -> None:
    others = ~np.isin(chart.special, [0, Special.SECTOR_SET_FRICTION, *LIGHTS])
    others[known] = False
    harms: dict[int, str] = {}
    tags = chart.sectors.integers("id")
    for line in np.flatnonzero(others).tolist():
        special, args = int(chart.special[line]), [frozenset([arg]) for arg in chart.args[:, line].tolist()]
        if special in RESHAPES and not chart.args[0, line] and chart.back[line] != NO_SECTOR:
            args[0] = frozenset([int(tags[chart.back[line]])])  # with no tag, it acts on the sector behind it
        if on_lanes[line] and special in INTERRUPTS:
            harms[line] = "cancels the other lines that its doll crosses in the same step"
        elif harm := guarded.harm(special, args, bool(on_lanes[line])):
            harms[line] = f"is no part of the circuit, yet {harm}"
        else:
            others[line] = False
    findings.each("stray specials", others, lambda line: f"line {line} {harms[line]}")


def _check_things(chart: Chart, guarded: Guarded, findings: Findings) -> None:
    """A thing's special runs when it dies or is picked up."""
    special = chart.things.integers("special")
    args = np.array([chart.things.integers(f"arg{place}") for place in range(5)])
    for thing in np.flatnonzero(special).tolist():
        if harm := guarded.harm(special[thing], [frozenset([arg]) for arg in args[:, thing].tolist()], False):
            findings.add("stray specials", f"thing {thing} {harm}")


def _check_port(program: Program, start: Start, findings: Findings) -> None:
    """The host reads the dolls in the order of the array that the script which links them goes through."""
    scripts = {script.number: script.instructions for script in program.scripts}
    called = [row.operands[1] for row in scripts.get(port.LINK, []) if row.operands[1:]]
    slots = {
        row.operands[0] for number in called[:1] for row in scripts.get(number, []) if row.op is ITEM.push
    }
    if any(not np.array_equal(program.arrays.get(slot, []), start.tid) for slot in slots):
        findings.add(
            "spawn order", "the dolls do not take their turns in the order in which the host reads them"
        )
    firsts, dolls = start.tid[:: port.BATCH], start.listeners
    findings.each(
        "unique TIDs",
        bool(slots) & (np.bincount(dolls.find(firsts)[0], minlength=firsts.size) != 1),
        lambda at: f"a dump looks for doll {at * port.BATCH} by the TID {firsts[at]}, which it shares",
    )
