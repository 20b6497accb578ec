"""Which way of compiling a net gave a map."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from doomformer.backend.placement import Placement, place
from doomformer.backend.tensors import as_picture, place_tensors
from doomformer.backend.tids import allocate_tids
from doomformer.circuit import BASE, Netlist
from doomformer.circuit.builder import OPT_LEVELS, Weights
from doomformer.circuit.pipeline import pipeline
from doomformer.errors import RangeError
from doomformer.nets.desk import MARK, DeskNet
from doomformer.nets.net import Net
from doomformer.verify.survey.chart import RADIUS, Chart
from doomformer.verify.survey.findings import Findings
from doomformer.verify.survey.start import Start, replay_start
from doomformer.wad.specials import Special

_TUNED = 3
_RECOGNISED = 0.9
"""A map that agrees this well with a tuned one has its TIDs, and so is not of a lower opt."""


class Ruler(NamedTuple):
    """A net's circuit, and where its lanes would lie."""

    netlist: Netlist
    placement: Placement
    opt: int
    weights: Weights


def rulers(chart: Chart, net: Net, opt: int | None, weights: Weights | None) -> Iterator[Ruler]:
    """Those that put the most dolls where the map has them. None stands for any opt, or any weights."""
    net = DeskNet(net) if MARK in chart.names else net
    start, best = replay_start(chart, Findings()), -np.inf
    nearest: list[Ruler] = []
    for level in OPT_LEVELS[::-1] if opt is None else [opt]:
        if level == _TUNED - 1 and best > _RECOGNISED:
            break
        try:
            for ruler in _candidates(chart, start, net, level, weights):
                if (agreement := _agreement(ruler, start)) > best:
                    best, nearest = agreement, []
                if agreement == 1:
                    yield ruler
                    break
                if agreement == best:
                    nearest.append(ruler)
        except RangeError:  # too large for a map in this way, though not in an earlier one
            if best == -np.inf:
                raise
    yield from nearest if best >= 0 else nearest[:1]


def _candidates(chart: Chart, start: Start, net: Net, opt: int, weights: Weights | None) -> Iterator[Ruler]:
    for choice, netlist in _netlists(chart, start, net, opt, weights):
        netlist, tuned = pipeline(netlist), opt >= _TUNED
        if isinstance(net, DeskNet):
            yield Ruler(netlist, place_tensors(netlist, tuned), opt, choice)
            continue
        # A tuned map has lanes on display only if it is tiny or has a world.
        placements = [place(netlist, tuned, display) for display in {not tuned, True}]
        for placement in placements if placements[-1].front[1] else placements[:1]:
            yield Ruler(netlist, placement, opt, choice)
        if picture := as_picture(netlist):  # as the drawing pad has it
            yield Ruler(netlist, place_tensors(picture, tuned), opt, choice)


def _netlists(
    chart: Chart, start: Start, net: Net, opt: int, weights: Weights | None
) -> Iterator[tuple[Weights, Netlist]]:
    """A large net is huge on lines, so those are tried only if the map has enough of them."""
    has_conveyors = np.isin(chart.special, [Special.SECTOR_SET_LINK, Special.SECTOR_SET_CURRENT]).any()
    choices: list[Weights] = ["conveyors", "auto"] if has_conveyors else ["auto", "lines", "conveyors"]
    if isinstance(net, DeskNet) and not weights:
        choices = ["auto", "conveyors" if has_conveyors else "lines"]
    conveyors, on_lines = 0, False
    for choice in [weights] if weights else choices:
        if choice == "lines" and not weights and (on_lines or conveyors > _most_steps(chart, start)):
            continue
        netlist = net.netlist(opt, choice)
        # Inputs that are meant for floors are written as small digits, unless a world writes them.
        in_digits = any(port.base != BASE for port in netlist.inputs.values())
        conveyors, on_lines = netlist.conveyor_count, not (netlist.conveyors or in_digits)
        yield "lines" if on_lines else choice, netlist
        if in_digits:
            yield choice, net.netlist(opt, choice, in_world=True)


def _most_steps(chart: Chart, start: Start) -> int:
    """That the map's thrusts could stand for, with a doll in each row that they run across."""
    lines = np.flatnonzero(chart.special == Special.THRUST_THING)
    rows = 1 + np.abs(chart.y2 - chart.y1)[lines] // (2 * RADIUS)
    return int(rows[start.listeners.find(chart.args[3, lines])[0]].sum()) // 2


def _agreement(ruler: Ruler, start: Start) -> float:
    netlist, placement, opt, _ = ruler
    if netlist.size != start.x.size:
        return -abs(netlist.size - start.x.size)
    x, tids = placement.x(slice(None), netlist.rest), allocate_tids(netlist, opt >= _TUNED)
    return float(np.mean([x == start.x, placement.y == np.floor(start.y), tids == start.tid]))
