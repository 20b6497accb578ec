"""A circuit in several maps. Their games stay up, and the host copies integers from one to the next."""

from collections import Counter, deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import islice
from threading import Lock

import numpy as np

from doomformer import machine
from doomformer.arrays import Ints
from doomformer.circuit import Netlist
from doomformer.circuit.tiling import Tiling
from doomformer.engine.game import Setup
from doomformer.errors import MismatchError
from doomformer.level.build import Level, build_level
from doomformer.runtime.cache import cached_wad
from doomformer.runtime.session import BLOCK_SECONDS, Reading, Rows, Session, blocks, largest_block

_FILES_A_GAME = 5
_LEAST_BLOCK = 32
"""Rows. A tile with conveyors spends a few tics on each block until its last row is through."""
Seat = tuple[int, int]
"""A game: the part that it runs, and which of that part's games it is."""


@dataclass(frozen=True, eq=False)
class Tiles:
    netlist: Netlist
    tiling: Tiling
    levels: list[Level]
    """One for each of the tiling's parts."""

    @property
    def tics(self) -> int:
        """Of all tiles together, in one pass."""
        return self.netlist.tics * sum(self.tiling.parts[tile.part].tics for tile in self.tiling.tiles)


def build_tiles(netlist: Netlist, tiling: Tiling, tuned: bool) -> Tiles:
    return Tiles(netlist, tiling, [build_level(part, tuned) for part in tiling.parts])


def seats(tiling: Tiling, cores: int) -> list[Seat]:
    """Each tile's game. Tiles that are alike take turns in as many games as there are cores."""
    users: Counter[int] = Counter()
    chosen = []
    for tile in tiling.tiles:
        chosen.append((tile.part, users[tile.part] % cores))
        users[tile.part] += 1
    return chosen


class TileSession:
    """A `Session` for tiles. Threads only wait for the engines, which are processes of their own."""

    def __init__(self, tiles: Tiles, cores: int, setup: Setup | None = None) -> None:
        self.tiles, self.tiling = tiles, tiles.tiling
        self.sessions: dict[Seat, Session] = {}
        self.streams = not tiles.netlist.stateful
        """Whether a batch's passes overlap."""
        self.block = max(largest_block(tiles.netlist), _LEAST_BLOCK)
        self._abandoned = False
        """Whether the blocks that are on their way are no longer wanted."""
        self._seats = seats(self.tiling, cores)
        self._turns = {seat: Lock() for seat in self._seats}
        self._values, self._blocks_at_once = self.tiling.rest.copy(), cores + 1
        machine.allow_open_files(_FILES_A_GAME * len(self._turns))
        self._threads = ThreadPoolExecutor(self._blocks_at_once, "doomformer tile")

        def start(seat: Seat) -> None:
            level = tiles.levels[seat[0]]
            self.sessions[seat] = Session(level, cached_wad(level), setup)

        try:
            with ThreadPoolExecutor(cores, "doomformer loader") as loaders:
                list(loaders.map(start, sorted(self._turns, key=lambda seat: -tiles.levels[seat[0]].lines)))
        except BaseException:
            self.close()
            raise

    @property
    def worn(self) -> bool:
        return any(session.worn for session in self.sessions.values())

    def resume(self, dolls: Ints) -> None:
        """Go on from the values that a pass left."""
        self._values[: dolls.size] = dolls
        self._tic(dolls[self.tiling.inputs])

    def run(self, rows: Rows) -> Generator[Reading, None, None]:
        """A pass for each row of input digits."""
        tics = self.tiles.tics
        if len(rows) == 1 or not self.streams:
            for first, (digits,) in blocks(rows, lambda: 1):
                dolls = [self._tic(digits) for _ in range(self.tiles.netlist.tics)][-1]
                yield Reading(first, dolls[None], tics, tics)
            return
        # Blocks of rows follow each other through the tiles, so that all cores have work.
        size = min(-(-len(rows) // self._blocks_at_once), self.block)
        waiting = (
            (first, self._threads.submit(self._block, own)) for first, own in blocks(rows, lambda: size)
        )
        running = deque(islice(waiting, self._blocks_at_once))
        try:
            while running:
                first, oldest = running[0]
                if not wait([oldest], BLOCK_SECONDS).done:  # an empty reading lets Ctrl+C in
                    yield Reading(first, np.empty((0, self.tiles.netlist.size), np.int64), tics, 0)
                    continue
                done = oldest.result()
                running.popleft()
                running.extend(islice(waiting, 1))
                yield Reading(first, done, tics, tics + (len(done) - 1) * len(self.tiling.tiles))
        finally:
            self._abandoned = True
            wait(block for _, block in running)
            self._abandoned = False

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for session in self.sessions.values():
            session.close()

    def _tic(self, input_digits: Ints) -> Ints:
        """One tic of the whole circuit. Tiles that do not read each other run side by side."""
        tiling, values = self.tiling, self._values
        values[tiling.inputs] = input_digits
        order = TopologicalSorter({index: tile.after for index, tile in enumerate(tiling.tiles)})
        order.prepare()
        running: set[Future[int]] = set()
        while order.is_active():
            running.update(
                self._threads.submit(self._turn, index, values[None]) for index in order.get_ready()
            )
            done, running = wait(running, return_when=FIRST_COMPLETED)
            order.done(*(turn.result() for turn in done))
        dolls = values[: self.tiles.netlist.size].copy()
        values[tiling.registers] = values[tiling.following]
        return dolls

    def _block(self, rows: Ints) -> Ints:
        values = np.tile(self.tiling.rest, (len(rows), 1))
        values[:, self.tiling.inputs] = rows
        for index in range(len(self.tiling.tiles)):
            self._turn(index, values)
        return values[:, : self.tiles.netlist.size]

    def _turn(self, index: int, values: Ints) -> int:
        """Runs one tile on each row of the whole circuit's dolls, and writes its own into them."""
        tile, seat = self.tiling.tiles[index], self._seats[index]
        with self._turns[seat]:
            session = self.sessions[seat]
            for first, dolls, _, _, fault in session.run(values[:, tile.reads]):
                if fault:  # a wrong value could take its copies out of their lanes
                    wrong = [
                        doll._replace(name=f"{doll.name} in tile {index}") for doll in fault.dolls.values()
                    ]
                    raise MismatchError(wrong, fault.row)
                if self._abandoned:
                    raise CancelledError
                values[first : first + len(dolls), tile.writes] = session.netlist.values["own"].read(dolls)
        return index
