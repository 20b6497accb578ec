"""Bugs to plant, which show that the fuzzer would find their like. Each spares most nets."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from doomformer.backend.conveyors import TREAD_TAG
from doomformer.circuit import Netlist
from doomformer.circuit.netlist import places_in_runs
from doomformer.wad.specials import Special
from doomformer.wad.udmf import Rows, TextMap


class Bug(NamedTuple):
    in_netlist: Callable[[Netlist], Netlist] = lambda netlist: netlist
    in_map: Callable[[TextMap], None] = lambda textmap: None


def _late_thresholds(netlist: Netlist) -> Netlist:
    """What a compiler would make that wrote > for >= in steps of weight −3, save at a lane's ends."""
    src, threshold, _, weight = steps = netlist.steps
    late = (weight == -3) & (netlist.rest[src] < threshold) & (threshold < netlist.hi[src])
    return replace(netlist, steps=steps._replace(threshold=threshold + late).merged())


def _nearest_order_first(textmap: TextMap) -> None:
    """A plane stops short whenever its doll passes two thresholds in a tic."""
    for rows in _lines(textmap, Special.FLOOR_MOVE_TO_VALUE):
        rows.columns = {key: column[::-1] for key, column in rows.columns.items()}


def _tread_off_centre(textmap: TextMap) -> None:
    """It is 3 units faster, and so is the current. Only a carry within 0.2 % of the limit overflows."""
    for rows in _lines(textmap, Special.SCROLL_FLOOR):
        if rows.scalars.get("arg0") == TREAD_TAG:
            _another(textmap, rows, arg3=128 + 8)
    for rows in _lines(textmap, Special.SECTOR_SET_CURRENT):
        _another(textmap, rows, arg1=-3 * 128)


def _short_columns(textmap: TextMap) -> None:
    """The lines of a column of three or more stop before its last lane."""
    for rows in textmap.runs:
        x, y = (rows.columns.get(key, np.empty(0)) for key in "xy")
        if rows.kind == "vertex" and y.size and np.array_equal(x[::2], x[1::2]):
            y[1::2] -= 32 * (y[1::2] - y[::2] > 64)


def _tids_run_out(textmap: TextMap) -> None:
    """The boot doll hands a TID to one more doll only."""
    for rows in _lines(textmap, Special.THING_CHANGE_TID):
        if "arg0" in rows.columns:
            own, shared = (np.asarray(rows.columns[key], np.int64) for key in ("arg0", "arg1"))
            order = np.argsort(shared, kind="stable")
            left_out = order[places_in_runs(shared[order]) > 0]
            rows.columns["arg1"][left_out] = own[left_out]


def _lines(textmap: TextMap, special: Special) -> Iterator[Rows]:
    return (rows for rows in list(textmap.runs) if rows.scalars.get("special") == special)


def _another(textmap: TextMap, like: Rows, **changes: int) -> None:
    first: dict[str, Any] = {key: column[0] for key, column in like.columns.items()}
    textmap.add(like.kind, **(like.scalars | first | changes))


BUGS = {
    "thresholds": Bug(in_netlist=_late_thresholds),
    "conveyors": Bug(in_map=_nearest_order_first),
    "conveyor-limits": Bug(in_map=_tread_off_centre),
    "shared-lines": Bug(in_map=_short_columns),
    "shared-tids": Bug(in_map=_tids_run_out),
}
