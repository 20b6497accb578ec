"""Where a world meets the dolls. Lights tell it their values, and one script sets the inputs.

A tap is a sector whose light level follows some dolls: lines across their lanes raise and lower it, just
as other lines thrust other dolls. Nothing flows back that way, so a world cannot disturb what it reads.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from doomformer.arrays import Ints
from doomformer.backend.boot import BOOT_TICS
from doomformer.backend.placement import Placement
from doomformer.backend.triggers import Triggers, both_ways
from doomformer.circuit import LANE, Netlist
from doomformer.circuit.netlist import Steps
from doomformer.errors import InputError, RangeError
from doomformer.wad import acs
from doomformer.wad.plan import Sector
from doomformer.wad.specials import Special
from doomformer.wad.udmf import Field

SET_INPUT = 904
_BRIGHTEST = 32_767
Key = int | str | tuple[str, int]
"""A whole value by its name, one element of it by its flat index, or just an index."""
Table = Callable[[Ints], Ints]


class Source(NamedTuple):
    """The dolls that a key stands for, with the bounds of their values."""

    label: str
    dolls: Ints
    lo: Ints
    hi: Ints
    divisor: int = 1
    """The counts of a doll that make one of its value."""

    def single(self) -> "Source":
        if self.dolls.size != 1:
            raise InputError(f"{self.label} has {self.dolls.size} elements; pick one, as ({self.label!r}, 0)")
        return self

    def elements(self) -> list["Source"]:
        if self.dolls.size == 1:
            return [self]
        columns = (column[:, None] for column in (self.dolls, self.lo, self.hi))
        return [
            Source(f"{self.label}[{at}]", doll, lo, hi, self.divisor)
            for at, (doll, lo, hi) in enumerate(zip(*columns, strict=True))
        ]


class Taps:
    def __init__(self, netlist: Netlist, placement: Placement, tids: Ints, scripts: acs.Module) -> None:
        self._netlist, self._placement, self.tids, self._scripts = netlist, placement, tids, scripts
        self._steps: list[Steps] = []
        self.hidden: list[Sector] = []

    def find(self, key: Key) -> Source:
        """A bare index is into the output, "y"."""
        name, index = ("y", key) if isinstance(key, int) else key if isinstance(key, tuple) else (key, None)
        named = {**self._netlist.inputs, **self._netlist.values}
        if name not in named:
            raise InputError(f"the net has no value {name!r}; choose from {', '.join(named)}")
        if len(named[name].dolls) > 1 or np.any(named[name].hi - named[name].lo > LANE):
            raise InputError(f"{name} is too wide for one doll; name a narrower value, such as its argmax")
        dolls = named[name].dolls.ravel()
        divisor = named[name].divisor
        if index is not None:
            if not (isinstance(index, int | np.integer) and 0 <= index < dolls.size):
                raise InputError(f"{name} has no element {index!r}; choose from 0 to {dolls.size - 1}")
            name, dolls = f"{name}[{index}]", dolls[index : index + 1]
        return Source(
            name, dolls, self._netlist.lo[dolls] // divisor, self._netlist.hi[dolls] // divisor, divisor
        )

    def find_input(self, key: Key) -> Source:
        """A bare index is into the first input."""
        inputs = self._netlist.inputs
        source = self.find((next(iter(inputs), "x"), key) if isinstance(key, int) else key)
        if not np.isin(source.dolls, self._netlist.input_dolls).all():
            raise InputError(f"the dolls work out {source.label}; a world can set only {', '.join(inputs)}")
        return source

    def follow(self, tag: int, source: Source, table: Table, weight: int = 1) -> Ints:
        """Have a sector's light change as a table of a doll's value does. Gives its least, rest and most."""
        (doll,), (lo,), (hi,), divisor = source.single()[1:]
        levels = weight * table(np.arange(lo, hi + 1))
        (at,) = np.diff(levels).nonzero()
        same = np.ones_like(at)
        self._steps.append(Steps(same * doll, (lo + 1 + at) * divisor, same * tag, np.diff(levels)[at]))
        return np.array([levels.min(), levels[self._netlist.rest[doll] // divisor - lo], levels.max()])

    def gauge(self, tag: int, source: Source, weights: Ints | None, table: Table) -> acs.Expr:
        """A hidden sector's light starts at 0, so what it shows is the change since then."""
        factors = np.broadcast_to(1 if weights is None else weights, source.dolls.shape).tolist()
        parts = zip(source.elements(), factors, strict=True)
        least, at_rest, most = np.sum([self.follow(tag, doll, table, factor) for doll, factor in parts], 0)
        if (swing := max(most - at_rest, at_rest - least)) > _BRIGHTEST:
            raise RangeError(
                f"{source.label} swings by {swing:,} and a light by {_BRIGHTEST:,}; read fewer dolls"
            )
        self.hidden.append(Sector(tag=tag, light=0))
        return acs.get_sector_light_level(tag) + int(at_rest)

    def lay(self, triggers: Triggers) -> None:
        pairs, rising = both_ways(Steps.join(self._steps))
        fields: dict[str, Field] = {
            "special": Special.LIGHT_RAISE_BY_VALUE,
            "arg0": pairs.dst,
            "arg1": pairs.weight,
        }
        if pairs.size:
            triggers.thresholds(self._placement, pairs.src, pairs.threshold, rising, **fields)

    def write(self, script: acs.Script, source: Source, value: acs.Value, index: acs.Value) -> None:
        if not self._netlist.pipelined:
            raise InputError("a level that sets its own inputs needs a pass in every tic; use opt 1, 2 or 3")
        first = int(np.flatnonzero(self._netlist.input_dolls == source.dolls[0])[0])
        if isinstance(index, int) and not 0 <= index < source.dolls.size:
            raise InputError(f"{source.label} has no element {index}; choose 0 to {source.dolls.size - 1}")
        at = script.local(index)
        with script.if_((at >= 0) & (at < source.dolls.size)):
            self.set_input(script, at + first, value)

    def set_input(self, script: acs.Script, number: acs.Value, value: acs.Value) -> None:
        """By the doll's place among the netlist's `input_dolls`."""
        script.special(Special.ACS_EXECUTE_WITH_RESULT, self._set_input, number, value)

    @cached_property
    def _set_input(self) -> int:
        """The script that sends an input doll to a value, or to the end of its lane that is nearest."""
        dolls, netlist, placement = self._netlist.input_dolls, self._netlist, self._placement
        columns = self.tids, netlist.lo, netlist.hi, placement.zero, placement.scale.astype(np.int64)
        script = self._scripts.script(args=2, number=SET_INPUT)
        number, value = script.args
        tid, lo, hi, zero, scale = (self._scripts.array(column[dolls].tolist())[number] for column in columns)
        with script.while_(acs.timer() < BOOT_TICS - 1):
            script.delay(1)
        with script.if_(value < lo):
            script.set(value, lo)
        with script.if_(value > hi):
            script.set(value, hi)
        # The velocity is set, not added to, so the last of a tic's writes wins.
        script.do(acs.set_actor_velocity(tid, ((zero + scale * value) << 16) - acs.get_actor_x(tid), 0, 0))
        return script.number
