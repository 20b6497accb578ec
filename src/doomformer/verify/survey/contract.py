"""Everything that a map must keep to if its dolls are to be the circuit that its lines describe."""

import re
from dataclasses import dataclass

import numpy as np

from doomformer.arrays import Bools, Ints
from doomformer.backend import port
from doomformer.verify.survey.arena import check_ground, check_hidden
from doomformer.verify.survey.audit import audit
from doomformer.verify.survey.belts import Belts, read_belts
from doomformer.verify.survey.chart import AT_LOADING, EXACT_LINES, NO_SECTOR, Boxes, Chart
from doomformer.verify.survey.effects import CALLS, INTERRUPTS, LIGHTS, MOVERS, Guarded
from doomformer.verify.survey.findings import Findings
from doomformer.verify.survey.planes import Planes, read_planes
from doomformer.verify.survey.rulers import Ruler
from doomformer.verify.survey.start import Start, replay_start
from doomformer.verify.survey.wires import Lanes, Wires, check_stops, infer_lanes, read_crossings, read_wires
from doomformer.wad.disassembler import Program, disassemble
from doomformer.wad.expressions import ITEM
from doomformer.wad.plan import MAX_COORDINATE, MAX_SECTOR_LINES
from doomformer.wad.specials import Special
from doomformer.world import weapons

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
    belts: Belts
    planes: Planes
    touched_lines: Ints
    touched_sectors: Bools
    program: Program
    findings: Findings
    ruler: Ruler | None
    """What the lanes came from, if the map has as many dolls."""


def survey(chart: Chart, ruler: Ruler | None = None) -> Survey:
    """With a ruler, lanes are as long as its netlist's bounds, and its inputs are the map's."""
    findings = Findings()
    _check_file(chart, findings)
    start = replay_start(chart, findings)
    if ruler and ruler.netlist.size != start.thing.size:
        findings.add(
            "spawn order",
            f"the map has {start.thing.size:,} dolls with a TID, and the net {ruler.netlist.size:,}",
        )
        ruler = None
    lanes, certain = (_lanes_of(ruler, start),) * 2 if ruler else infer_lanes(chart, start)
    tids = np.append(start.tid, np.unique(chart.things.integers("id")))
    values, counts = np.unique(tids, return_counts=True)
    findings.each("unique TIDs", counts > 1, lambda at: f"{counts[at]} things have the TID {values[at]}")

    standing = chart.thing_x[start.helpers]
    west, east = (np.append(end, standing) for end in lanes)
    swept = Boxes.swept(west, east, np.append(start.y, chart.thing_y[start.helpers]))
    contacts = chart.contacts(np.append(start.thing, start.helpers), swept)
    touched = np.bincount(contacts.sector, minlength=chart.sectors.count) > 0
    belts = read_belts(chart, start, lanes, contacts, findings)
    check_ground(chart, start, swept, contacts, belts.moving, findings)
    crossings = read_crossings(chart, lanes, contacts, findings)
    wires = read_wires(chart, start, crossings, findings)
    check_stops(chart, start, wires, certain, findings)
    planes = read_planes(chart, start, crossings, certain, belts, touched, findings)
    check_hidden(chart, start, planes.hidden, findings)

    is_input = (np.bincount(np.append(wires.dst, belts.riders), minlength=start.tid.size) == 0) & (
        start.push == 0
    )
    if ruler:
        is_input = np.isin(np.arange(start.tid.size), ruler.netlist.input_dolls)
    guarded = Guarded(
        dolls=frozenset(start.tid.tolist()),
        inputs=frozenset(np.setdiff1d(start.tid[is_input], start.listens_to[~is_input]).tolist()),
        tags=_tags_of(chart, touched),
        steering=_tags_of(chart, planes.hidden),
    )
    on_lanes = (np.bincount(contacts.line, minlength=chart.lines.count) > 0) & chart.crossable()
    known = np.concatenate([wires.line, planes.lines, start.fired])
    _check_other_lines(chart, known, on_lanes, touched | planes.hidden, guarded, findings)
    _check_things(chart, guarded, findings)
    program = disassemble(chart.lumps["BEHAVIOR"]) if "BEHAVIOR" in chart.lumps else Program([], {})
    audit(
        program, guarded, set(chart.args[0, on_lanes & np.isin(chart.special, [*CALLS])].tolist()), findings
    )
    _check_port(program, start, ruler, findings)
    return Survey(chart, start, lanes, wires, belts, planes, contacts.line, touched, program, findings, ruler)


def _tags_of(chart: Chart, sectors: Bools) -> frozenset[int]:
    return frozenset(np.unique(chart.tagged.numbers[sectors[chart.tagged.holders]]).tolist())


def _lanes_of(ruler: Ruler, start: Start) -> Lanes:
    netlist, scale = ruler.netlist, ruler.placement.scale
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
    if b"nocrouch" not in chart.mapinfo:
        findings.add("format", "MAPINFO does not say nocrouch, and crouching slows every doll")
    if hazard := _MAPINFO_HAZARDS.search(EXACT_LINES.sub(b"", chart.mapinfo, int(chart.exact_lines))):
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
    chart: Chart, known: Ints, on_lanes: Bools, sectors: Bools, guarded: Guarded, findings: Findings
) -> None:
    """`sectors` are those that are guarded."""
    links_at_loading = (chart.special == Special.SECTOR_SET_LINK) & (chart.args[0] == 0)
    others = ~(np.isin(chart.special, [0, *AT_LOADING, *LIGHTS]) | links_at_loading)
    others[known] = False
    harms: dict[int, str] = {}
    for line in np.flatnonzero(others).tolist():
        special, args = int(chart.special[line]), [frozenset([arg]) for arg in chart.args[:, line].tolist()]
        if special in MOVERS and not chart.args[0, line]:
            behind = chart.back[line]
            args[0] = guarded.tags if behind != NO_SECTOR and sectors[behind] else frozenset()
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


def _check_port(program: Program, start: Start, ruler: Ruler | None, findings: Findings) -> None:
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
    for row in scripts.get(port.WRITE, []):
        if row.op is ITEM.push:
            written = program.arrays.get(row.operands[0], start.tid[:0])
            wanted = start.tid[ruler.netlist.input_dolls] if ruler else written
            if np.unique(written).size < written.size or not np.array_equal(written, wanted):
                findings.add(
                    "scripts", "the script that writes the inputs does not have each one in its place"
                )
    firsts, dolls = start.tid[:: port.BATCH], start.listeners
    findings.each(
        "unique TIDs",
        bool(slots) & (np.bincount(dolls.find(firsts)[0], minlength=firsts.size) != 1),
        lambda at: f"a dump looks for doll {at * port.BATCH} by the TID {firsts[at]}, which it shares",
    )
