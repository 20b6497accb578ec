"""The games of a compiled net: it starts them, checks every pass, and replaces one that fails."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import vizdoom

from doomformer import machine
from doomformer.arrays import Ints
from doomformer.circuit.simulator import one_pass_on
from doomformer.compiler.cache import cached_wad
from doomformer.compiler.costs import Costs, require_memory
from doomformer.compiler.level import Level
from doomformer.compiler.stages import Layout, games_of
from doomformer.compiler.tiles import Tiles
from doomformer.engine.game import Setup
from doomformer.errors import DoomformerError, PassError
from doomformer.nets.net import Net, State, Values
from doomformer.runtime.comparison import compare, row_of
from doomformer.runtime.interrupts import DeferredInterrupt
from doomformer.runtime.lookahead import Lookahead
from doomformer.runtime.session import Observer, Reading, Session
from doomformer.runtime.tile_games import LocalGames
from doomformer.runtime.tiles import TileSession

_COAST = 256
"""Tics at a time, so that Ctrl+C need not wait long."""


@dataclass
class Info:
    dolls: int
    lines: int
    maps: int = 1
    tics: int = 0
    """Game tics that the last pass took, its write and read included. In tiles, those of all together."""
    checked: int = 0
    """Dolls and named values that the last pass compared."""
    passes: int = 0
    """How many have been run and found exact."""
    all_tics: int = 0
    """The game tics of all passes, and of all coasting."""
    conveyors: int = 0


class _Checkpoint(NamedTuple):
    """Where the last checked pass left a net. A fresh game goes on from there."""

    state: State
    """The reference's, after any coasting."""
    dolls: Ints | None = None
    coasted: int = 0
    """Tics that have run since, unread."""


class Runner:
    """After an error in a pass, the next call gets a fresh game, which goes on from the last checked pass.

    Threads take turns, a whole call each, and a forked child starts a game of its own.
    """

    def __init__(self, net: Net, layout: Layout, wad: Path | None = None, setup: Setup | None = None) -> None:
        self.net, self._given_wad, self._setup = net, wad, setup
        self._session: Session | TileSession | None = None
        self._observer: Observer | None = None
        self._closed, self._checkpoint, self._turn = False, _Checkpoint({}), threading.RLock()
        self._adopt(net, layout)
        _runners.add(self)

    def _adopt(self, mapped: Net, layout: Layout) -> None:
        """`mapped` is the net, or the net with gates."""
        self._mapped, self.layout, self.netlist = mapped, layout, layout.netlist
        self.levels = layout.levels if isinstance(layout, Tiles) else [layout]
        if isinstance(layout, Tiles):
            sizes = [(part.dolls, part.lines, part.conveyors) for part in layout.sizes]
        if self.levels:  # these know their scenery's lines too
            sizes = [(own.netlist.size, own.lines, own.netlist.conveyor_count) for own in self.levels]
        dolls, lines, conveyors = map(sum, zip(*sizes, strict=True))
        self.info = Info(dolls, lines, len(sizes), conveyors=conveyors)
        self._checked_a_pass = (
            layout.dolls_a_pass if isinstance(layout, Tiles) else self.netlist.size
        ) + sum(value.lo.size for value in self.netlist.values.values())
        self.reset()

    @property
    def level(self) -> Level:
        """The one map."""
        if isinstance(self.layout, Tiles):
            raise DoomformerError(
                f"this needs one map, and the net runs in {self.info.maps} tiles; compile it with mode='map'"
            )
        return self.layout

    @property
    def wad(self) -> Path:
        """The map's file."""
        return self._given_wad or cached_wad(self.level)

    @property
    def session(self) -> Session:
        """The running game of a net in one map, which this starts if there is none."""
        session = self.level and self.start()
        assert isinstance(session, Session)
        return session

    @property
    def inputs(self) -> Ints:
        """What the input dolls held in the last tic, whether the host or the level wrote it."""
        return self.netlist.read_inputs(self.session.simulator.values)

    def start(self) -> Session | TileSession:
        """Start the games now, unless they are running. The first pass would."""
        if self._closed:
            raise DoomformerError("this brain is closed; call it inside its `with` block, or compile again")
        with self._turn:
            if self._session and self._session.worn and self._can_move():
                self._end_game()
            if self._session is None:
                if self.levels:
                    require_memory(Costs.here().memory(games_of(self.layout), machine.cores()))
                try:
                    self._new_game()
                except BaseException:
                    self._end_game()
                    raise
            assert self._session
            return self._session

    def watch(self, draw: bool = False) -> Values:
        """Run one tic without writing, and check it for whatever inputs the level holds."""
        with self._turn:
            session, state = self.session, dict(self._checkpoint.state)
            with self._in_play():
                reading = session.watch(draw)
                inputs = self.netlist.read_inputs(reading.dolls[0])
                values, error = compare(
                    self.netlist, reading, self._mapped.evaluate_batch(inputs[None], state)
                )
                if error:
                    raise error
                self._accept(reading, state)
                return row_of(values, 0)

    def coast(self, tics: int) -> None:
        """Run tics with the inputs as they are, and read nothing. The next read checks where they led."""
        with self._turn:
            session = self.session
            for done in range(0, tics, _COAST):
                stretch, x = min(_COAST, tics - done), self.inputs
                state, dolls, coasted = self._checkpoint
                state = dict(state)
                for _ in range(stretch):
                    self._mapped.evaluate(x, state)
                with self._in_play():
                    session.coast(stretch)
                    self._checkpoint = _Checkpoint(state, dolls, coasted + stretch * self.netlist.stateful)
                    self.info.all_tics += stretch

    @contextmanager
    def observed_by(self, observer: Observer) -> Iterator[None]:
        """Show it every tic of the games that start within the block."""
        if self.level and (self._session or self._observer):
            raise DoomformerError("this brain is running or being filmed; begin before its first tic")
        self._observer = observer
        try:
            yield
        finally:
            self._observer = None
            if isinstance(self._session, Session):
                self._session.observer = None

    def reset(self) -> None:
        """End the game. The next call starts another, from the net's initial state."""
        with self._turn:
            self._end_game()
            self._checkpoint = _Checkpoint({})

    def close(self) -> None:
        self.reset()
        self._closed = True

    def _new_game(self) -> None:
        _, dolls, coasted = self._checkpoint
        dolls = dolls if self.netlist.stateful else None
        if isinstance(self.layout, Tiles):
            tiles = self.layout
            games = tiles.elsewhere() if tiles.elsewhere else LocalGames(tiles, machine.cores(), self._setup)
            self._session = TileSession(tiles, games)
            if dolls is not None:
                self._session.resume(dolls)
            return
        if dolls is None:
            self._session = Session(self.layout, self.wad, self._set_up)
        elif self._given_wad:
            raise DoomformerError(
                f"the game has ended, and {self._given_wad} can only start from the net's initial state; "
                "call reset() to begin again"
            )
        else:
            level = self.layout.starting_at(one_pass_on(self.netlist, dolls))
            with tempfile.TemporaryDirectory() as folder:
                level.save(wad := Path(folder, "resumed.wad"))
                self._session = Session(level, wad, self._set_up)
        self._session.coast(coasted)
        self._session.observer = self._observer

    def _can_move(self) -> bool:
        """Whether a fresh game would lose nothing. It would put the marine back at his start."""
        if not isinstance(self._session, Session):
            return True
        seen = self._setup or self._observer or self.level.has_world or self._session.game.read_only
        return not (seen or (self._given_wad and self.netlist.stateful))

    def _set_up(self, doom: vizdoom.DoomGame) -> None:
        if self._setup:
            self._setup(doom)
        if self._observer:
            self._observer.setup(doom)

    def _end_game(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def _run(self, rows: Ints, first: int | None, take: Callable[[Values], object]) -> None:
        """`first` is the index that errors give to the first row."""
        if not len(rows):
            return
        session, done = self.start(), 0
        reference = Lookahead(self._mapped, self.netlist, rows, self._checkpoint.state)
        with closing(session.run(reference)) as readings:
            while done < len(rows):
                with self._in_play(None if first is None else first + done):
                    if not (reading := next(readings, None)):
                        break
                    values, error = compare(self.netlist, reading, reference.take(len(reading.dolls)))
                    if error:
                        reading = reading._replace(dolls=reading.dolls[: error.index])
                    done += len(reading.dolls)
                    self._accept(reading, reference.state_after(done))
                    if len(reading.dolls):
                        take(values)
                    if error:
                        raise error
        if reference.refusal:
            raise reference.refusal

    @contextmanager
    def _in_play(self, index: int | None = None) -> Iterator[None]:
        """A game that fails in this block is of no more use."""
        with DeferredInterrupt():
            try:
                yield
            except BaseException as error:
                if isinstance(error, PassError):
                    error.index = None if index is None else index + (error.index or 0)
                self._end_game()
                raise

    def _accept(self, reading: Reading, state: State) -> None:
        """Its rows are exact, and `state` is the reference's after them."""
        self.info.all_tics += reading.all_tics
        if len(reading.dolls):
            self._checkpoint = _Checkpoint(state, reading.dolls[-1])
            self.info.tics, self.info.passes = reading.tics, self.info.passes + len(reading.dolls)
            self.info.checked = self._checked_a_pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[object, ...]:
        """A copy has the same maps, and starts games of its own."""
        return type(self), (self.net, self.layout, self._given_wad, self._setup)


def _forget_the_parents_games() -> None:
    for runner in _runners:
        runner._session, runner._turn = None, threading.RLock()


_runners: weakref.WeakSet[Runner] = weakref.WeakSet()
os.register_at_fork(after_in_child=_forget_the_parents_games)
