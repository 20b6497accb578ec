"""The time and memory that a layout will take, worked out without a game."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from doomformer import machine
from doomformer.arrays import Ints
from doomformer.backend.tids import CHAINS
from doomformer.circuit import Netlist, Simulator
from doomformer.circuit.builder import Weights
from doomformer.circuit.tiling import Task, Tile, Tiling, simulate
from doomformer.compiler.costs import Costs, memory_needed, memory_shortfall
from doomformer.compiler.size import MapSize, Traffic, size_of
from doomformer.compiler.tiles import seats
from doomformer.ir import Node, TensorGraph
from doomformer.lowering.choices import Choices
from doomformer.lowering.partition import Partition

_CROSSED = 0.25
"""The share of its steps that a pass is taken to cross."""
WORTH_TILES = 1.5
"""How much faster tiles must be to be chosen over a map that fits, which one can also walk in."""
_SMALL = 2_000_000
"""A map with fewer lines and conveyors is quick enough, and keeps its one tic."""
SAMPLES = 8
"""Inputs that are simulated to see how much changes from one pass to the next."""


@dataclass(frozen=True)
class Forecast:
    games: list[MapSize]
    load_seconds: float
    pass_seconds: float
    tics: int


def random_digits(netlist: Netlist) -> list[Ints]:
    """Of inputs drawn evenly from their ranges."""
    ports = netlist.inputs.values()
    lo, hi = (
        np.concatenate([np.empty(0, np.int64), *(getattr(port, end).ravel() for port in ports)])
        for end in ("lo", "hi")
    )
    return [
        netlist.input_digits(x) for x in np.random.default_rng(0).integers(lo, hi + 1, (SAMPLES, lo.size))
    ]


def size_in_play(netlist: Netlist, digits: Sequence[Ints]) -> MapSize:
    simulator = Simulator(netlist)
    return size_of(netlist, [[simulator.tic(row) for _ in range(netlist.tics)][-1] for row in digits])


def for_map(size: MapSize) -> Forecast:
    costs = Costs.here()
    return Forecast([size], costs.of("load_seconds", size), costs.of("pass_seconds", size), size.tics)


def for_tiling(tiling: Tiling, digits: Sequence[Ints]) -> Forecast:
    seen: dict[int, list[Ints]] = {part: [] for part in range(len(tiling.parts))}
    for _ in simulate(
        tiling,
        digits,
        lambda tile, dolls: seen[tile.part].extend(dolls[: 4 * SAMPLES - len(seen[tile.part])]),
    ):
        pass
    return for_tiles(tiling.tasks, [size_of(part, seen[number]) for number, part in enumerate(tiling.parts)])


def for_tiles(tasks: Sequence[Task], parts: Sequence[MapSize]) -> Forecast:
    """A tile's later passes follow its first at a tic each."""
    costs, tiles = Costs.here(), [task for task in tasks if isinstance(task, Tile)]
    games = [parts[part] for part, _ in seats(tiles)]
    first, later = (
        [costs.of("pass_seconds", own) for own in every]
        for every in (parts, [replace(part, tics=1) for part in parts])
    )
    trip = costs.of("pass_seconds", MapSize(0, 0, 0))
    seconds = [
        first[task.part] + (len(task.reads) - 1) * (later[task.part] - 0.9 * trip)
        if isinstance(task, Tile)
        else 0
        for task in tasks
    ]
    load = _schedule([costs.of("load_seconds", game) for game in games], [()] * len(games))
    tics = sum(parts[tile.part].tics + len(tile.reads) - 1 for tile in tiles)
    return Forecast(games, load, _schedule(seconds, [task.after for task in tasks]), tics)


def _schedule(seconds: Sequence[float], after: Sequence[Sequence[int]]) -> float:
    """When the last task ends, if each takes the first core that is free once those before it have ended."""
    cores, ends = [0.0] * machine.cores(), list[float]()
    for duration, earlier in zip(seconds, after, strict=True):
        core = cores.index(min(cores))
        cores[core] = max([cores[core], *(ends[task] for task in earlier)]) + duration
        ends.append(cores[core])
    return max(ends)


def estimate(graph: TensorGraph, weights: Weights) -> MapSize:
    """From the operators' costs, with nothing built."""
    choices = Choices(graph, weights)
    cost, depth = choices.total(), dict[Node, int]()
    for node in choices.readers:
        depth[node] = max((depth[arg] for arg in node.args), default=0) + (node in choices.conveyed)
    written = sum(choices.cost(port).dolls for port in graph.inputs.values())
    thrusts = _CROSSED * cost.steps
    traffic = Traffic(
        written,
        thrusts,
        thrusts * cost.dolls / 2 / CHAINS,
        2 * cost.dolls,
        3 * thrusts,
        4 * thrusts,
        cost.sectors,
    )
    counts: dict[str, Any] = {
        name: round(getattr(cost, name))
        for name in ("dolls", "lines", "counts", "conveyors", "sectors", "scrollers")
    }
    return MapSize(**counts, traffic=traffic, tics=1 + max(depth.values()))


def for_partition(partition: Partition) -> Forecast:
    return for_tiles(partition.tasks, [estimate(*kernel) for kernel in partition.kernels])


def is_small(size: MapSize) -> bool:
    return size.lines + size.conveyors < _SMALL


def prefers_tiles(in_map: Forecast, in_tiles: Forecast) -> bool:
    """One can walk about in a single map, so tiles must be clearly faster or smaller."""
    sizes = memory_needed(in_map.games), memory_needed(in_tiles.games)
    better = in_map.pass_seconds > WORTH_TILES * in_tiles.pass_seconds or sizes[0] > WORTH_TILES * sizes[1]
    return better and not is_small(in_map.games[0]) and not memory_shortfall(sizes[1])
