"""Where to cut a circuit without feedback, so that few values cross and tiles can run side by side.

The cheap places are after a doll that many read, before one that gathers much work, and between layers.
These *seams* part the circuit into *stages*, and a stage falls into *clusters* that have no step between
them, such as one neuron with its bits, or one position's keys with their products and their sum. A heavy
stage is dealt out to equal tiles, cluster by cluster. Light stages are put together.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from doomformer.arrays import Bools, Ints
from doomformer.circuit.netlist import Netlist, run_starts
from doomformer.circuit.simulator import independent_runs

TILE = 250_000
"""What one tile may weigh, in steps. Games of this size load in seconds and keep their TID chains short."""
_VERY_LARGE = 48 * TILE
_DOLL = 30
_COUNTS_A_STEP = 12
"""With `_DOLL`, what a doll and its lane weigh: a tile has at most 8,000 dolls and 3 million counts."""
_MANY_READERS = (12, 7, 4)
"""The later ones are for clusters that no tile would hold."""
_CLUSTERS_A_TILE = 8
_HEAVY_STAGES_A_TILE = 4


def tile_limit(steps: float) -> int:
    """A very large circuit gets larger tiles, since every game costs 20 MB before its first line."""
    return TILE if steps < _VERY_LARGE else 2 * TILE


def weigh(steps: int | Ints, dolls: int, counts: int | Ints) -> Ints:
    return np.asarray(steps + _DOLL * dolls + counts // _COUNTS_A_STEP)


def slice_count(weight: int, limit: int) -> int:
    """For a stage. A power of two keeps two or four cores busy, and cuts heads and positions alike."""
    return max(2, 1 << (weight // limit).bit_length()) if weight * _HEAVY_STAGES_A_TILE > limit else 1


def assign_tiles(netlist: Netlist, held: Bools, limit: int = TILE) -> Ints:
    """Each doll's tile, which is never before that of a source. It is -1 for dolls that the host holds."""
    steps, span = netlist.steps, netlist.hi - netlist.lo
    pairs = run_starts(steps.dst, steps.src)
    src, dst = steps.src[pairs], steps.dst[pairs]
    readers = np.bincount(src, minlength=netlist.size)
    weight = weigh(np.bincount(steps.dst, minlength=netlist.size), 1, span).astype(float)
    # The readers of a value that the host holds share the cost of its copy.
    weight += np.bincount(dst, (held * weigh(0, 1, span) / readers.clip(1))[src], netlist.size)
    weight = weight.round().astype(np.int64) * ~held
    capacity = min(limit, int(weight.sum()) // 2)

    src, dst = src[~held[src]], dst[~held[src]]
    runs = [slice(*ends) for ends in pairwise(dst.searchsorted(independent_runs(netlist.size, src, dst)))]
    seam = netlist.layer[src] != netlist.layer[dst]
    heavy = np.ones(netlist.size, bool)
    for many in _MANY_READERS:
        seam |= heavy[src] & (readers[src] > many)
        seam |= _gatherers(src, dst, runs, ~seam / readers[src], weight, limit // _CLUSTERS_A_TILE)[dst]
        height = _heights(src, dst, runs, seam, netlist.layer)
        joined = height[src] == height[dst]
        joins = sparse.csr_array((joined[joined], (src[joined], dst[joined])), shape=(netlist.size,) * 2)
        cluster = connected_components(joins, directed=False)[1].astype(np.int64)
        if not (heavy := np.bincount(cluster, weight)[cluster] > limit).any():
            break

    # Clusters that read the same values stand together. One that is still too heavy is cut anywhere.
    latest = np.zeros(netlist.size, np.int64)
    np.maximum.at(latest, cluster[dst[~joined]], src[~joined])
    dolls = np.flatnonzero(~held)
    dolls = dolls[np.lexsort((cluster[dolls], latest[cluster[dolls]], netlist.layer[dolls], -height[dolls]))]
    firsts = run_starts(cluster[dolls], heavy[dolls] * dolls)
    stages = run_starts(height[dolls[firsts]], netlist.layer[dolls[firsts]])
    starts = list(_tile_starts(stages, np.add.reduceat(weight[dolls], firsts), limit, capacity))
    owner = np.full(netlist.size, -1)
    owner[dolls] = np.searchsorted(firsts[starts], np.arange(dolls.size), "right") - 1
    return owner


def _gatherers(src: Ints, dst: Ints, runs: list[slice], share: np.ndarray, weight: Ints, most: int) -> Bools:
    """The dolls at which the work that has flowed together since the last seams passes `most`."""
    inflow = np.zeros(weight.size)
    for run in runs:
        above = inflow[src[run]]
        np.add.at(inflow, dst[run], share[run] * (weight[src[run]] + above * (above <= most)))
    return inflow > most


def _heights(src: Ints, dst: Ints, runs: list[slice], seam: Bools, layer: Ints) -> Ints:
    """The most seams between each doll and the end, so that it runs just before it is needed.

    All that one layer hands to another is needed at once, so that a little-read head stays like the rest.
    What leads through no seam, such as a register's next value, joins its sources instead.
    """
    size, handed = layer.size, layer[src] != layer[dst]
    handover = np.unique((layer[src] * size + layer[dst])[handed], return_inverse=True)[1]
    height, needed = np.zeros(size, np.int64), np.zeros(handover.size, np.int64)
    for _ in range(2):
        np.maximum.at(height, src[handed], needed[handover])
        for run in reversed(runs):
            np.maximum.at(height, src[run], height[dst[run]] + seam[run])
        np.maximum.at(needed, handover, height[dst[handed]] + 1)
    loose = height == 0
    height[loose] = height.max(initial=0)
    for run in runs:
        np.minimum.at(height, dst[run], np.where(loose[dst[run]], height[src[run]] - seam[run], size))
    return height


def _tile_starts(stages: Ints, weights: Ints, limit: int, capacity: int) -> Iterator[int]:
    room = 0
    for start, stop in pairwise([*stages.tolist(), weights.size]):
        stage = weights[start:stop]
        total = int(stage.sum())
        if (count := slice_count(total, limit)) > 1 and stage.size > 1:
            slices = (np.cumsum(stage) - stage // 2 - 1) * count // total
            yield from (start + run_starts(slices)).tolist()
            room = 0
        elif total > room:
            yield start
            room = capacity - total
        else:
            room -= total
