"""What a net would take in one map and in tiles, without starting a game."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from doomformer import machine
from doomformer.arrays import Ints
from doomformer.backend.placement import GRIDS, MAX_DEPTH, MAX_WIDTH, place
from doomformer.circuit import Circuit, Netlist
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.circuit.pipeline import pipeline
from doomformer.circuit.tiling import Tile
from doomformer.circuit.wiring import MAX_STEPS
from doomformer.compiler import forecast
from doomformer.compiler.census import Census, take_census
from doomformer.compiler.costs import Costs, memory_needed, memory_shortfall
from doomformer.compiler.forecast import Forecast, prefers_tiles
from doomformer.compiler.level import MAX_LINES, MAX_SECTORS
from doomformer.compiler.stages import Options, partitioned
from doomformer.errors import InputError, RangeError
from doomformer.lowering.partition import Partition, kernel_netlist
from doomformer.nets.custom import as_net
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.net import Net
from doomformer.text import Table, duration, gigabytes, plural

QUICK = 4_000_000
"""So many lines and conveyors are built and simulated in a few seconds."""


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
    if isinstance(net, GraphNet):
        counted, in_map, in_tiles = _of_a_graph(net, rows, opt, weights, math.inf if count else QUICK)
    else:
        netlist = net.netlist(opt, weights)
        tiling = partitioned(net, Options(opt))
        counted, in_map = True, _counted_map(net, netlist, rows)
        in_tiles = forecast.for_tiling(tiling, _digits(net, tiling.ports, rows)), tiling.parts
    one, several = _option(*in_map), _option(*in_tiles)
    recommendation: Literal["map", "tiles"] | None = "map" if one.fits else None
    if several.fits and (not one.fits or prefers_tiles(in_map[0], in_tiles[0])):
        recommendation = "tiles"
    return Plan(repr(net), one, several, recommendation, counted, machine.cores(), machine.free_memory())


Expected = tuple[Forecast, Sequence[Netlist]]
"""With the netlists, if they were built."""


def _of_a_graph(
    net: GraphNet, rows: Ints | None, opt: int, weights: Weights, most: float
) -> tuple[bool, Expected, Expected]:
    """Circuits are built and simulated up to `most` lines. Of larger tilings, only the light kernels are."""
    whole, partition = (
        forecast.estimate(net.graph, weights),
        Partition(net.graph, weights, None, machine.cores()),
    )
    in_map: Expected = forecast.for_map(whole), []
    if _effort(whole) <= min(most, 2 * MAX_STEPS):
        with suppress(RangeError):
            in_map = _counted_map(net, net.netlist(opt, weights), rows)
    parts = [forecast.estimate(*kernel) for kernel in partition.kernels]
    work = sum(
        _effort(parts[task.part]) * len(task.reads) for task in partition.tasks if isinstance(task, Tile)
    )
    if sum(map(_effort, parts)) <= most and work <= 4 * most:
        tiling = partition.tiling([kernel_netlist(*kernel, opt) for kernel in partition.kernels])
        return (
            bool(in_map[1]),
            in_map,
            (forecast.for_tiling(tiling, _digits(net, tiling.ports, rows)), tiling.parts),
        )
    for number in sorted(range(len(parts)), key=lambda number: _effort(parts[number])):
        if (most := most - _effort(parts[number])) >= 0:
            part = kernel_netlist(*partition.kernels[number], opt)
            parts[number] = replace(take_census(part), traffic=parts[number].traffic)
    return False, in_map, (forecast.for_tiles(partition.tasks, parts), [])


def _effort(census: Census) -> float:
    return census.lines + census.conveyors


def _counted_map(net: Net, netlist: Netlist, rows: Ints | None) -> Expected:
    timed = pipeline(netlist)
    return forecast.for_map(forecast.map_census(timed, _digits(net, netlist, rows))), [timed]


def _digits(net: Net, ports: Netlist, rows: Ints | None) -> list[Ints]:
    return forecast.random_digits(ports) if rows is None else list(ports.input_digits(net.drive_batch(rows)))


def _option(expected: Forecast, netlists: Sequence[Netlist]) -> Option:
    games = expected.games
    engines, needed = Costs.here().memory(games, machine.cores()), memory_needed(games)
    lines, sectors = max(game.lines for game in games), max(game.sectors for game in games)
    extents = map(_placed, netlists) if netlists else (_reckoned(game) for game in set(games))
    width, depth = max(extents, key=math.prod)
    obstacles = [
        f"it has {lines:,} lines and a map holds {MAX_LINES:,}" * (lines > MAX_LINES),
        f"its lanes need {depth:,} units from south to north and a map has {MAX_DEPTH:,}"
        * (depth > MAX_DEPTH and bool(netlists or len(games) == 1)),  # tiles are cut to fit
        f"it has {sectors:,} sectors and a map holds {MAX_SECTORS:,}" * (sectors > MAX_SECTORS),
        memory_shortfall(needed),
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
