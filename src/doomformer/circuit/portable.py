"""A pass that splits lanes which are too long for GZDoom.

A doll with the value v = 8 · high + low gets three helpers: one sums what rounding leaves of each weight, one
is the high part, and one the low. The doll itself then stands on a short lane, from which the stretches
without a threshold are left out, and its thresholds move to match.
"""

from dataclasses import replace

import numpy as np

from doomformer.arrays import Ints, ranges
from doomformer.circuit.netlist import PORTABLE_LANE, Netlist, Steps, places_in_runs, run_starts, running_sums
from doomformer.circuit.signal import reach

_BASE = 8


def split_long_lanes(netlist: Netlist) -> Netlist:
    """Before `pipeline`. Inputs, registers, riders and named values stay as they are."""
    candidate = (netlist.hi - netlist.lo > PORTABLE_LANE) & (netlist.grain == 0) & ~netlist.register
    for value in (*netlist.inputs.values(), *netlist.values.values()):
        candidate[value.dolls] = False
    if not candidate.any():
        return netlist
    readers = [netlist.steps, *(matrix.lifts for matrix in netlist.conveyors)]
    marks = Steps.join(part.pick(candidate[part.src]) for part in readers)
    owner, cell = np.unique([marks.src, marks.threshold // _BASE], axis=1)
    feeds = netlist.steps.pick(candidate[netlist.steps.dst])
    sources = feeds.dst[run_starts(feeds.dst, feeds.src)]
    # Each cell with a threshold, and each source, takes up some of a short lane.
    crowding = np.maximum(*(np.bincount(own, minlength=netlist.size) for own in (owner.repeat(2), sources)))
    chosen = candidate & ((crowding + 2) * _BASE <= PORTABLE_LANE)
    return _split(netlist, np.flatnonzero(chosen), owner[chosen[owner]], cell[chosen[owner]])


def _split(netlist: Netlist, dolls: Ints, owner: Ints, cell: Ints) -> Netlist:
    """`cell` has each high part at which its `owner` has thresholds."""
    if not dolls.size:
        return netlist
    size, count, chosen = netlist.size, dolls.size, np.isin(np.arange(netlist.size), dolls)
    rests, highs, lows = (size + count * part + np.arange(count) for part in range(3))

    # A cell keeps its 8 counts, and all that lies between two cells shares 8.
    which = dolls.searchsorted(owner)
    rank = _BASE * (2 * places_in_runs(owner) + 1)
    rises = Steps.join(Steps(highs[which], cell + past, owner, np.full_like(cell, _BASE)) for past in (0, 1))
    first, last = netlist.lo[dolls] // _BASE, netlist.hi[dolls] // _BASE
    passed = rises.threshold <= first[np.tile(which, 2)]
    reached = rises.threshold <= last[np.tile(which, 2)]
    start, end = (_BASE * np.bincount(np.tile(which, 2)[own], minlength=count) for own in (passed, reached))

    def moved(steps: Steps) -> Steps:
        own, threshold = chosen[steps.src], steps.threshold.copy()
        at = ((owner << 32) + cell).searchsorted((steps.src[own] << 32) + threshold[own] // _BASE)
        threshold[own] = rank[at] + threshold[own] % _BASE
        return steps._replace(threshold=threshold)

    steps = moved(netlist.steps)
    feeds = steps.pick(chosen[steps.dst])
    feeds = feeds._replace(dst=dolls.searchsorted(feeds.dst))
    after = running_sums(feeds.weight, run_starts(feeds.dst, feeds.src))
    coarse = after // _BASE - (after - feeds.weight) // _BASE
    fine = feeds._replace(weight=feeds.weight - _BASE * coarse)
    high_bias, low_bias = np.divmod(netlist.bias[dolls], _BASE)
    most = reach(fine, low_bias)[1]
    zeros, every = np.zeros_like(dolls), np.arange(count)
    carried, carries = every.repeat(most // _BASE), _BASE * ranges(zeros + 1, most // _BASE)
    counted = every.repeat(_BASE - 1)
    new = [
        fine._replace(dst=rests[fine.dst]),
        feeds._replace(dst=highs[feeds.dst], weight=coarse),
        Steps(rests[carried], carries, highs[carried], np.ones_like(carries)),
        fine._replace(dst=lows[fine.dst]),
        Steps(rests[carried], carries, lows[carried], np.full_like(carries, -_BASE)),
        rises.pick(reached & ~passed),
        Steps(lows[counted], places_in_runs(counted) + 1, dolls[counted], np.ones_like(counted)),
    ]

    high, low = np.divmod(netlist.rest[dolls], _BASE)
    rest = netlist.rest.copy()
    rest[dolls] = low + np.bincount(which, _BASE * np.sign(high[which] - cell) + _BASE, count).astype(int)
    columns = {name: getattr(netlist, name).copy() for name in ("bias", "lo", "hi")}
    columns["bias"][dolls], columns["lo"][dolls], columns["hi"][dolls] = start, start, end + _BASE - 1
    split = (
        replace(netlist, **columns, rest=rest)
        .with_dolls(dolls, bias=low_bias, lo=0, hi=most, rest=low_bias + fine.totals(rest, count))
        .with_dolls(dolls, bias=high_bias, lo=first, hi=last, rest=high)
        .with_dolls(dolls, bias=low_bias, lo=0, hi=_BASE - 1, rest=low)
    )
    split = replace(
        split,
        steps=Steps.join([steps.pick(~chosen[steps.dst]), *new]),
        conveyors=tuple(matrix._replace(lifts=moved(matrix.lifts)) for matrix in netlist.conveyors),
    )
    turn = np.concatenate([4 * np.arange(size) + 3, *(4 * dolls + part for part in range(3))])
    return split.keep(np.argsort(turn))
