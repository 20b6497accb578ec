"""What every netlist holds to. Tests check it after each pass, and loading checks a saved circuit."""

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit.netlist import COLUMNS, LANE, Netlist
from doomformer.errors import InputError

_NONE = np.empty(0, np.int64)


def validate(netlist: Netlist, claims: Ints = _NONE) -> None:
    """`claims` are dolls that no map gets. Raises an error that says what is wrong."""
    steps, named = netlist.steps, [*netlist.inputs.values(), *netlist.values.values()]
    readers = [steps, *(matrix.lifts for matrix in netlist.conveyors)]
    if not (
        all(getattr(netlist, column).shape == (netlist.size,) for column in COLUMNS)
        and all(column.shape == (own.size,) for own in readers for column in own)
        and all(
            value.dolls.ndim and len(value.dolls) and value.shape == value.lo.shape == value.hi.shape
            for value in named
        )
    ):
        raise InputError("its arrays differ in shape")
    read = np.concatenate([*(own.src for own in readers), *(value.dolls.ravel() for value in named)])
    dolls = np.concatenate([read, steps.dst, claims, *(matrix.riders for matrix in netlist.conveyors)])
    if (
        np.any((dolls < 0) | (dolls >= netlist.size))
        or not np.isin(netlist.layer, range(len(netlist.layers))).all()
    ):
        raise InputError("it refers to dolls or layers that it does not have")
    if np.isin(claims, read).any():
        raise InputError("it reads a doll that stands only for a claim")
    if np.any(netlist.hi < netlist.lo) or np.any(
        np.delete((netlist.hi - netlist.lo) * netlist.units, claims) > LANE
    ):
        raise InputError(f"it has lanes that are not 0 to {LANE:,} counts long")
    if np.any(steps.src == steps.dst) or np.isin(steps.dst, netlist.input_dolls).any():
        raise InputError("it has a step into an input, or from a doll to itself")
    if np.any(netlist.register[steps.src] & netlist.register[steps.dst]):
        raise InputError("it has a step from one register to another")


def validate_built(netlist: Netlist) -> None:
    """What `Circuit.build` adds: merged steps within their lanes, and a rest that is within bounds."""
    validate(netlist)
    for steps in netlist.steps, *(matrix.lifts for matrix in netlist.conveyors):
        if steps.merged() is not steps:
            raise InputError("its steps are not merged")
        if np.any((steps.threshold <= netlist.lo[steps.src]) | (steps.threshold > netlist.hi[steps.src])):
            raise InputError("it has a step that lies outside its source's lane")
    if (
        np.any((netlist.rest < netlist.lo) | (netlist.rest > netlist.hi))
        or netlist.drift()[~netlist.register].any()
    ):
        raise InputError("a doll is not at rest where its steps put it")
