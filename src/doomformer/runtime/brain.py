"""A compiled net that DOOM runs, with every value checked."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import vizdoom
from numpy.typing import ArrayLike

from doomformer import machine
from doomformer.arrays import Ints
from doomformer.circuit.simulator import one_pass_on
from doomformer.engine.game import Setup
from doomformer.engine.window import play
from doomformer.errors import DoomformerError, InputError, Mismatch, MismatchError, PassError
from doomformer.files import PathLike
from doomformer.level.build import Level
from doomformer.nets.net import Net, State, Values, join_batches, stack_passes
from doomformer.nets.patching.interventions import Interventions, listed
from doomformer.nets.patching.patched import Patched
from doomformer.nets.patching.sites import patchable
from doomformer.runtime.cache import cached_wad
from doomformer.runtime.costs import Costs, require_memory
from doomformer.runtime.interrupts import DeferredInterrupt
from doomformer.runtime.layout import Layout, games_of
from doomformer.runtime.lookahead import Lookahead
from doomformer.runtime.session import Fault, Observer, Reading, Session
from doomformer.runtime.tiles import Tiles, TileSession
from doomformer.text import Table

_COAST = 256
"""Tics at a time, so that Ctrl+C need not wait long."""
_OVERLAPPING = 64
"""The fewest rows that `passes` runs at a time, where they overlap."""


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


class Brain:
    """Made by `df.compile`. Its game starts on first use and ends with `close` or the `with` block.

    After an error in a pass, the next call gets a fresh game, which goes on from the last checked pass.
    Threads take turns, a whole call each, and a forked child starts a game of its own.
    The first intervention at a site rebuilds the map with gates there. Later ones only write to them.
    """

    def __init__(
        self,
        net: Net,
        layout: Layout,
        wad: Path | None = None,
        setup: Setup | None = None,
        rebuild: Callable[[Net, bool], Layout] | None = None,
    ) -> None:
        self.net = net
        self._given_wad, self._setup, self._rebuild = wad, setup, rebuild
        self._session: Session | TileSession | None = None
        self._observer: Observer | None = None
        self._closed, self._needs_one_map = False, setup is not None
        self._checkpoint = _Checkpoint({})
        self._turn = threading.RLock()
        self._adopt(net, layout)
        _brains.add(self)

    def _adopt(self, mapped: Net, layout: Layout) -> None:
        """`mapped` is the net, or the net with gates."""
        self._mapped, self.layout, self.netlist = mapped, layout, layout.netlist
        self.levels = layout.levels if isinstance(layout, Tiles) else [layout]
        dolls = sum(level.netlist.size for level in self.levels)
        self.info = Info(dolls, sum(level.lines for level in self.levels), len(self.levels))
        self.info.conveyors = sum(level.netlist.conveyor_count for level in self.levels)
        self._checked_a_pass = (
            layout.dolls_a_pass if isinstance(layout, Tiles) else self.netlist.size
        ) + sum(value.lo.size for value in self.netlist.values.values())
        self.reset()

    @property
    def level(self) -> Level:
        """The one map. Tiles that were chosen for speed make way for it, unless they hold some state."""
        with self._turn:
            in_tiles = isinstance(self.layout, Tiles)
            if in_tiles and self._rebuild and not (self._needs_one_map or self._checkpoint.state):
                self._needs_one_map = True
                if isinstance(layout := self._rebuild(self._mapped, True), Level):
                    self._adopt(self._mapped, layout)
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
                require_memory(Costs.here().memory(games_of(self.layout), machine.cores()))
                try:
                    self._new_game()
                except BaseException:
                    self._end_game()
                    raise
            assert self._session
            return self._session

    def _new_game(self) -> None:
        _, dolls, coasted = self._checkpoint
        dolls = dolls if self.netlist.stateful else None
        if isinstance(self.layout, Tiles):
            self._session = TileSession(self.layout, machine.cores(), self._setup)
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

    def __call__(self, x: ArrayLike, interventions: Interventions = None) -> Ints:
        """The output for a vector, or for each row of a batch."""
        return self._collect(x, interventions, ["y"])["y"]

    def run(self, x: ArrayLike, interventions: Interventions = None) -> Values:
        """Every named value for a vector, or for each row of a batch."""
        return self._collect(x, interventions, list(self.netlist.values))

    def step(self, x: ArrayLike = ()) -> Values:
        """One step of a net with state, and its named values. A net without inputs needs no `x`."""
        return self.run(x)

    def passes(self, x: ArrayLike, interventions: Interventions = None) -> Iterator[Values]:
        """The named values of each row of a batch, as they come. All rows are validated first."""
        with self._turn:
            return self._each(np.atleast_2d(self._rows(x, interventions)), interventions)

    def in_blocks(self, x: ArrayLike, take: Callable[[Values], object]) -> None:
        """Run a batch, and call `take` with the named values of each block of rows, once it is checked."""
        with self._turn:
            self._run(np.atleast_2d(self._rows(x, None)), 0, take)

    def watch(self, draw: bool = False) -> Values:
        """Run one tic without writing, and check it for whatever inputs the level holds."""
        with self._turn:
            session, state = self.session, dict(self._checkpoint.state)
            with self._in_play():
                reading = session.watch(draw)
                inputs = self.netlist.read_inputs(reading.dolls[0])
                values, error = self._check(reading, self._mapped.evaluate_batch(inputs[None], state))
                if error:
                    raise error
                self._accept(reading, state)
                return _row(values, 0)

    def press(self, *keys: str, turn: float = 0, look: float = 0) -> None:
        """Hold the marine's keys, as `Game.press` does, in the tics that follow."""
        self.session.game.press(*keys, turn=turn, look=look)

    def play(self) -> Iterator[Values]:
        """`watch` in a window, in real time, until it is closed. Compile with `setup=df.window`."""
        return play(self.session.game, lambda: self.watch(draw=True))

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

    def record(self, inputs: ArrayLike, path: PathLike, **options: Any) -> Values:
        """Film the dolls as they work on these inputs. See `doomformer.film.dolls.record` for the options."""
        from doomformer.film.dolls import record

        return record(self.net, inputs, path, **options)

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

    def _rows(self, x: ArrayLike, interventions: Interventions) -> Ints:
        """The checked input of the map, which first gets any gates that it lacks."""
        checked, acts = self.net.check(x), listed(interventions)
        if not acts and self._mapped is self.net:
            return checked
        midway = self._checkpoint.state and patchable(self.net).position_of(np.atleast_2d(checked))[:1].any()
        patched = Patched.able_to(
            self._mapped if self._mapped is not self.net else Patched(self.net, {}), acts
        )
        rows = patched.rows(checked, acts)
        if patched is not self._mapped:
            if self._rebuild is None:
                raise InputError("a given WAD has no gates for interventions; compile without `wad`")
            if midway:
                raise InputError(
                    "new gates need a new game, which has no earlier tokens; start at position 0"
                )
            self._adopt(patched, self._rebuild(patched, self._needs_one_map))
        return rows

    def _set_up(self, doom: vizdoom.DoomGame) -> None:
        if self._setup:
            self._setup(doom)
        if self._observer:
            self._observer.setup(doom)

    def _end_game(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def _collect(self, x: ArrayLike, interventions: Interventions, names: list[str]) -> Values:
        blocks: list[Values] = []
        with self._turn:
            if (rows := self._rows(x, interventions)).ndim == 1:
                self._run(rows[None], None, blocks.append)
                return _row(blocks[0], 0)
            self._run(rows, 0, lambda values: blocks.append({name: values[name] for name in names}))
        if not blocks:
            return stack_passes([], {name: self.netlist.values[name].shape for name in names})
        return join_batches(blocks)

    def _each(self, rows: Ints, interventions: Interventions) -> Iterator[Values]:
        """A net with state is never ahead of its caller. Others run some rows at a time."""
        mapped, first = self._mapped, 0
        while first < len(rows):
            blocks: list[Values] = []
            try:
                with self._turn:
                    session = self.start()
                    ahead = max(session.block, _OVERLAPPING * session.streams)
                    some = rows[first : first + (1 if self.netlist.stateful or self._observer else ahead)]
                    if self._mapped is not mapped:  # another call has added gates, which take inputs
                        some = self._rows(some[:, some.shape[1] - self.net.input_size :], interventions)
                    self._run(some, first, blocks.append)
            except Exception:
                yield from _passes(blocks)
                raise
            yield from _passes(blocks)
            first += len(some)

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
                    values, error = self._check(reading, reference.take(len(reading.dolls)))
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

    def _check(self, reading: Reading, reference: Values) -> tuple[Values, MismatchError | None]:
        """The named values of the rows before the first that is wrong, and what is wrong with that one."""
        values = {name: value.read(reading.dolls) for name, value in self.netlist.values.items()}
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
        named = (_row(values, row), _row(reference, row)) if row < len(reading.dolls) else ({}, {})
        error = MismatchError(self._mismatches(*named, fault.dolls) or fault.mirrors, row)
        return {name: doom[:row] for name, doom in values.items()}, error

    def _accept(self, reading: Reading, state: State) -> None:
        """Its rows are exact, and `state` is the reference's after them."""
        self.info.all_tics += reading.all_tics
        if len(reading.dolls):
            self._checkpoint = _Checkpoint(state, reading.dolls[-1])
            self.info.tics, self.info.passes = reading.tics, self.info.passes + len(reading.dolls)
            self.info.checked = self._checked_a_pass

    def _mismatches(self, values: Values, reference: Values, dolls: dict[int, Mismatch]) -> list[Mismatch]:
        """Wrong named values, then the wrong dolls that those do not already account for."""
        named, faults = [], dict(dolls)
        for name, doom in values.items():
            wanted = reference[name]
            for at in map(tuple, np.argwhere(doom != wanted).tolist()):
                named.append(Mismatch(f"{name}{list(at) or ''}", int(doom[at]), int(wanted[at])))
                for doll in np.moveaxis(self.netlist.values[name].dolls, 0, -1)[at].tolist():
                    faults.pop(doll, None)
        return named + list(faults.values())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[object, ...]:
        """A copy has the same maps, and starts games of its own."""
        return type(self), (self.net, self.layout, self._given_wad, self._setup)

    def _repr_html_(self) -> str:
        return Table(
            [repr(self.net), ""], [(name, f"{n:,}") for name, n in vars(self.info).items()]
        )._repr_html_()

    def __repr__(self) -> str:
        maps = f", {self.info.maps} maps" * (self.info.maps > 1)
        conveyors = f", {self.info.conveyors:,} conveyors" * (self.info.conveyors > 0)
        return f"Brain({self.net!r}, {self.info.dolls:,} dolls, {self.info.lines:,} lines{conveyors}{maps})"


def _row(values: Values, row: int) -> Values:
    return {name: block[row, ...] for name, block in values.items()}


def _passes(blocks: list[Values]) -> Iterator[Values]:
    for values in blocks:
        for row in range(max(map(len, values.values()))):
            yield _row(values, row)


def _forget_the_parents_games() -> None:
    for brain in _brains:
        brain._session, brain._turn = None, threading.RLock()


_brains: weakref.WeakSet[Brain] = weakref.WeakSet()
os.register_at_fork(after_in_child=_forget_the_parents_games)
