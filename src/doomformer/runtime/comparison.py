"""What DOOM gave, against the reference."""

import numpy as np

from doomformer.circuit import Netlist
from doomformer.errors import Mismatch, MismatchError
from doomformer.nets.net import Values
from doomformer.runtime.session import Fault, Reading


def compare(netlist: Netlist, reading: Reading, reference: Values) -> tuple[Values, MismatchError | None]:
    """The named values of the rows before the first that is wrong, and what is wrong with that one."""
    values = {name: value.read(reading.dolls) for name, value in netlist.values.items()}
    reference = {name: reference[name].reshape(doom.shape) for name, doom in values.items()}
    differences = (doom != reference[name] for name, doom in values.items())
    wrong_rows = [int(np.argwhere(wrong)[0, 0]) for wrong in differences if np.count_nonzero(wrong)]
    if fault := reading.fault:
        wrong_rows.append(fault.row - reading.first)
    if not wrong_rows:
        return values, None
    row = min(wrong_rows)
    if not fault or fault.row - reading.first > row:
        fault = Fault(row, {})
    named = (row_of(values, row), row_of(reference, row)) if row < len(reading.dolls) else ({}, {})
    error = MismatchError(_mismatches(netlist, *named, fault.dolls) or fault.mirrors, row)
    return {name: doom[:row] for name, doom in values.items()}, error


def _mismatches(
    netlist: Netlist, values: Values, reference: Values, dolls: dict[int, Mismatch]
) -> list[Mismatch]:
    """Wrong named values, then the wrong dolls that those do not already account for."""
    named, faults = [], dict(dolls)
    for name, doom in values.items():
        wanted = reference[name]
        for at in map(tuple, np.argwhere(doom != wanted).tolist()):
            named.append(Mismatch(f"{name}{list(at) or ''}", int(doom[at]), int(wanted[at])))
            for doll in np.moveaxis(netlist.values[name].dolls, 0, -1)[at].tolist():
                faults.pop(doll, None)
    return named + list(faults.values())


def row_of(values: Values, row: int) -> Values:
    return {name: block[row, ...] for name, block in values.items()}
