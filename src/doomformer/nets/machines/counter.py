"""Minsky's counter machine, one step a tic. The program is the lines across the program counter's lane."""

from collections.abc import Mapping
from copy import copy
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints, integers, whole
from doomformer.circuit import Circuit, Signal, ops
from doomformer.errors import InputError, RangeError
from doomformer.nets.machines.status import Status
from doomformer.nets.net import Net, State, Values
from doomformer.nets.words import Words

MAX_INSTRUCTIONS = 5000
MAX_COUNTERS = 256
MAX_TAPE = 256


class Op(IntEnum):
    HALT = 0
    INC = 1
    DEC = 2
    PRINT = 3


class Instruction(NamedTuple):
    op: int
    counter: int = 0
    then: int = 0
    if_zero: int = 0
    """Where DEC goes instead, leaving the counter alone, when it is zero."""


class CounterMachine(Net):
    """Runs rows of `Instruction` on counters that start at `counters`. It has no inputs.

    The named values are the state after each step: "y" (the counters), "pc", "status", the "tape" that PRINT
    appends to, and how many of its cells are "printed". A counter that would pass `bits` bits or a full tape
    is an overflow, and the address just past the program is a bad one.
    """

    kind = "counter"
    input_size = 0

    def __init__(self, program: ArrayLike, counters: ArrayLike, bits: int = 16, tape: int = 0) -> None:
        self.program, self.counters = integers(program, "the program"), integers(counters, "the counters")
        self.bits, self.tape = whole(bits, "bits", 1, 31), whole(tape, "tape", 0, MAX_TAPE)
        if self.program.shape[1:] != (4,) or self.counters.ndim != 1 or not self.program.size:
            raise InputError("give a list of instructions of four numbers each, and a list of counters")
        size, count = len(self.program), len(self.counters)
        if size > MAX_INSTRUCTIONS or not 1 <= count <= MAX_COUNTERS:
            raise RangeError(
                f"the program has {size:,} instructions and {count:,} counters; "
                f"give at most {MAX_INSTRUCTIONS:,}, and 1 to {MAX_COUNTERS}"
            )
        if (bad := (self.program < 0) | (self.program > [max(Op), count - 1, size, size])).any():
            row, column = np.argwhere(bad)[0]
            raise InputError(f"the {Instruction._fields[column]} of instruction {row} does not exist")
        if self.counters.min() < 0 or self.counters.max() >= 2**self.bits:
            raise RangeError(f"a counter of {bits} bits holds 0 to {2**bits - 1:,}; start within that")
        self.program.flags.writeable = self.counters.flags.writeable = False

    def evaluate(self, x: Ints, state: State) -> Values:
        now = state["interpreter"] = copy(state.get("interpreter") or Interpreter(self))
        now.step()
        tape = now.tape + [0] * (self.tape - len(now.tape))
        values = {"y": now.counters, "pc": now.pc, "status": now.status, "printed": len(now.tape)}
        return {name: np.array(value, np.int64) for name, value in (values | {"tape": tape}).items()}

    def lower(self, circuit: Circuit) -> None:
        size, words = len(self.program), Words(self.bits, signed=False)
        op, counter, then, if_zero = np.vstack([self.program, Instruction(Op.HALT)]).T
        circuit.layer("state")
        pc, status = circuit.register("pc", (), 0, size), circuit.register("status", (), 0, max(Status))
        digits = words.register(circuit, "counters", self.counters)

        circuit.layer("program")
        # A stopped machine's doll stands past the program, where no line means anything.
        at = ops.hold(pc + (size + 1) * ops.at_least(status, 1))

        def decode(wanted: Op) -> Signal:
            meant = np.where(op == wanted, counter, -1)
            meant = np.append(meant, np.full_like(meant, -1))
            return ops.table(at, lambda address, own: meant[address] == own, np.arange(len(self.counters)))

        circuit.layer("counters")
        full_or_empty = ops.staircase(digits.sum(-1), [1, words.digit_hi.sum()]) - 1
        asked = decode(Op.INC) - decode(Op.DEC)
        # 4 is an increment of a full counter, and −4 a decrement of an empty one.
        case = ops.hold(asked + 3 * full_or_empty)
        change = ops.table(case, lambda n: np.where(abs(n) == 4, 0, (n + 1) % 3 - 1))
        following = words.proved(words.carried(digits + change[:, None] * (words.places == 1)))
        circuit.assign("counters", following)
        circuit.name("y", following @ words.places)

        circuit.layer("tape")
        overflow = ops.equals(case, 4).sum() + self._print(circuit, words, digits, decode(Op.PRINT))

        circuit.layer("branch")
        here = np.arange(size + 1)
        goes = np.concatenate([np.where(op == Op.HALT, here, then), here, if_zero, here])
        turn = (2 * ops.equals(case, -4).sum() + 3 * overflow).assume(0, 3)
        address = (at + (size + 1) * turn).assume(0, goes.size - 1)
        circuit.assign("pc", circuit.name("pc", ops.table(address, lambda n: goes[n])))
        ends = np.concatenate([(op[:-1] == Op.HALT) * Status.HALTED, [Status.BAD_ADDRESS], 0 * here])
        latch = status + ops.table(at, lambda n: ends[n]) + int(Status.OVERFLOW) * overflow
        circuit.assign("status", circuit.name("status", latch.assume(0, max(Status))))

    def _print(self, circuit: Circuit, words: Words, digits: Signal, chosen: Signal) -> Signal:
        """Append the chosen counter, if any, to the tape. Gives 1 if the tape was full."""
        printed = circuit.register("printed", (), 0, self.tape)
        tape = words.register(circuit, "tape", np.zeros(self.tape, np.int64))
        used = np.flatnonzero(chosen.hi)
        word = ops.hold(words.proved(ops.gate(digits[used], chosen[used, None]).sum(0)))
        printing = chosen.sum().assume(0, 1)
        cell = ops.equals((printed + 1 + (printing - 1) * (self.tape + 1)), np.arange(1, self.tape + 2))
        following = ops.hold(words.proved(tape + ops.gate(word, cell[:-1, None])))
        circuit.assign("tape", following)
        circuit.name("tape", following @ words.places)
        count = (printed + printing - cell[-1]).assume(0, self.tape)
        circuit.assign("printed", circuit.name("printed", count))
        return cell[-1]

    def fields(self) -> Mapping[str, Any]:
        return {name: getattr(self, name) for name in ("program", "counters", "bits", "tape")}

    def __repr__(self) -> str:
        return f"CounterMachine({len(self.program)} instructions, {len(self.counters)} counters)"


class Interpreter:
    """The machine in plain Python."""

    def __init__(self, machine: CounterMachine) -> None:
        self._machine = machine
        self._program = [Instruction(*row) for row in machine.program.tolist()]
        self.counters: list[int] = machine.counters.tolist()
        self.tape: list[int] = []
        self.pc, self.status = 0, Status.RUNNING

    def step(self) -> None:
        """It leaves the lists of the step before as they were, for any copy that shares them."""
        if self.status == Status.RUNNING:
            self.counters, self.tape = self.counters.copy(), self.tape.copy()
            self.pc, self.status = self._execute()

    def _execute(self) -> tuple[int, Status]:
        if self.pc == len(self._program):
            return self.pc, Status.BAD_ADDRESS
        op, counter, then, if_zero = self._program[self.pc]
        if op == Op.HALT:
            return self.pc, Status.HALTED
        if op == Op.PRINT:
            if len(self.tape) == self._machine.tape:
                return self.pc, Status.OVERFLOW
            self.tape.append(self.counters[counter])
        elif op == Op.INC:
            if self.counters[counter] + 1 == 2**self._machine.bits:
                return self.pc, Status.OVERFLOW
            self.counters[counter] += 1
        elif self.counters[counter] == 0:
            return if_zero, Status.RUNNING
        else:
            self.counters[counter] -= 1
        return then, Status.RUNNING
