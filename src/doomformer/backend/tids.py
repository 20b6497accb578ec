"""Thing IDs. The engine hashes them into 128 chains, and every thrust walks the whole chain of its target."""

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit import Netlist
from doomformer.circuit.netlist import places_in_runs

CHAINS = 128
FIRST_DOLL_TID = 256 * CHAINS
"""Lower TIDs are free for the things of a world."""


def allocate_tids(netlist: Netlist, tuned: bool) -> Ints:
    if not tuned:
        return FIRST_DOLL_TID + np.arange(netlist.size)
    # The sum of thrusts times chain length is least when each chain has an equal share of √thrusts.
    share = np.sqrt(_expected_thrusts(netlist))
    order = np.argsort(-share, kind="stable")
    chain = ((np.cumsum(share[order]) - share[order]) * CHAINS / share.sum()).astype(np.int64)
    place = places_in_runs(chain)
    tids = np.empty_like(order)
    tids[order] = FIRST_DOLL_TID + place * CHAINS + chain
    return tids


def _expected_thrusts(netlist: Netlist) -> Ints:
    """A guess that needs no inputs: every step is as likely to be crossed as any other."""
    return np.bincount(netlist.steps.dst, minlength=netlist.size) + 1
