"""One game of one level, with every doll compared with the simulator."""

from collections import deque
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import vizdoom

from doomformer.arrays import Ints
from doomformer.circuit import Simulator
from doomformer.engine.game import Game, Setup
from doomformer.errors import DoomformerError, EngineError, GameOver, Mismatch, MismatchError
from doomformer.level import mirrors, port
from doomformer.level.boot import BOOT_DRIFT, BOOT_TICS
from doomformer.level.build import Level

MESSAGES_A_GAME = 100_000
"""The engine leaks 32 bytes for each. A large map, which is slow to load, takes two more for each line."""
_COLLECT_SOONER = b"gc pause 112; gc stepmul 4000; gc now"
"""Each move of a floor leaves garbage, which the engine would let grow to half the size of all conveyors."""


class Reading(NamedTuple):
    dolls: Ints
    """Every doll's value as DOOM has it."""
    faults: dict[int, Mismatch]
    """The dolls that are not where the simulator says."""
    tics: int
    wrong_mirrors: Sequence[Mismatch] = ()
    shared_tics: int = 0
    """Those of its tics that the pass before it took too."""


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
        self.game = Game(wad, setup)
        self.log = b""
        """What the level logged during the last pass."""
        self.observer: Observer | None = None
        self._stamp = 0
        self._zero, self._scale = (
            self.placement.zero * port.UNIT,
            (self.placement.scale * port.UNIT).astype(np.int64),
        )
        stages = int(self.netlist.stage.max(initial=0)) + 1
        self._recent = deque([self.netlist.rest] * stages, stages)
        try:
            self.simulator = Simulator(self.netlist)
            self._before = self.simulator.values
            self._boot()
        except BaseException:
            self.close()
            raise

    @property
    def worn(self) -> bool:
        """Whether the engine has leaked enough to be worth replacing."""
        return self.game.messages > MESSAGES_A_GAME + 2 * self.level.lines

    def run(self, rows: Ints) -> Generator[Reading, None, None]:
        """A pass for each row of input digits. Where passes overlap, each tic takes a new row."""
        tics = self.netlist.tics
        if len(rows) > 1 and self.streams:
            for tic, digits in enumerate([*rows, *[rows[-1]] * (tics - 1)], 1):
                reading = self._run(digits, 1)
                if tic >= tics or reading.faults:
                    yield reading._replace(
                        dolls=self._in_step(reading.dolls), tics=tics, shared_tics=(tics - 1) * (tic > tics)
                    )
                else:
                    self._in_step(reading.dolls)
            return
        for digits in rows:
            reading = self._run(digits, tics)
            self._recent.extend([reading.dolls] * tics)
            yield reading

    @property
    def streams(self) -> bool:
        """Whether a batch's passes overlap."""
        return bool(self.netlist.conveyors) and not (self.netlist.stateful or self.observer)

    def _run(self, input_digits: Ints, tics: int) -> Reading:
        self.write(input_digits)
        if self.observer:
            return self._tic_by_tic(tics)
        for _ in range(tics):
            self._simulate(input_digits)
        return self._compare(self._dump(tics, draw=False), tics)

    def _in_step(self, dolls: Ints) -> Ints:
        """From this tic's dolls and those of the last few, each doll as it was for one and the same input."""
        self._recent.append(dolls)
        return (
            dolls
            if len(self._recent) == 1
            else np.array(self._recent)[self.netlist.stage, np.arange(dolls.size)]
        )

    def write(self, input_digits: Ints) -> None:
        """Have the input dolls move to these values in the next tic."""
        dolls = self.netlist.input_dolls
        moves = (input_digits - self.simulator.values[dolls]) * self._scale[dolls]
        if (changed := moves.nonzero()[0]).size:
            self.game.send(port.write_commands(self.netlist, changed, moves[changed]))

    def watch(self, draw: bool = False) -> Reading:
        """One tic, with the input dolls wherever the level or `write` has put them.

        With conveyors, the reading is of the inputs that have just reached the last stage.
        """
        positions = self._dump(1, draw or self.observer is not None)
        inputs = self.netlist.input_dolls
        self._simulate(self._values(positions)[inputs].clip(self.netlist.lo[inputs], self.netlist.hi[inputs]))
        reading = self._compare(positions, 1)
        if self.observer and not reading.faults:
            self.observer.see(self)
        return reading._replace(dolls=self._in_step(reading.dolls))

    def coast(self, tics: int) -> None:
        """Tics with nothing written or read."""
        if self.observer and tics > 0:
            if faults := self._tic_by_tic(tics).faults:
                raise MismatchError(list(faults.values()))
            return
        inputs = self.simulator.values[self.netlist.input_dolls]
        for _ in range(tics):
            self._simulate(inputs)
            self._recent.append(self.simulator.values)
        if tics > 0:
            self.game.advance(tics)

    def close(self) -> None:
        self.game.close()

    def _tic_by_tic(self, tics: int) -> Reading:
        for _ in range(tics):
            if (reading := self.watch()).faults:
                break
        return reading._replace(tics=tics)

    def _boot(self) -> None:
        self.game.advance(BOOT_TICS - 1 - self.game.tic)
        self.game.send(port.link_command())
        if self.netlist.conveyors:
            self.game.send(_COLLECT_SOONER)
        positions = self._dump(1, draw=False)
        self._home_y = positions[:, 1]
        if np.any(np.abs(self._home_y - self.placement.y * port.UNIT) > BOOT_DRIFT * port.UNIT):
            raise EngineError(
                "the map's dolls are not this net's; build it again from this net with this opt"
            )
        if faults := self._compare(positions, 0).faults:
            raise MismatchError(list(faults.values()))

    def _simulate(self, input_digits: Ints) -> None:
        self._before = self.simulator.values
        values = self.simulator.tic(input_digits)
        if (outside := (values < self.netlist.lo) | (values > self.netlist.hi)).any():
            raise DoomformerError(
                f"{self.netlist.describe(int(outside.argmax()))} would leave its lane; "
                "the bounds that the circuit assumes for it are wrong"
            )

    def _dump(self, tics: int, draw: bool) -> Ints:
        early = self.game.advance(tics - 1) if tics > 1 else b""
        self._stamp = self._stamp % 2**30 + 1
        self.game.request(port.DUMP, self._stamp)
        if self.level.mirrors:
            self.game.request(mirrors.REPORT, self._stamp)
        self.log = early + self.game.advance(1, draw)
        if not self.log and self.game.doom.is_episode_finished():  # an exit leaves no last tic
            raise GameOver("the level has ended: the marine left it; start another game")
        return port.read_dump(self.log, self._stamp, self.game.tic, self.netlist.size)

    def _values(self, positions: Ints) -> Ints:
        return (positions[:, 0] - self._zero) // self._scale

    def _compare(self, positions: Ints, tics: int) -> Reading:
        x, y = positions.T
        expected = self.simulator.values
        wrong = (x != self._zero + self._scale * expected) | (y != self._home_y)
        faults = {}
        for doll in wrong.nonzero()[0].tolist():
            name = self.netlist.describe(doll)
            if y[doll] != self._home_y[doll]:
                faults[doll] = Mismatch(f"y of {name}", y[doll] / port.UNIT, self._home_y[doll] / port.UNIT)
            else:
                value = float((x[doll] - self._zero[doll]) / self._scale[doll])
                faults[doll] = Mismatch(
                    name, int(value) if value.is_integer() else value, int(expected[doll])
                )
        shown = mirrors.wrong_mirrors(self.level.mirrors, self.log, self._stamp, expected, self._before)
        return Reading(self._values(positions), faults, tics, shown)
