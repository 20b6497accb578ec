"""A map's contract, checked without running it."""

from dataclasses import dataclass

import numpy as np

from doomformer.backend.engines import top_speeds
from doomformer.backend.placement import GZDOOM_MOVE
from doomformer.circuit.builder import Weights
from doomformer.files import PathLike
from doomformer.nets.net import Net
from doomformer.verify.survey.chart import Chart
from doomformer.verify.survey.contract import Survey, survey
from doomformer.verify.survey.findings import Finding
from doomformer.verify.survey.rulers import rulers

_ZANDRONUM_TAGS = 32_767


@dataclass(frozen=True)
class Lint:
    findings: list[Finding]
    dolls: int
    lines: int
    ports: list[str]
    """Why it would not work in another port. ViZDoom does not mind these."""
    unchecked: list[str]


def lint(
    wad: PathLike, net: Net | None = None, opt: int | None = None, weights: Weights | None = None
) -> Lint:
    """The map's net tells how far each doll can go, which the file alone does not."""
    chart = Chart(wad)
    surveys = []
    for ruler in [None] if net is None else rulers(chart, net, opt, weights):
        surveys.append(survey(chart, ruler))
        if not surveys[-1].findings:
            break
    found = min(surveys, key=lambda found: len(found.findings))
    unchecked = ["which net the map computes: that takes `verify --extract`"]
    if not found.ruler:
        unchecked.append("how far a doll goes past its last line: give --net")
    if not found.program.scripts:
        unchecked.append("whether a host can run it: it has no scripts to write or read the dolls")
    return Lint(found.findings, found.start.thing.size, found.chart.lines.count, _ports(found), unchecked)


def _ports(found: Survey) -> list[str]:
    notes = []
    lengths, wires = found.lanes.east - found.lanes.west, found.wires
    thrusts = np.bincount(wires.dst, np.abs(wires.force), lengths.size) / 2
    rides = np.isin(np.arange(lengths.size), found.belts.riders)
    moves = np.append(top_speeds(lengths, thrusts, rides), [] if found.ruler else np.abs(wires.force))
    if (move := moves.max(initial=0)) > GZDOOM_MOVE:
        notes.append(
            f"GZDoom moves a doll {GZDOOM_MOVE:,} units a tic at most, and here one may need {move:,.0f}"
        )
    if (tag := found.chart.tagged.numbers.max()) > _ZANDRONUM_TAGS:
        notes.append(f"Zandronum's sector tags end at {_ZANDRONUM_TAGS:,}, and here one is {tag:,}")
    return notes
