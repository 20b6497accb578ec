"""Cuts a netlist of steps into tiles. A net that is a tensor graph is cut by `lowering.partition` instead.

Every step lies in the tile of its target, so cutting repeats no line. A source in another tile is an input
there. Registers are inputs too: a doll works out the next value, and the host copies that back.
"""

import hashlib
from collections import Counter
from dataclasses import replace

import numpy as np

from doomformer.arrays import Bools, Ints
from doomformer.circuit.cuts import assign_tiles, tile_limit
from doomformer.circuit.netlist import Netlist, Steps, Value, places_in_runs
from doomformer.circuit.tiling import Task, Tile, Tiling

_LONG_LANE = 64
_SPARSE = 4
"""A long lane with this many counts to each threshold is not copied: the number of those reached is."""


def partition(netlist: Netlist, limit: int | None = None, cores: int = 1) -> Tiling:
    """Cut a netlist, whose steps lead backwards only into registers, into tiles of about `limit` steps."""
    assert not netlist.conveyors, "only a tensor graph on conveyors can be cut"
    (registers,) = netlist.register.nonzero()
    following = netlist.size + np.arange(registers.size)
    whole = _without_feedback(netlist, registers)
    held = np.isin(np.arange(whole.size), np.append(registers, netlist.input_dolls))
    whole, owner = _with_short_copies(
        whole, assign_tiles(whole, held, limit or tile_limit(netlist.steps.size))
    )

    # What nothing reads still gets a doll, since it may be a named value.
    unread = held & (np.bincount(whole.steps.src, minlength=whole.size)[: held.size] == 0)
    by_tile = np.argsort(owner[whole.steps.dst], kind="stable")
    bounds = np.searchsorted(owner[whole.steps.dst[by_tile]], np.arange(max(owner.max(), 0) + 2))
    tiles: list[Task] = []
    users: Counter[int] = Counter()
    parts: dict[bytes, tuple[int, Netlist]] = {}
    for index in range(bounds.size - 1):
        own = whole.steps.pick(by_tile[bounds[index] : bounds[index + 1]])
        wanted = np.zeros(whole.size, bool)
        wanted[own.src] = True
        wanted[: held.size] |= unread & (index == 0)
        reads, writes = np.flatnonzero(wanted & (owner != index)), np.flatnonzero(owner == index)
        part = _part(whole, own, reads, writes)
        number, _ = parts.setdefault(_digest(part), (len(parts), part))
        after = tuple(np.setdiff1d(owner[reads], [-1]).tolist())
        tiles.append(Tile(number, reads[None], writes[None], after, users[number] % cores))
        users[number] += 1
    distinct = [part for _, part in parts.values()]
    return Tiling(netlist, tiles, distinct, whole.rest, registers, following)


def _without_feedback(netlist: Netlist, registers: Ints) -> Netlist:
    """The steps into each register go to a new doll at the end instead."""
    if not registers.size:
        return netlist
    steps, fed = netlist.steps, np.isin(netlist.steps.dst, registers)
    back = steps.pick(fed)
    ahead = back._replace(dst=netlist.size + np.searchsorted(registers, back.dst))
    extended = netlist.with_dolls(registers, rest=(netlist.rest + netlist.drift())[registers], register=0)
    return replace(extended, steps=Steps.join([steps.pick(~fed), ahead]))


def _with_short_copies(netlist: Netlist, owner: Ints) -> tuple[Netlist, Ints]:
    """Other tiles read a sum through a doll beside it that counts the thresholds that it has reached.

    That count changes less often than the sum, and its copies need short lanes. Tiles that are alike get
    none, since those thresholds would tell them apart.
    """
    steps, span = netlist.steps, netlist.hi - netlist.lo
    long: Bools = (span > _LONG_LANE) & (owner >= 0) & ~_has_twins(netlist, owner)[owner]
    rows = np.flatnonzero(long[steps.src] & (owner[steps.src] != owner[steps.dst]))
    start = np.cumsum(span * long) - span * long - netlist.lo - 1
    place = start[steps.src[rows]] + steps.threshold[rows]
    _, first, mark = np.unique(place, return_index=True, return_inverse=True)
    marks = steps.pick(rows[first])
    counts = np.bincount(marks.src, minlength=netlist.size)
    short = (counts > 0) & (counts * _SPARSE <= span)
    if not short.any():
        return netlist, owner

    ones = np.ones_like(marks.src)
    counter = netlist.size + np.cumsum(short) - 1
    counting = marks._replace(dst=counter[marks.src], weight=ones).pick(short[marks.src])
    moved = short[steps.src[rows]]
    rows, src, threshold = rows[moved], steps.src.copy(), steps.threshold.copy()
    src[rows], threshold[rows] = counter[src[rows]], places_in_runs(marks.src)[mark[moved]] + 1
    rest = counting.totals(netlist.rest, netlist.size + short.sum())[netlist.size :]
    extended = netlist.with_dolls(np.flatnonzero(short), bias=0, lo=0, hi=counts[short], rest=rest)
    extended = replace(extended, steps=Steps.join([steps._replace(src=src, threshold=threshold), counting]))
    return extended, np.append(owner, owner[short])


def _has_twins(netlist: Netlist, owner: Ints) -> Bools:
    """For each tile, whether another has the same totals of dolls, lanes, steps and weights."""
    targets, count = owner[netlist.steps.dst] + 1, owner.max() + 2
    totals = [np.bincount(owner + 1, column, count) for column in (None, netlist.hi - netlist.lo)]
    totals += [np.bincount(targets, column, count) for column in (None, np.abs(netlist.steps.weight))]
    _, kind, sizes = np.unique(np.array(totals), axis=1, return_inverse=True, return_counts=True)
    return np.roll(sizes[kind] > 1, -1)


def _part(whole: Netlist, steps: Steps, reads: Ints, writes: Ints) -> Netlist:
    dolls = np.append(reads, writes)
    number = np.empty(whole.size, np.int64)
    number[dolls] = np.arange(dolls.size)
    columns = whole.columns(dolls)
    columns["bias"][: reads.size], columns["register"][:] = whole.lo[reads], False
    return Netlist(
        **columns,
        steps=steps._replace(src=number[steps.src], dst=number[steps.dst]).merged(),
        layers=whole.layers,
        inputs={"copies": Value(number[reads][None], whole.lo[reads], whole.hi[reads])},
        values={"own": Value(number[writes][None], whole.lo[writes], whole.hi[writes])},
    )


def _digest(part: Netlist) -> bytes:
    """Of what the part computes. Where it rests makes no difference once its inputs are written."""
    content = hashlib.sha256(b"%d %d" % (part.size, part.input_dolls.size))
    for column in part.bias, part.lo, part.hi, part.input_dolls, *part.steps:
        content.update(column.data)
    return content.digest()
