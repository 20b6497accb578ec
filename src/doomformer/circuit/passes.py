"""Rewrites of a netlist that keep every named value."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from doomformer.arrays import Ints
from doomformer.circuit.netlist import Netlist, run_starts
from doomformer.circuit.simulator import Simulator


def ordered(netlist: Netlist, without: Ints) -> Netlist:
    """Registers take the first turns, so that every step into one acts in the next tic. Inputs come next."""
    turn = np.full(netlist.size, 2)
    turn[netlist.register], turn[netlist.input_dolls] = 0, 1
    order = np.argsort(turn, kind="stable")
    return _settled(netlist.keep(order[~np.isin(order, without)]))


def _settled(netlist: Netlist) -> Netlist:
    """With every doll at rest where the first inputs and the initial registers put it."""
    bias = np.where(netlist.register, netlist.rest, netlist.bias)
    steps = netlist.steps.pick(~netlist.register[netlist.steps.dst])
    frozen = Simulator(replace(netlist, bias=bias, steps=steps))
    for _ in range(2 + len(netlist.conveyors)):  # a first tic trusts `rest`; the second goes by the biases
        frozen.tic(netlist.rest[netlist.input_dolls])
    return replace(netlist, rest=frozen.values)


def merge_duplicates(netlist: Netlist) -> Netlist:
    """Keep one of the dolls that have the same bias, lane, belt and steps."""
    steps = netlist.steps
    bounds = np.searchsorted(steps.dst, np.arange(netlist.size + 1)).tolist()
    belts = np.zeros((2, netlist.size), np.int64)
    for number, matrix in enumerate(netlist.conveyors, 1):
        belts[0, matrix.riders], belts[1, matrix.riders] = number, matrix.belts
    lanes = np.column_stack([netlist.bias, netlist.lo, netlist.hi, *belts])
    rises = np.column_stack([steps.threshold, steps.weight])
    stand_ins = np.arange(netlist.size)
    first: dict[tuple[bytes, bytes, bytes], int] = {}
    for doll in range(int(netlist.register.sum()) + netlist.input_dolls.size, netlist.size):
        own = slice(bounds[doll], bounds[doll + 1])
        formula = lanes[doll].tobytes(), stand_ins[steps.src[own]].tobytes(), rises[own].tobytes()
        stand_ins[doll] = first.setdefault(formula, doll)
    kept = np.unique(stand_ins)
    return netlist if kept.size == netlist.size else netlist.keep(kept, stand_ins)


def drop_dead(netlist: Netlist) -> Netlist:
    """Keep the inputs, the named values, and the dolls that those depend on."""
    root, steps = netlist.size, netlist.steps.pick(run_starts(netlist.steps.dst, netlist.steps.src))
    wanted = np.concatenate(
        [netlist.input_dolls, *(value.dolls.ravel() for value in netlist.values.values())]
    )
    edges, nodes = [(steps.dst, steps.src), (np.full_like(wanted, root), wanted)], root + 1
    for matrix in netlist.conveyors:
        edges += [(matrix.riders, np.full_like(matrix.riders, nodes))]
        edges += [(np.full_like(matrix.lifts.src, nodes), matrix.lifts.src)]
        nodes += 1
    readers, sources = map(np.concatenate, zip(*edges, strict=True))
    needs = sparse.csr_array((np.ones(readers.size), (readers, sources)), shape=(nodes, nodes))
    reached = np.sort(breadth_first_order(needs, root, return_predecessors=False))
    kept = reached[reached < root]
    return netlist if kept.size == netlist.size else netlist.keep(kept)


def one_layer_a_tic(netlist: Netlist) -> Netlist:
    """Let later layers take their turns first, so that a pass can be watched.

    Layers that a step skips share a tic: every doll then sees sources that agree, and keeps to its lane.
    """
    furthest = np.zeros(netlist.size, np.int64)
    np.maximum.at(furthest, netlist.steps.src, netlist.steps.dst)
    furthest = np.maximum.accumulate(furthest)
    cuts = [0]
    for start in run_starts(netlist.layer)[1:].tolist():
        if start >= netlist.input_dolls.size and (cuts[-1] == 0 or furthest[cuts[-1] - 1] < start):
            cuts.append(start)
    groups = [np.arange(*group) for group in pairwise([*cuts, netlist.size])]
    return replace(netlist.keep(np.concatenate(groups[::-1])), tics=len(groups))
