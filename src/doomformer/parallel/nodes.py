"""The games of tiles on Ray nodes.

A tile has no state: caches and registers are copies that the caller keeps. So a pass that a dead node leaves
unanswered is simply played again on another.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from threading import Lock
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from doomformer import machine
from doomformer.arrays import Ints
from doomformer.circuit import Netlist
from doomformer.compiler.cache import cached_wad
from doomformer.compiler.costs import Costs, host_memory, memory_needed
from doomformer.compiler.level import build_level
from doomformer.compiler.size import MapSize
from doomformer.compiler.tiles import Seat
from doomformer.errors import EngineError, RangeError
from doomformer.parallel.cluster import connect, dismiss, live_nodes
from doomformer.parallel.pool import TRIES, Reply, serve
from doomformer.runtime.session import Session
from doomformer.runtime.tile_games import FILES_A_GAME, load_all, play
from doomformer.text import gigabytes, plural

_GREETING_SECONDS = 60


class _Recipe(NamedTuple):
    netlist: Callable[[], Netlist]
    tuned: bool
    memory: float


class _Host:
    """The actor on a node. With more games than it has room for, it closes one to load another."""

    def __init__(self, memory: float, loading: float) -> None:
        self._room, self._lock = max(min(memory, machine.free_memory()) - loading, 1), Lock()
        self._idle: dict[Seat, tuple[Session, float]] = {}

    def room(self) -> float:
        return self._room

    def play(self, seat: Seat, inputs: Ints | None, recipe: _Recipe | None) -> Reply:
        """Its result is None if it does not have the game and was given no recipe."""
        return serve(lambda _: self._play(seat, inputs, recipe), None)

    def close(self) -> None:
        for session, _ in self._idle.values():
            session.close()

    def _play(self, seat: Seat, inputs: Ints | None, recipe: _Recipe | None) -> Ints | None:
        with self._lock:
            game = self._idle.pop(seat, None)
        if not (game := game or (recipe and self._load(recipe))):
            return None
        session, memory = game
        with ExitStack() as ending:
            ending.callback(self._free, memory)
            ending.callback(session.close)
            outputs = None if inputs is None else play(session, inputs)
            if not session.worn:
                ending.pop_all()
                with self._lock:
                    self._idle[seat] = game
        return outputs

    def _load(self, recipe: _Recipe) -> tuple[Session, float]:
        with self._lock:
            # Tiles come round in a cycle, so the one that ran last is needed latest.
            while self._room < recipe.memory and self._idle:
                session, memory = self._idle.popitem()[1]
                session.close()
                self._room += memory
            self._room -= recipe.memory
        try:
            machine.allow_open_files(FILES_A_GAME)
            level = build_level(recipe.netlist(), recipe.tuned)
            return Session(level, cached_wad(level)), recipe.memory
        except BaseException:
            self._free(recipe.memory)
            raise

    def _free(self, memory: float) -> None:
        with self._lock:
            self._room += memory


@dataclass(eq=False)
class _Node:
    host: Any
    cores: int
    room: float
    taken: float = 0


class ClusterGames:
    worn = False
    """A node replaces its own games."""

    def __init__(
        self,
        address: str | None,
        netlists: Sequence[Callable[[], Netlist]],
        sizes: Sequence[MapSize],
        seats: Sequence[Seat],
        tuned: bool,
    ) -> None:
        resident = [Costs.here().of("resident_bytes", size) + host_memory([size]) for size in sizes]
        self._recipes = {seat: _Recipe(netlists[seat[0]], tuned, resident[seat[0]]) for seat in seats}
        self._loading = max(memory_needed([size]) - own for size, own in zip(sizes, resident, strict=True))
        """What a node keeps free, since a game takes more while it loads."""
        self._nodes: dict[str, _Node] = {}
        self._homes: dict[Seat, _Node] = {}
        self._lock = Lock()
        with ExitStack() as stack:
            stack.enter_context(connect(address, None))
            stack.callback(self._dismiss)
            self._hire()
            nodes = self._nodes.values()
            needed, room = sum(own.memory for own in self._recipes.values()), sum(own.room for own in nodes)
            if needed > room:
                raise RangeError(
                    f"cannot run this net: it needs {gigabytes(needed)} of memory, and the cluster has "
                    f"{gigabytes(room)} free on {plural(len(nodes), 'node')}; add nodes or use a smaller net"
                )
            self.cores = sum(node.cores for node in nodes)
            self._settle()
            load_all(lambda seat: self._ask(seat, None), list(self._homes), self.cores)
            self._open = stack.pop_all()

    def play(self, seat: Seat, inputs: Ints, check: Callable[[], None]) -> Ints:
        check()
        outputs: Ints = self._ask(seat, inputs)
        return outputs

    def close(self) -> None:
        self._open.close()

    def _ask(self, seat: Seat, inputs: Ints | None) -> Any:
        """A dead node or game is no fault of the net's. A wrong value is, and is never tried again."""
        cause: Exception | None = None
        for _ in range(TRIES):
            with self._lock:
                node = self._homes[seat]
            try:
                reply: Reply = ray.get(node.host.play.remote(seat, inputs, None))
                if reply.result is None and reply.error is None:
                    reply = ray.get(node.host.play.remote(seat, inputs, self._recipes[seat]))
            except RayError as error:
                cause = error
                self._replace(node)
                continue
            if not (cause := reply.error):
                return reply.result
            if not isinstance(cause, EngineError):
                raise cause
        raise EngineError(f"the games on the cluster keep dying ({cause}); check its nodes' free memory")

    def _replace(self, dead: _Node) -> None:
        with self._lock:
            if dead in self._nodes.values():
                ray.kill(dead.host)
                self._nodes = {name: node for name, node in self._nodes.items() if node is not dead}
                self._hire()
                self._settle()

    def _hire(self) -> None:
        """A host on each node that has cores and no host yet."""
        for name, resources in live_nodes().items():
            if name in self._nodes or not (cores := int(resources.get("CPU", 0))):
                continue
            place = NodeAffinitySchedulingStrategy(name, soft=False)
            hosts = ray.remote(_Host).options(num_cpus=0, max_concurrency=cores, scheduling_strategy=place)
            host: Any = hosts.remote(resources["memory"], self._loading)
            try:
                self._nodes[name] = _Node(host, cores, ray.get(host.room.remote(), timeout=_GREETING_SECONDS))
            except RayError:  # Ray has yet to notice that the node is gone
                ray.kill(host)
        if not self._nodes:
            raise EngineError("no node of the cluster answers; start one with cores, and call again")

    def _settle(self) -> None:
        """Each game without a home, largest first, goes to the node that it leaves emptiest."""
        nodes = list(self._nodes.values())
        for seat, (_, _, memory) in sorted(self._recipes.items(), key=lambda entry: -entry[1].memory):
            if self._homes.get(seat) not in nodes:
                self._homes[seat] = node = min(nodes, key=lambda node: (node.taken + memory) / node.room)
                node.taken += memory

    def _dismiss(self) -> None:
        for node in self._nodes.values():
            dismiss(node.host)
