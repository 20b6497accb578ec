"""One game of one level, with every doll compared with the simulator."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import vizdoom

from doomformer.arrays import Ints
from doomformer.backend import port
from doomformer.backend.boot import BOOT_DRIFT, BOOT_TICS
from doomformer.circuit import Netlist, Simulator
from doomformer.circuit.netlist import run_starts
from doomformer.compiler.level import Level
from doomformer.engine.game import Game, Setup
from doomformer.errors import DoomformerError, EngineError, GameOver, Mismatch, MismatchError
from doomformer.world import mirrors

MESSAGES_A_GAME = 100_000
"""The engine leaks 32 bytes for each. A large map, which is slow to load, takes two more for each line."""
BLOCK_SECONDS = 0.1
"""A block has as many rows as take this long, so that Ctrl+C need not wait."""
_BLOCK_DOLLS, _BLOCK_STEPS = 1 << 17, 1 << 23
"""The most in all rows of a block. They bound its memory, and its time when busy rows follow idle ones."""
_GROWTH = 4
_WORTH_A_THREAD = 0.01
"""Seconds of a block, from which on the host does its share while the engine runs."""
_COLLECT_SOONER = b"gc pause 112; gc stepmul 4000; gc now"
"""Each move of a floor leaves garbage, which the engine would let grow to half the size of all conveyors."""


class Rows(Protocol):
    """A batch of input digits: an array, or something that makes them as they are asked for, in order.

    That may give fewer than a slice asks for. If it gives none, the batch ends there.
    """

    def __len__(self) -> int: ...

    def __getitem__(self, block: slice, /) -> Ints: ...


def blocks(rows: Rows, size: Callable[[], int]) -> Iterator[tuple[int, Ints]]:
    """Each with the index of its first row."""
    first = 0
    while first < len(rows) and len(block := rows[first : first + size()]):
        yield first, block
        first += len(block)


def largest_block(netlist: Netlist) -> int:
    return max(min(_BLOCK_DOLLS // (netlist.size + 1), _BLOCK_STEPS // (netlist.steps.size + 1)), 1)


class Fault(NamedTuple):
    """The first thing that went wrong in a game."""

    row: int
    """In the batch. Where passes overlap, the reading may end before it."""
    dolls: dict[int, Mismatch]
    """Those that are not where the simulator says."""
    mirrors: Sequence[Mismatch] = ()


class Reading(NamedTuple):
    """Some rows of a batch. Where passes overlap, a reading may have none."""

    first: int
    dolls: Ints
    """Every doll's value as DOOM has it, with a row for each row of inputs."""
    tics: int
    """Of one pass."""
    all_tics: int
    """That the game has run since the reading before."""
    fault: Fault | None = None


class Observer(Protocol):
    """Such as a film. With one, every tic is drawn and checked."""

    def setup(self, doom: vizdoom.DoomGame) -> None:
        """Before a game starts."""

    def see(self, session: "Session") -> None:
        """After each tic in which no doll went wrong."""


class Session:
    """After a fault or an error it is of no more use, since a doll that has gone wrong stays wrong."""

    def __init__(self, level: Level, wad: Path, setup: Setup | None = None) -> None:
        self.level, self.netlist, self.placement = level, level.netlist, level.placement
        netlist = self.netlist
        self.game = Game(wad, setup)
        self.log = b""
        """What the level logged during the last block."""
        self.observer: Observer | None = None
        self.block = 1
        """How many rows the next block takes."""
        self._largest_block = 1 if level.has_world else largest_block(netlist)
        self._seconds_a_tic = 0.0
        self._zero = self.placement.zero * port.UNIT
        self._scale = (self.placement.scale * port.UNIT).astype(np.int64)
        self._writer, self._stamp = port.Writer(netlist, self._scale), 0
        self._written = not level.desk
        self._stages = [slice(*run) for run in pairwise([*run_starts(netlist.stage), netlist.size])]
        last_stage = int(netlist.stage.max(initial=0))
        self._recent = deque([netlist.rest] * last_stage, last_stage)
        """The dolls in the last tics, which hold the early stages of rows that are still on their way."""
        try:
            self.simulator = Simulator(netlist)
            self._before = self.simulator.values
            self._boot()
        except BaseException:
            self.close()
            raise

    @property
    def worn(self) -> bool:
        """Whether the engine has leaked enough to be worth replacing."""
        return self.game.messages > MESSAGES_A_GAME + 2 * self.level.lines

    @property
    def streams(self) -> bool:
        """Whether a batch's passes overlap."""
        netlist = self.netlist
        return bool(netlist.conveyors) and not (netlist.stateful or self.observer) and netlist.pipelined

    def run(self, rows: Rows) -> Generator[Reading, None, None]:
        """A pass for each row, read a block at a time. Where passes overlap, each tic takes a new row.

        The game stands still while a reading is looked at. One with a fault is the last.
        """
        tics = self.netlist.tics
        lag, gap = (tics - 1, 1) if len(rows) > 1 and self.streams else (0, tics)
        upcoming, written = self._blocks(rows, lag), 0
        block = next(upcoming, None)
        while block is not None:
            if self.observer:
                self._write(block, gap)
                reading, following = self._tic_by_tic(tics), next(upcoming, None)
            else:
                reading, following = self._run(block, gap, upcoming)
            dolls, fault = reading.dolls, reading.fault
            if lag:
                dolls = self._in_step(dolls)[max(lag - written, 0) :]
            elif self._recent and not self.observer:
                self._recent.extend([dolls[-1]] * tics)
            if fault:
                behind = int(self.netlist.stage[list(fault.dolls)].max(initial=0)) if lag else 0
                fault = fault._replace(row=min(max(written + fault.row - behind, 0), len(rows) - 1))
            yield Reading(max(written - lag, 0), dolls, tics, reading.all_tics, fault)
            written, block = written + len(block), None if fault else following

    def watch(self, draw: bool = False) -> Reading:
        """One tic, with the input dolls wherever the level or a write has put them.

        With conveyors, the reading is of the inputs that have just reached the last stage.
        """
        dumps = self._dump(1, 1, draw or self.observer is not None)
        inputs, lo, hi = self.netlist.input_dolls, self.netlist.lo, self.netlist.hi
        expected = self._simulate(self._values(dumps.x)[:, inputs].clip(lo[inputs], hi[inputs]))
        reading = self._compare(dumps, expected, 1)
        if self.observer and not (reading.fault and reading.fault.dolls):
            self.observer.see(self)
        return reading._replace(dolls=self._in_step(reading.dolls))

    def coast(self, tics: int) -> None:
        """Tics with nothing written or read."""
        if self.observer and tics > 0:
            if fault := self._tic_by_tic(tics).fault:
                raise MismatchError([*fault.dolls.values()] or fault.mirrors)
            return
        inputs = self.simulator.values[None, self.netlist.input_dolls]
        for _ in range(tics):
            self._recent.extend(self._simulate(inputs))
        if tics > 0:
            self.game.advance(tics)

    def close(self) -> None:
        self.game.close()

    def _blocks(self, rows: Rows, lag: int) -> Iterator[Ints]:
        """The last row is held until it has come through."""
        block = None
        for _, block in blocks(rows, lambda: 1 if self.observer else self.block):
            yield block
        while block is not None and (count := min(lag, self._largest_block)):
            yield block[-1:].repeat(count, 0)
            lag -= count

    def _run(self, block: Ints, gap: int, upcoming: Iterator[Ints]) -> tuple[Reading, Ints | None]:
        """A block's reading, up to its first fault, and the next block."""
        start, tics = time.perf_counter(), len(block) * gap
        expected: Ints
        following: Ints | None

        def look_ahead() -> None:
            nonlocal expected, following
            expected = self._simulate(block) if gap == 1 else self._simulate_passes(block, gap)
            following = next(upcoming, None)

        self._write(block, gap)
        if not (side_by_side := tics * self._seconds_a_tic > _WORTH_A_THREAD):
            look_ahead()
        dumps = self._dump(len(block), gap, meanwhile=look_ahead if side_by_side else None)
        reading = self._compare(dumps, expected, gap)

        self._seconds_a_tic = (time.perf_counter() - start) / tics
        fitting = int(BLOCK_SECONDS / (self._seconds_a_tic * gap)) + 1
        self.block = min(fitting, max(self.block, _GROWTH * len(block)), self._largest_block)
        return reading, following

    def _write(self, block: Ints, gap: int) -> None:
        moves = block - self.simulator.values[self.netlist.input_dolls]
        if len(block) > 1:
            moves[1:] = np.diff(block, axis=0)
        if np.count_nonzero(moves) or not self._written:  # the first tells a desk to stop its own inputs
            self._written = True
            self.game.send(self._writer.commands(moves, gap))

    def _in_step(self, dolls: Ints) -> Ints:
        """From the dolls of some tics and of those before, each doll as it was for one and the same input."""
        if not self._recent:
            return dolls
        history, in_step = np.concatenate([self._recent, dolls]), np.empty_like(dolls)
        for stage in self._stages:
            in_step[:, stage] = history[self.netlist.stage[stage.start] :, stage][: len(dolls)]
        self._recent.extend(dolls[-len(self._recent) :])
        return in_step

    def _tic_by_tic(self, tics: int) -> Reading:
        for _ in range(tics):
            if (reading := self.watch()).fault:
                break
        return reading._replace(tics=tics, all_tics=tics)

    def _boot(self) -> None:
        self.game.advance(BOOT_TICS - 1 - self.game.tic)
        self.game.send(port.link_command())
        if self.netlist.conveyors:
            self.game.send(_COLLECT_SOONER)
        dumps = self._dump(1, 1)
        self._lanes = port.read_lanes(self.log, self.netlist.size)
        if np.any(np.abs(self._lanes - self.placement.y * port.UNIT) > BOOT_DRIFT * port.UNIT):
            raise EngineError(
                "the map's dolls are not this net's; build it again from this net with this opt"
            )
        if (fault := self._compare(dumps, self.netlist.rest[None], 0).fault) and fault.dolls:
            raise MismatchError(list(fault.dolls.values()))

    def _simulate(self, rows: Ints) -> Ints:
        """A tic for each row."""
        self._before = self.simulator.values
        values = self.simulator.tics(rows)
        if np.count_nonzero(outside := (values < self.netlist.lo) | (values > self.netlist.hi)):
            raise DoomformerError(
                f"{self.netlist.describe(np.argwhere(outside)[0, 1])} would leave its lane; "
                "the bounds that the circuit assumes for it are wrong"
            )
        return values

    def _simulate_passes(self, rows: Ints, tics: int) -> Ints:
        """The dolls after each row has been held for so many tics."""
        dolls = np.empty((len(rows), self.netlist.size), np.int64)
        for row in range(len(rows)):
            for _ in range(tics):
                self._simulate(rows[row : row + 1])
            dolls[row] = self.simulator.values
        return dolls

    def _dump(
        self, count: int, gap: int, draw: bool = False, meanwhile: Callable[[], None] | None = None
    ) -> port.Dumps:
        """Runs so many passes of `gap` tics, with a dump after each."""
        game, self._stamp = self.game, self._stamp % 2**30 + 1
        first, early = game.tic + gap, b""
        if self.level.mirrors:  # their report is made at once
            early = game.advance(gap - 1) if gap > 1 else b""
            game.request(mirrors.REPORT, self._stamp)
        game.request(port.DUMP, self._stamp, count - 1, gap, first - game.tic - 1)
        tics = range(first, first + count * gap, gap)
        self.log = early + game.advance(tics[-1] - game.tic, draw, meanwhile)
        try:
            return port.read_dumps(self.log, self._stamp, tics, self.netlist.size)
        except EngineError:
            if game.doom.is_episode_finished():  # an exit leaves no last tic
                raise GameOver(
                    "the level has ended: the marine died or left it; start another game"
                ) from None
            raise

    def _values(self, x: Ints) -> Ints:
        return (x - self._zero) // self._scale

    def _compare(self, dumps: port.Dumps, expected: Ints, tics: int) -> Reading:
        """Up to the first dump that is wrong."""
        dolls, between = np.divmod(dumps.x - self._zero, self._scale)
        fault = None
        if dumps.strays or np.count_nonzero(between) or np.count_nonzero(dolls != expected):
            fault = self._first_fault(dumps, expected)
        if shown := mirrors.wrong_mirrors(
            self.level.mirrors, self.log, self._stamp, expected[0], self._before
        ):
            fault = Fault(0, fault.dolls if fault else {}, shown)
        return Reading(0, dolls[: fault.row + 1] if fault else dolls, tics, tics * len(dolls), fault)

    def _first_fault(self, dumps: port.Dumps, expected: Ints) -> Fault:
        wrong = dumps.x != self._zero + self._scale * expected
        for place in dumps.strays:
            wrong[place] = True
        row, faults = int(wrong.any(1).argmax()), {}
        for doll in np.flatnonzero(wrong[row]).tolist():
            name = self.netlist.describe(doll)
            if (y := dumps.strays.get((row, doll))) is not None:
                faults[doll] = Mismatch(f"y of {name}", y / port.UNIT, self._lanes[doll] / port.UNIT)
            else:
                value = float((dumps.x[row, doll] - self._zero[doll]) / self._scale[doll])
                whole = int(value) if value.is_integer() else value
                faults[doll] = Mismatch(name, whole, int(expected[row, doll]))
        return Fault(row, faults)
