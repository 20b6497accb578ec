"""A netlist's steps and conveyors as one weight for each pair of dolls, for showing."""

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit.netlist import Netlist, Steps, places_in_runs, run_starts


def weights_of(netlist: Netlist, most: int) -> Steps:
    """Up to `most` into each doll, strongest first, sorted by their targets. The thresholds mean nothing.

    A pair's weight is its largest step. A conveyor counts as coming from the doll that lifts its floor most.
    """
    parts = [_strongest(netlist.steps, 1, netlist.steps.src)]
    for matrix in netlist.conveyors:
        lifts, source = _strongest(matrix.lifts, 1), np.zeros(matrix.floors, np.int64)
        source[lifts.dst] = lifts.src
        entries = matrix.weights[matrix.belts].tocoo()
        src, weight = source[entries.col], entries.data.astype(np.int64)
        parts.append(_strongest(Steps(src, src, matrix.riders[entries.row], weight), most))
    return _strongest(Steps.join(parts), most)


def _strongest(steps: Steps, most: int, *keys: Ints) -> Steps:
    """So many for each target, or for each target and key."""
    order = np.lexsort((-np.abs(steps.weight), *keys, steps.dst))
    starts = np.zeros(steps.size, np.int64)
    starts[run_starts(steps.dst[order], *(key[order] for key in keys))] = 1
    return steps.pick(order[places_in_runs(np.cumsum(starts)) < most])
