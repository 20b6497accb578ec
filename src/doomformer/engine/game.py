"""A ViZDoom game that takes console commands and gives back its log."""

import ctypes
import math
import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Self

import vizdoom

from doomformer.engine.guardian import Guardian, unusable_directory
from doomformer.errors import DoomformerError, EngineError, GameOver, InputError
from doomformer.wad.pk3 import unpacked_size

VIZDOOM = Path(vizdoom.__file__).parent
IWAD = VIZDOOM / "freedoom2.wad"

PATIENCE = 30.0
"""Seconds that any load or tic may take, with a second more for each megabyte of the map."""
_LOG_LIMIT = 1 << 25
_LONGEST_COMMENT = 4000
"""The engine reads 4,094 characters of a line."""
_FAILURES = (
    vizdoom.ViZDoomErrorException,
    vizdoom.ViZDoomUnexpectedExitException,
    vizdoom.ViZDoomIsNotRunningException,
    vizdoom.FileDoesNotExistException,
    vizdoom.MessageQueueException,
    vizdoom.SharedMemoryException,
)

KEYS = {
    "forward": vizdoom.Button.MOVE_FORWARD,
    "back": vizdoom.Button.MOVE_BACKWARD,
    "left": vizdoom.Button.MOVE_LEFT,
    "right": vizdoom.Button.MOVE_RIGHT,
    "run": vizdoom.Button.SPEED,
    "fire": vizdoom.Button.ATTACK,
    "use": vizdoom.Button.USE,
    "jump": vizdoom.Button.JUMP,
    "crouch": vizdoom.Button.CROUCH,
}
_MOUSE = [vizdoom.Button.TURN_LEFT_RIGHT_DELTA, vizdoom.Button.LOOK_UP_DOWN_DELTA]

Setup = Callable[[vizdoom.DoomGame], None]
"""Changes a game's settings before it starts: its screen, window or buttons."""


class Game:
    """Starts on `wad`, with no window unless `setup` asks for one, and stops after the level's first tic."""

    def __init__(self, wad: Path, setup: Setup | None = None) -> None:
        self.tic = 0
        self.commands: Counter[str] = Counter()
        """How many "write" and "read" commands have been sent."""
        self.messages = 0
        """How many tics had any, which all go to the engine as one message."""
        self.read_only = False
        self._queued: list[bytes] = []
        self._orders_length = self._log_length = 0
        self._patience = PATIENCE + unpacked_size(wad) / 1e6
        self._guardian = Guardian(VIZDOOM / "vizdoom")
        self.doom, self._in_use = vizdoom.DoomGame(), threading.RLock()

        # The engine dies first: asking it to quit is slow on a large map, and for ever if it hangs.
        cleanup = ExitStack()
        self.close = weakref.finalize(self, cleanup.close)
        _running.add(self)
        cleanup.callback(_close, self.doom, self._in_use)
        cleanup.callback(self._guardian.end)
        directory = self._guardian.directory
        try:
            self._orders = cleanup.enter_context((directory / "orders.cfg").open("wb", buffering=0))
            self._log = cleanup.enter_context((directory / "log").open("w+b", buffering=0))
            self._configure(wad)
            if setup:
                setup(self.doom)
            self._await(self._start)
            self._guardian.unlink_shared_memory()
            self.tic = self.doom.get_episode_time()
            self._start_log()
        except BaseException:
            self.close()
            raise

    @property
    def pid(self) -> int:
        return self._guardian.engine_pid

    def send(self, commands: bytes) -> None:
        """Queue console commands, one a line, for the next tic."""
        self.count_write()
        self._queued.append(commands)

    def press(self, *keys: str, turn: float = 0, look: float = 0) -> None:
        """Hold just these `KEYS` until the next call. `turn` left and `look` up are degrees a tic."""
        if unknown := set(keys) - set(KEYS):
            raise InputError(f"there is no key {unknown.pop()!r}; choose from {', '.join(KEYS)}")
        self.count_write()
        self.doom.set_action([*(key in keys for key in KEYS), -turn, look])

    def count_write(self) -> None:
        """Everything that can change the game comes through here."""
        if self.read_only:
            raise DoomformerError("the host is a spectator here: it may run tics and read, and nothing else")
        self.commands["write"] += 1

    def request(self, script: int, *arguments: int) -> None:
        """Have a script that only logs start in the next tic, after the dolls have moved."""
        self.commands["read"] += 1
        self._queued.append(b"puke %d" % script + b" %d" * len(arguments) % arguments)

    def advance(
        self, tics: int = 1, draw: bool = False, meanwhile: Callable[[], object] | None = None
    ) -> bytes:
        """Run tics, and give what was logged. `draw` refreshes `doom.get_state()`.

        `meanwhile` is called while the engine works, and another thread waits for that.
        """
        if not self.close.alive:
            raise EngineError("this game is closed, or is a parent process's; start another")
        if self.doom.is_episode_finished():
            raise GameOver("the level has ended: the marine died or left it; start another game")
        if self._queued:
            self._hand_over(b"\n".join(self._queued) + b"\n")
            self._queued.clear()
        if meanwhile:
            with ThreadPoolExecutor(1, "doomformer game") as waiter:
                running = waiter.submit(self._await, self.doom.advance_action, tics, draw)
                meanwhile()
                running.result()
        else:
            self._await(self.doom.advance_action, tics, draw)
        self.tic += tics
        logged = self._log.read()
        self._log_length += len(logged)
        if self._log_length > _LOG_LIMIT:
            self._start_log()
        return logged

    def restart(self) -> None:
        """Load the level again, as it was at first."""
        self.count_write()
        self._await(self.doom.new_episode)
        self.tic = self.doom.get_episode_time()

    def _hand_over(self, orders: bytes) -> None:
        """A file holds any number of commands. The engine's own queue would block on a dead engine."""
        try:
            # Shortening a file takes as long as a small pass, so a comment covers what is left of the last.
            if self._orders_length > len(orders) + _LONGEST_COMMENT:
                self._orders_length = self._orders.truncate(len(orders))
            orders = orders.ljust(self._orders_length, b"/")
            if os.pwrite(self._orders.fileno(), orders, 0) < len(orders):
                raise unusable_directory("it is full")
        except OSError as error:
            raise unusable_directory(error) from error
        self._orders_length = len(orders)
        self.doom.send_game_command("exec orders.cfg")
        self.messages += 1

    def _configure(self, wad: Path) -> None:
        # The engine runs in that directory, and does not take every character in a path.
        (self._guardian.directory / "net.wad").symlink_to(wad.resolve())
        self.doom.add_game_args("-file net.wad")
        self.doom.set_vizdoom_path(os.fsencode(self._guardian.launcher))  # type: ignore[arg-type]
        self.doom.set_doom_game_path(str(IWAD))
        self.doom.set_window_visible(False)
        self.doom.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
        self.doom.set_screen_format(vizdoom.ScreenFormat.GRAY8)
        self.doom.set_available_buttons([*KEYS.values(), *_MOUSE])
        self.doom.set_seed(0)
        self.doom.add_game_args("-noautoload +sv_cheats 1 +show_messages 0 +con_buffersize 128")

    def _start(self) -> None:
        if vizdoom.__version__ != "1.3.2":
            self.doom.init()
            return
        # That release crashes Python if the first map does not load, so one of Freedoom's goes first.
        self.doom.set_doom_map("map02")
        self.doom.init()
        self.doom.set_doom_map("map01")
        self.doom.new_episode()

    def _start_log(self) -> None:
        self._log.seek(0)
        self._log_length = self._log.truncate()
        self._queued.insert(0, b"logfile log")

    def _await(self, work: Callable[..., object], *arguments: object) -> None:
        self._guardian.expect_answer(self._patience)
        try:
            with self._in_use:
                work(*arguments)
        except _FAILURES as failure:
            raise EngineError(self._obituary(failure)) from failure
        finally:
            self._guardian.expect_answer(math.inf)

    def _obituary(self, failure: Exception) -> str:
        if self._guardian.hung:
            return f"the engine hung for {self._patience:.0f} s and was stopped; try again"
        return (
            f"the engine stopped: {' '.join(str(failure).split())} "
            "If that blames the map, build it again; else check the free memory and run `doomformer doctor`"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _close(doom: vizdoom.DoomGame, in_use: AbstractContextManager[bool]) -> None:
    """Not under the feet of a thread that still waits for the engine."""
    with in_use:
        doom.close()


def _leave_the_games_to_the_parent() -> None:
    """In a forked child, where even freeing a DoomGame would tell the parent's engine to quit."""
    for game in _running:
        game.close.detach()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(game.doom))


_running: weakref.WeakSet[Game] = weakref.WeakSet()
os.register_at_fork(after_in_child=_leave_the_games_to_the_parent)
