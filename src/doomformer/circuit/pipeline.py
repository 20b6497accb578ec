"""When each doll has its value, in a circuit with conveyors.

A conveyor takes a tic, so its riders are a *stage* behind the dolls that set its floors. This pass delays
every other path to match. A doll then only sees values that belong to one input, so its bounds hold in every
tic, and the circuit can take a new input in each.

Later stages take their turns first. That makes a step into the next stage act a tic later, at no cost. A
value that is needed further on is handed from stage to stage by a relay doll.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit.netlist import Netlist, Steps, places_in_runs, run_starts
from doomformer.circuit.simulator import independent_runs


def pipeline(netlist: Netlist) -> Netlist:
    """From a netlist in which only the steps into registers lead backwards."""
    if not netlist.conveyors or netlist.stage.any():
        return netlist
    netlist = replace(netlist, stage=stages(netlist))
    steps, matrices = netlist.steps, netlist.conveyors
    # The stage in which each step and lift needs its source.
    due = [netlist.stage[steps.dst] - ~netlist.register[steps.dst]]
    due += [np.full(matrix.lifts.size, netlist.stage[matrix.riders[0]] - 1) for matrix in matrices]
    readers = [steps, *(matrix.lifts for matrix in matrices)]
    relayed, relays, (steps, *lifts) = _with_relays(netlist, readers, due)
    relayed = replace(
        relayed,
        steps=Steps.join([steps, relays]),
        conveyors=tuple(matrix._replace(lifts=own) for matrix, own in zip(matrices, lifts, strict=True)),
        tics=netlist.tics + int(netlist.stage.max()),
    )
    return relayed.keep(np.argsort(-relayed.stage, kind="stable"))


def stages(netlist: Netlist) -> Ints:
    """Each doll's earliest. The riders of a matrix share theirs, and a register waits for its next value."""
    stage = np.zeros(netlist.size, np.int64)
    if not netlist.conveyors:
        return stage
    pairs = netlist.steps.pick(run_starts(netlist.steps.dst, netlist.steps.src))
    ahead, back = pairs.pick(pairs.src < pairs.dst), pairs.pick(pairs.src > pairs.dst)
    runs = list(pairwise(ahead.dst.searchsorted(independent_runs(netlist.size, ahead.src, ahead.dst))))
    while True:
        before = stage.copy()
        for matrix in netlist.conveyors:
            ready = stage[matrix.lifts.src].max(initial=0) + 1
            stage[matrix.riders] = max(ready, stage[matrix.riders].max())
        for start, stop in runs:
            np.maximum.at(stage, ahead.dst[start:stop], stage[ahead.src[start:stop]])
        np.maximum.at(stage, back.dst, stage[back.src])
        if np.array_equal(stage, before):
            return stage
        assert stage.max() <= len(netlist.conveyors), "a register's loop runs through conveyors"


def _with_relays(
    netlist: Netlist, readers: list[Steps], due: list[Ints]
) -> tuple[Netlist, Steps, list[Steps]]:
    """A relay counts the thresholds that its source had reached, of those that are still needed.

    Gives the netlist with the relay dolls, the steps into them, and the readers as they read them.
    """
    every, needed = Steps.join(readers), np.concatenate(due)
    src, threshold, feeds = every.src, every.threshold, []
    late = np.flatnonzero(netlist.stage[src] < needed)
    while late.size:
        (sources, marks), mark = np.unique([src[late], threshold[late]], axis=1, return_inverse=True)
        firsts, ones = run_starts(sources), np.ones_like(sources)
        counts, which = np.diff(firsts, append=sources.size), np.unique(sources, return_inverse=True)[1]
        feeds.append(counting := Steps(sources, marks, netlist.size + which, ones))
        src[late], threshold[late] = counting.dst[mark], places_in_runs(sources)[mark] + 1
        rest = counting._replace(dst=which).totals(netlist.rest, firsts.size)
        like = sources[firsts]
        netlist = netlist.with_dolls(
            like, bias=0, lo=0, hi=counts, rest=rest, register=0, grain=0, stage=netlist.stage[like] + 1
        )
        late = late[netlist.stage[src[late]] < needed[late]]
    ends = np.cumsum([0, *(part.size for part in readers)])
    return netlist, Steps.join(feeds), [every.pick(slice(*span)) for span in pairwise(ends)]
