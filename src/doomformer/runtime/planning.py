"""What a net would take in one map and in tiles, without starting a game."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from doomformer import machine
from doomformer.circuit import Circuit, Netlist
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.circuit.pipeline import pipeline
from doomformer.circuit.tiling import partition
from doomformer.circuit.wiring import MAX_STEPS
from doomformer.errors import InputError, RangeError
from doomformer.level.build import MAX_LINES
from doomformer.level.placement import GRIDS, MAX_DEPTH, MAX_WIDTH, place
from doomformer.nets.net import Net
from doomformer.nets.outline import outline, total_steps
from doomformer.runtime import forecast
from doomformer.runtime.census import Census, take_census
from doomformer.runtime.compiler import as_net
from doomformer.runtime.costs import Costs, memory_shortfall
from doomformer.runtime.forecast import Forecast
from doomformer.runtime.layout import WORTH_TILES, in_one_tic, memory_needed
from doomformer.text import Table, duration, gigabytes, plural

QUICK_STEPS = 500_000
"""A circuit of this size is built, cut and simulated in about half a second."""


@dataclass(frozen=True)
class Option:
    games: int
    dolls: int
    lines: int
    conveyors: int
    extent: tuple[int, int]
    """Of the largest arena, in map units."""
    memory_bytes: float
    """The most that the engines take together."""
    python_bytes: float
    tics: int
    load_seconds: float
    pass_seconds: float
    obstacle: str | None
    """Why it does not fit, if it does not."""

    @property
    def fits(self) -> bool:
        return self.obstacle is None


@dataclass(frozen=True)
class Plan:
    net: str
    map: Option
    tiles: Option
    recommendation: Literal["map", "tiles"] | None
    """A `mode` for `df.compile`, or None if neither fits."""
    counted: bool
    """Whether the circuit was built. If not, its size was reckoned from the net's shape."""
    cores: int
    free_bytes: float

    def __str__(self) -> str:
        return str(self._table())

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()

    def _table(self) -> Table:
        options = {"one map": self.map, "tiles": self.tiles}
        labels = (
            "games",
            "dolls",
            "lines",
            "conveyors",
            "extent",
            "engines' memory",
            "Python's",
            "tics a pass",
            "load",
            "pass",
        )
        columns = [
            [
                *(f"{number:,}" for number in (option.games, option.dolls, option.lines, option.conveyors)),
                "{:,} × {:,}".format(*option.extent),
                *map(gigabytes, (option.memory_bytes, option.python_bytes)),
                f"{option.tics:,}",
                *map(duration, (option.load_seconds, option.pass_seconds)),
            ]
            for option in options.values()
        ]
        advice = {"map": "one map", "tiles": 'tiles (--tiles, or mode="tiles")', None: "a smaller net"}
        notes = [
            f"For {self.net} on {plural(self.cores, 'core')} with {gigabytes(self.free_bytes)} free.",
            *(f"Not in {name}: {option.obstacle}." for name, option in options.items() if option.obstacle),
            f"Recommended: {advice[self.recommendation]}.",
        ]
        header = ["counted" if self.counted else "estimated", *options]
        return Table(header, zip(labels, *columns, strict=True), notes)


def plan(
    net: Net | Circuit,
    inputs: ArrayLike | None = None,
    opt: int = DEFAULT_OPT,
    count: bool = False,
    weights: Weights = "auto",
) -> Plan:
    """Only changes travel, so a pass's time depends on the inputs: give a few, or random ones are assumed.

    `count` builds the circuit even if it is large, which is slower and closer.
    """
    net = as_net(net)
    rows = None if inputs is None else np.atleast_2d(net.check(inputs))[: forecast.SAMPLES]
    if rows is not None and len(rows) < 2:
        raise InputError("a plan needs at least two inputs to see what changes; give more, or none")
    blocks = outline(net, weights)
    steps = total_steps(blocks)
    if counted := steps <= (MAX_STEPS if count else QUICK_STEPS):
        netlist = net.netlist(opt, weights)
        digits = (
            forecast.random_digits(netlist)
            if rows is None
            else [netlist.input_digits(net.drive(x)) for x in rows]
        )
        tiling = partition(in_one_tic(net, netlist))
        timed = pipeline(netlist)
        in_map = _option(forecast.for_map(forecast.map_census(timed, digits)), [timed])
        in_tiles = _option(forecast.for_tiling(tiling, digits), tiling.parts)
    else:
        too_many = f"it has about {steps:,.0f} steps and the compiler takes {MAX_STEPS:,}" * (
            steps > MAX_STEPS
        )
        in_map = _option(forecast.for_map(forecast.outline_census(blocks)), [], too_many)
        in_tiles = _option(forecast.for_outline(blocks), [], too_many)

    recommendation: Literal["map", "tiles"] | None = "map" if in_map.fits else None
    faster = in_map.pass_seconds > WORTH_TILES * in_tiles.pass_seconds
    if in_tiles.fits and (faster or not in_map.fits):
        recommendation = "tiles"
    return Plan(repr(net), in_map, in_tiles, recommendation, counted, machine.cores(), machine.free_memory())


def _option(expected: Forecast, netlists: list[Netlist], too_many: str = "") -> Option:
    games = expected.games
    engines, needed = Costs.here().memory(games, machine.cores()), memory_needed(games)
    lines = max(game.lines for game in games)
    extents = map(_placed, netlists) if netlists else (_reckoned(game) for game in set(games))
    width, depth = max(extents, key=math.prod)
    obstacles = [
        f"it has {lines:,} lines and a map holds {MAX_LINES:,}" * (lines > MAX_LINES),
        f"its lanes need {depth:,} units from south to north and a map has {MAX_DEPTH:,}"
        * (depth > MAX_DEPTH),
        memory_shortfall(needed),
        too_many,
    ]
    return Option(
        games=len(games),
        dolls=sum(game.dolls for game in games),
        lines=sum(game.lines for game in games),
        conveyors=sum(game.conveyors for game in games),
        extent=(width, depth),
        memory_bytes=engines,
        python_bytes=needed - engines,
        tics=expected.tics,
        load_seconds=expected.load_seconds,
        pass_seconds=expected.pass_seconds,
        obstacle="; ".join(filter(None, obstacles)) or None,
    )


def _placed(netlist: Netlist) -> tuple[int, int]:
    try:
        placement = place(netlist, tuned=True, display=False)
    except RangeError:
        return MAX_WIDTH, max(_reckoned(take_census(netlist))[1], MAX_DEPTH + 1)
    return placement.width, placement.depth


def _reckoned(census: Census) -> tuple[int, int]:
    """A square on the roomiest grid that fits, or else as deep as it takes."""
    for grid in GRIDS:
        area = (census.counts + census.dolls * max(grid.cell, GRIDS[-1].row)) * grid.row
        if area <= MAX_WIDTH * MAX_DEPTH:
            break
    width = min(math.isqrt(area) + 1, MAX_WIDTH)
    return width, area // width
