"""The time and memory that a layout will take, worked out without a game."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from doomformer import machine
from doomformer.arrays import Ints
from doomformer.circuit import Netlist, Simulator
from doomformer.circuit.cuts import slice_count, tile_limit, weigh
from doomformer.circuit.tiling import Tiling, simulate
from doomformer.level.tids import CHAINS
from doomformer.nets.outline import Block, total_steps
from doomformer.runtime.census import Census, Traffic, take_census
from doomformer.runtime.costs import Costs
from doomformer.runtime.tiles import seats

SAMPLES = 8
"""Inputs that are simulated to see how much changes from one pass to the next."""


@dataclass(frozen=True)
class Forecast:
    games: list[Census]
    load_seconds: float
    pass_seconds: float
    tics: int


def random_digits(netlist: Netlist) -> list[Ints]:
    """Of inputs drawn evenly from their ranges."""
    ports = netlist.inputs.values()
    lo, hi = (
        np.concatenate([netlist.lo[:0], *(getattr(port, end).ravel() for port in ports)])
        for end in ("lo", "hi")
    )
    return [
        netlist.input_digits(x) for x in np.random.default_rng(0).integers(lo, hi + 1, (SAMPLES, lo.size))
    ]


def map_census(netlist: Netlist, digits: Sequence[Ints]) -> Census:
    simulator = Simulator(netlist)
    return take_census(netlist, [[simulator.tic(row) for _ in range(netlist.tics)][-1] for row in digits])


def for_map(census: Census) -> Forecast:
    costs = Costs.here()
    return Forecast([census], costs.of("load_seconds", census), costs.of("pass_seconds", census), census.tics)


def for_tiling(tiling: Tiling, digits: Sequence[Ints]) -> Forecast:
    passes, seating = list(simulate(tiling, digits)), seats(tiling, machine.cores())
    turns: dict[tuple[int, int], list[Ints]] = {seat: [] for seat in seating}
    for _, tiles in passes:
        for dolls, seat in zip(tiles, seating, strict=True):
            turns[seat].append(dolls)
    games = {seat: take_census(tiling.parts[seat[0]], seen) for seat, seen in turns.items()}
    after = [tile.after for tile in tiling.tiles]
    return for_tiles(list(games.values()), [games[seat] for seat in seating], after)


def for_tiles(games: list[Census], turns: Sequence[Census], after: Sequence[Sequence[int]]) -> Forecast:
    costs = Costs.here()
    load = _schedule([costs.of("load_seconds", game) for game in games], [()] * len(games))
    seconds = _schedule([costs.of("pass_seconds", turn) for turn in turns], after)
    return Forecast(games, load, seconds, sum(turn.tics for turn in turns))


def _schedule(seconds: Sequence[float], after: Sequence[Sequence[int]]) -> float:
    """When the last task ends, if each takes the first core that is free once those before it have ended."""
    cores, ends = [0.0] * machine.cores(), list[float]()
    for duration, earlier in zip(seconds, after, strict=True):
        core = cores.index(min(cores))
        cores[core] = max([cores[core], *(ends[task] for task in earlier)]) + duration
        ends.append(cores[core])
    return max(ends)


def outline_census(blocks: Sequence[Block], share: float = 1, copies: float = 0) -> Census:
    """Of a share of these blocks, with so many more dolls that the host writes."""
    dolls, steps, counts = (share * sum(column) for column in list(zip(*blocks, strict=True))[:3])
    thrusts = share * sum(block.steps * block.crossed for block in blocks)
    dolls += copies
    traffic = Traffic(copies / 2, thrusts, thrusts * dolls / 2 / CHAINS, dolls, 3 * thrusts, 4 * thrusts)
    return Census(round(dolls), round(2 * steps + dolls), round(counts), traffic)


def for_outline(blocks: Sequence[Block]) -> Forecast:
    """In tiles."""
    games: list[Census] = []
    after: list[Sequence[int]] = []
    turns: list[Census] = []
    earlier, limit = range(0), tile_limit(total_steps(blocks))
    for index, block in enumerate(blocks[1:], 1):
        count = slice_count(int(weigh(round(block.steps), round(block.dolls), round(block.counts))), limit)
        tiles = [outline_census([block], 1 / count, block.reads)] * count
        turns += tiles
        games += tiles[: machine.cores() * (block not in blocks[:index])] if block.shared else tiles
        after += [earlier[-1:]] * count
        earlier = range(len(turns))
    return for_tiles(games, turns, after)
