"""A stored-program computer with one instruction, one step a tic. One map runs any program."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints, integers, whole
from doomformer.circuit import Circuit, Signal, ops, wide
from doomformer.errors import RangeError
from doomformer.nets.machines.status import Status
from doomformer.nets.net import Net, State, Values, check_range
from doomformer.nets.words import Words

STEP = (-1, 0)
"""The input that lets the machine take a step."""
MAX_CELLS = 1024


class Subleq(Net):
    """A step reads a, b and c at the program counter, takes cell a from cell b, and goes to c if the result
    is at most 0, else to the next three cells. Going to a negative address halts.

    The input is a front panel: (address, word) stores a word and sets the machine back to its start, and
    STEP takes a step. The named values are the state afterwards: "y" (the memory), "pc" and "status".
    A result that does not fit `bits` bits, signed, is an overflow and is not written.
    """

    kind = "subleq"
    input_size = 2

    def __init__(self, cells: int = 128, bits: int = 16) -> None:
        self.cells, self.bits = whole(cells, "cells", 3, MAX_CELLS), whole(bits, "bits", 3, 31)
        self._words = Words(self.bits, signed=True)

    def check(self, x: ArrayLike) -> Ints:
        return check_range(super().check(x), [-1, self._words.lo], [self.cells - 1, self._words.hi])

    def loading(self, program: ArrayLike, memory: ArrayLike = 0) -> Ints:
        """The inputs that turn `memory` into the program followed by zeros, one word a tic."""
        words = integers(program, "the program").ravel()
        if words.size > self.cells:
            raise RangeError(
                f"the program takes {words.size} cells and there are {self.cells}; use more cells"
            )
        if (large := words[(words < self._words.lo) | (words > self._words.hi)]).size:
            raise RangeError(
                f"the program has {large[0]}, which does not fit {self.bits} bits; use more bits"
            )
        image = np.pad(words, (0, self.cells - words.size))
        addresses = np.union1d(0, np.flatnonzero(image != memory))
        return np.column_stack([addresses, image[addresses]])

    def evaluate(self, x: Ints, state: State) -> Values:
        memory, pc, status = state.get("machine", (np.zeros(self.cells, np.int64), 0, Status.RUNNING))
        memory, (address, word) = memory.copy(), x
        if address >= 0:
            memory[address], pc, status = word, 0, Status.RUNNING
        elif status == Status.RUNNING:
            pc, status = self._execute(memory, pc)
        state["machine"] = memory, pc, status
        return {"y": memory.copy(), "pc": np.array(pc), "status": np.array(int(status))}

    def _execute(self, memory: Ints, pc: int) -> tuple[int, Status]:
        a, b, c = memory[pc : pc + 3].tolist()
        if not (0 <= a < self.cells and 0 <= b < self.cells):
            return pc, Status.BAD_ADDRESS
        result = memory[b] - memory[a]
        if not -(2 ** (self.bits - 1)) <= result < 2 ** (self.bits - 1):
            return pc, Status.OVERFLOW
        memory[b] = result
        following = c if result <= 0 else pc + 3
        if following < 0:
            return pc, Status.HALTED
        return (following, Status.RUNNING) if following + 3 <= self.cells else (pc, Status.BAD_ADDRESS)

    def lower(self, circuit: Circuit) -> None:
        words, cells, last = self._words, np.arange(self.cells), self.cells - 3
        address = circuit.input("address", (), -1, self.cells - 1)
        word = circuit.input("word", (), words.lo, words.hi)
        circuit.layer("memory")
        pc, status = circuit.register("pc", (), 0, last), circuit.register("status", (), 0, max(Status))
        memory = words.register(circuit, "memory", 0 * cells)

        circuit.layer("fetch")
        a, b, c = self._fetch(memory, pc)
        storing = ops.at_least(address, 0)
        running = ops.equals(status + storing, 0)
        inside = sum(ops.staircase(operand, [0, self.cells], [1, -1]) for operand in (a, b))
        valid = ops.hold(ops.at_least(running + inside, 3))

        circuit.layer("read")
        subtrahend = ops.hold(words.proved(ops.gate(memory, ops.equals(a, cells)[:, None]).sum(0)))
        target = (address + ops.gate(b + 1, valid)).assume(-1, self.cells - 1)
        written = ops.equals(target, cells)[:, None]
        # The cell that is about to be written drops out of the memory; the loss is its word.
        others = ops.gate(memory, 1 - written)
        minuend = ops.hold(words.proved((memory - others).sum(0)))

        circuit.layer("subtract")
        result = words.carried(minuend - subtrahend)
        in_range = ops.staircase(result[-1], [words.digit_lo[-1], words.digit_hi[-1] + 1], [1, -1])
        done = ops.hold(ops.at_least(valid + in_range, 2))
        overflow = (valid - done).assume(0, 1)
        stored = ops.stack(wide.digits(word, words.places.size))
        new = ops.gate(result, done) + ops.gate(minuend, overflow) + ops.gate(stored, storing)

        circuit.layer("write")
        following = words.proved(others + ops.gate(ops.hold(words.proved(new)), written))
        circuit.assign("memory", following)
        circuit.name("y", following @ words.places)

        circuit.layer("branch")
        goal = ops.hold(ops.select(ops.at_least(result @ words.places, 1), pc + 3, c))
        halts, strays = (
            ops.at_least(done + off, 2) for off in (ops.equals(goal, -1), ops.at_least(goal, last + 1))
        )
        moves = (done - halts - strays).assume(0, 1)
        counter = ops.gate(goal, moves) + ops.gate(pc, (1 - moves - storing).assume(0, 1))
        circuit.assign("pc", circuit.name("pc", counter.assume(0, last)))
        ends = ops.stack([halts, overflow, running - valid + strays])
        latch = ops.gate(status, 1 - storing) + ends @ [Status.HALTED, Status.OVERFLOW, Status.BAD_ADDRESS]
        circuit.assign("status", circuit.name("status", latch.assume(0, max(Status))))

    def _fetch(self, memory: Signal, pc: Signal) -> list[Signal]:
        """The three words at `pc`, as addresses from −1 to `cells`.

        Neighbours lie in different banks, by their address modulo 3, so one gate a digit serves all three.
        """
        words, cells, three = self._words, np.arange(self.cells), np.arange(3)
        window = ops.staircase(pc, np.column_stack([cells - 2, cells + 1]), [1, -1])
        fetched = ops.gate(memory, window[:, None])
        banks = ops.hold(words.proved(ops.stack([fetched[bank::3].sum(0) for bank in three])))
        holds = ops.table(pc, lambda at, operand, bank: (at + operand) % 3 == bank, three[:, None], three)
        operands = ops.hold(words.proved(ops.gate(banks, holds[..., None]).sum(1)))
        addresses = ops.hold(ops.clip(operands @ words.places, -1, self.cells))
        return [addresses[operand] for operand in three]

    def fields(self) -> Mapping[str, Any]:
        return {"cells": self.cells, "bits": self.bits}

    def __repr__(self) -> str:
        return f"Subleq({self.cells} cells of {self.bits} bits)"
