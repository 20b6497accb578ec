"""How a desk's scripts read the dolls and write the inputs. They only move data."""

from functools import cached_property

import numpy as np

from doomformer.arrays import Ints
from doomformer.backend.boot import BOOT_TICS
from doomformer.backend.port import BATCH, HOSTED, UNIT
from doomformer.circuit.netlist import Value
from doomformer.wad import acs
from doomformer.world.world import World

FIRST_TIC = BOOT_TICS + 5
"""By then a host that has come to write has done so."""


class Dolls:
    def __init__(self, world: World) -> None:
        self.world, self.netlist, scripts = world, world.netlist, world.scripts
        netlist, placement = self.netlist, world.placement
        self.tids = scripts.array(world.taps.tids.tolist())
        self.lo, self.hi = scripts.array(netlist.lo.tolist()), scripts.array(netlist.hi.tolist())
        self.west = scripts.array((placement.x(slice(None), netlist.lo) * UNIT).astype(np.int64).tolist())
        self.scale = scripts.array((placement.scale * UNIT).astype(np.int64).tolist())
        """With `west`, in fixed point."""
        self.hosted = acs.execute_with_result(HOSTED)
        self._read = scripts.script(args=2)
        doll, divisor = self._read.args
        # Counted from a multiple of the divisor below the lane, so that the division rounds down.
        floor = self._read.local((self.lo[doll] - (self.lo[doll] < 0) * (divisor - 1)) // divisor)
        past = self.counts(doll, acs.get_actor_x(self.tids[doll])) + self.lo[doll] - floor * divisor
        self._read.stop(floor + past // divisor)

    def counts(self, doll: acs.Value, x: acs.Expr) -> acs.Expr:
        """From the start of a doll's lane to a place on it."""
        return (x - self.west[doll]) // self.scale[doll]

    def read(self, doll: acs.Value, divisor: int = 1) -> acs.Expr:
        """One that has a TID of its own, as inputs and named values do."""
        return acs.execute_with_result(self._read, doll, divisor)

    def element(self, value: Value, index: int | acs.Expr) -> acs.Expr:
        digits = value.dolls.reshape(len(value.dolls), -1).tolist()
        dolls = (
            own[index] if isinstance(index, int) else self.world.scripts.array(own)[index] for own in digits
        )
        *lower, whole = (self.read(doll, value.divisor) for doll in dolls)
        for digit in reversed(lower):
            whole = whole * value.base + digit
        return whole

    def chosen(self, one_hot: Value) -> acs.Expr:
        """Which doll of a one-hot stands at 1, or else -1."""
        dolls, script = self.world.scripts.array(one_hot.dolls.ravel().tolist()), self.world.scripts.script()
        with script.count(len(dolls)) as index, script.if_(self.read(dolls[index])):
            script.stop(index)
        script.stop(-1)
        return acs.execute_with_result(script)

    def number_of(self, dolls: Ints) -> Ints:
        """The places of input dolls among the netlist's `input_dolls`."""
        order = np.argsort(self.netlist.input_dolls)
        return np.asarray(order[self.netlist.input_dolls[order].searchsorted(dolls)])

    def write(self, script: acs.Script, number: acs.Value, value: acs.Value) -> None:
        """Send an input doll to a value as soon as the net can take one."""
        if self.netlist.pipelined:
            self.world.taps.set_input(script, number, value)
        else:
            script.special(acs.Special.ACS_EXECUTE_WITH_RESULT, self._between_passes, number, value)

    def write_element(self, script: acs.Script, port: Value, index: acs.Value, value: acs.Value) -> None:
        """A port's base is a power of two."""
        rest, at = script.local(value), script.local(index)
        *lower, top = self.number_of(port.dolls.reshape(len(port.dolls), -1)[:, 0]).tolist()
        for first in lower:
            self.write(script, at + first, rest & port.base - 1)
            script.set(rest, rest >> port.base.bit_length() - 1)
        self.write(script, at + top, rest)

    def visit(self, script: acs.Script, doll: acs.Expr) -> None:
        """Make any doll the activator. Some share their TIDs, so this follows the chain that `link` makes."""
        script.do(acs.set_activator(self.tids[doll - doll % BATCH]))
        with script.count(doll % BATCH):
            script.do(acs.set_activator(0, acs.AAPTR_TRACER))

    def link(self) -> None:
        """Point each doll at the next while all have their own TIDs, as a host does."""
        script = self.world.scripts.script(kind=acs.OPEN)
        batch = self.world.scripts.script(args=2)
        with batch.count(batch.args[1] - 1, start=batch.args[0]) as doll:
            batch.do(acs.set_activator(self.tids[doll]))
            batch.do(acs.set_pointer(acs.AAPTR_TRACER, self.tids[doll + 1]))
        script.delay(BOOT_TICS - 2)
        for first in range(0, size := self.netlist.size, BATCH):
            script.do(acs.execute_with_result(batch, first, min(first + BATCH, size)))

    @cached_property
    def _between_passes(self) -> int:
        latest, script = self.world.scripts.array(self.netlist.input_dolls.size), self.world.scripts.script(2)
        number, value = script.args
        script.set(latest[number], value)
        with script.while_((acs.timer() - (BOOT_TICS - 1)) % self.netlist.tics):
            script.delay(1)
        self.world.taps.set_input(script, number, latest[number])
        return script.number
