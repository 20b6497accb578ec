"""A pass that splits lanes which are too long for GZDoom.

A doll with the value 8 · high + low makes way for three: one sums what rounding leaves of each weight, one is
the high part, and one the low. Its thresholds go to *gauges*: dolls on short lanes that keep only the cells
of 8 counts in which there are thresholds. All that lies between two such cells shares one more.
"""

from dataclasses import replace

import numpy as np

from doomformer.arrays import Ints, ranges
from doomformer.circuit.netlist import PORTABLE_LANE, Netlist, Steps, places_in_runs, run_starts, running_sums
from doomformer.circuit.signal import reach

_BASE = 8
_CELLS = 128
"""The most on one gauge."""


def split_long_lanes(netlist: Netlist) -> Netlist:
    """Before `pipeline`. Inputs, registers, riders and named values stay as they are."""
    chosen = (netlist.hi - netlist.lo > PORTABLE_LANE) & (netlist.grain == 0) & ~netlist.register
    for value in (*netlist.inputs.values(), *netlist.values.values()):
        chosen[value.dolls] = False
    targets = netlist.steps.dst[run_starts(netlist.steps.dst, netlist.steps.src)]
    chosen &= (np.bincount(targets, minlength=netlist.size) + 1) * _BASE <= PORTABLE_LANE
    if not chosen.any():
        return netlist
    (dolls,), size = chosen.nonzero(), netlist.size
    rests, highs, lows = (size + dolls.size * part + np.arange(dolls.size) for part in range(3))

    readers = [netlist.steps, *(matrix.lifts for matrix in netlist.conveyors)]
    marks = Steps.join(part.pick(chosen[part.src]) for part in readers)
    owner, cell = np.unique([dolls.searchsorted(marks.src), marks.threshold // _BASE], axis=1)
    place = places_in_runs(owner) % _CELLS
    gauge, source = np.cumsum(place == 0) - 1, owner[place == 0]
    gauges = size + 3 * dolls.size + np.arange(source.size)

    def moved(steps: Steps) -> Steps:
        own, src, threshold = chosen[steps.src], steps.src.copy(), steps.threshold.copy()
        at = ((dolls[owner] << 32) + cell).searchsorted((src[own] << 32) + threshold[own] // _BASE)
        src[own], threshold[own] = gauges[gauge[at]], _BASE * (2 * place[at] + 1) + threshold[own] % _BASE
        return steps._replace(src=src, threshold=threshold)

    steps = moved(netlist.steps)
    feeds = steps.pick(chosen[steps.dst])
    feeds = feeds._replace(dst=dolls.searchsorted(feeds.dst)).merged()
    after = running_sums(feeds.weight, run_starts(feeds.dst, feeds.src))
    coarse = after // _BASE - (after - feeds.weight) // _BASE
    fine = feeds._replace(weight=feeds.weight - _BASE * coarse)
    high_bias, low_bias = np.divmod(netlist.bias[dolls], _BASE)
    most = reach(fine, low_bias)[1]
    carried, carries = _each_up_to(most // _BASE)
    counted, counts = _each_up_to(np.full(source.size, _BASE - 1))
    first, last, now = (column[dolls] // _BASE for column in (netlist.lo, netlist.hi, netlist.rest))
    # A gauge rises by a cell on entering each of its own, and on leaving it.
    rises = Steps.join(Steps(owner, cell + past, gauge, np.full_like(cell, _BASE)) for past in (0, 1))
    start, end, height = (rises.totals(high, source.size) for high in (first, last, now))
    rises = rises.pick((rises.threshold > first[rises.src]) & (rises.threshold <= last[rises.src]))
    new = [
        fine._replace(dst=rests[fine.dst]),
        feeds._replace(dst=highs[feeds.dst], weight=coarse),
        Steps(rests[carried], _BASE * carries, highs[carried], np.ones_like(carries)),
        fine._replace(dst=lows[fine.dst]),
        Steps(rests[carried], _BASE * carries, lows[carried], np.full_like(carries, -_BASE)),
        rises._replace(src=highs[rises.src], dst=gauges[rises.dst]),
        Steps(lows[source[counted]], counts, gauges[counted], np.ones_like(counts)),
    ]

    low = netlist.rest[dolls] % _BASE
    split = (
        netlist.with_dolls(dolls, bias=low_bias, lo=0, hi=most)
        .with_dolls(dolls, bias=high_bias, lo=first, hi=last, rest=now)
        .with_dolls(dolls, bias=low_bias, lo=0, hi=_BASE - 1, rest=low)
        .with_dolls(dolls[source], bias=start, lo=start, hi=end + _BASE - 1, rest=height + low[source])
    )
    split.rest[rests] = low_bias + fine.totals(split.rest, dolls.size)
    split = replace(
        split,
        steps=Steps.join([steps.pick(~chosen[steps.dst]), *new]),
        conveyors=tuple(matrix._replace(lifts=moved(matrix.lifts)) for matrix in netlist.conveyors),
    )
    order = np.argsort(np.concatenate([np.arange(size), dolls, dolls, dolls, dolls[source]]), kind="stable")
    return split.keep(order[~np.isin(order, dolls)])


def _each_up_to(counts: Ints) -> tuple[Ints, Ints]:
    """Each index, with each of the numbers from 1 to its count."""
    return np.arange(counts.size).repeat(counts), ranges(np.ones_like(counts), counts)
