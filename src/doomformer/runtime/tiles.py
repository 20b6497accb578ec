"""A circuit in several maps. Their games stay up, and the host copies integers from one to the next."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from itertools import islice
from threading import Lock

import numpy as np

from doomformer import machine
from doomformer.arrays import Ints
from doomformer.circuit.tiling import Tile
from doomformer.compiler.cache import cached_wad
from doomformer.compiler.tiles import Seat, Tiles, seats
from doomformer.engine.game import Setup
from doomformer.errors import MismatchError
from doomformer.progress import progress
from doomformer.runtime.session import BLOCK_SECONDS, Reading, Rows, Session, blocks, largest_block

_FILES_A_GAME = 5
_LEAST_BLOCK = 32
"""Rows. A tile with conveyors spends a few tics on each block until its last row is through."""
_SLOTS_A_BLOCK = 1 << 21


class TileSession:
    """A `Session` for tiles. Threads only wait for the engines, which are processes of their own."""

    def __init__(self, tiles: Tiles, cores: int, setup: Setup | None = None) -> None:
        self.tiles, self.tiling = tiles, tiles.tiling
        self.sessions: dict[Seat, Session] = {}
        self.streams = not tiles.netlist.stateful
        """Whether a batch's passes overlap."""
        self.block = min(
            max(largest_block(tiles.netlist), _LEAST_BLOCK), _SLOTS_A_BLOCK // tiles.netlist.size + 1
        )
        self._abandoned = False
        """Whether the blocks that are on their way are no longer wanted."""
        self._turns = {seat: Lock() for seat in seats(self.tiling.tiles)}
        self._values, self._blocks_at_once = self.tiling.rest.copy(), cores + 1
        machine.allow_open_files(_FILES_A_GAME * len(self._turns))
        self._threads = ThreadPoolExecutor(self._blocks_at_once, "doomformer tile")

        def start(seat: Seat) -> None:
            level = tiles.levels[seat[0]]
            self.sessions[seat] = Session(level, cached_wad(level), setup)

        try:
            with ThreadPoolExecutor(cores, "doomformer loader") as loaders:
                largest_first = sorted(self._turns, key=lambda seat: -tiles.levels[seat[0]].lines)
                starts = [loaders.submit(start, seat) for seat in largest_first]
                try:
                    for started in progress(starts, "loading maps"):
                        started.result()
                finally:
                    loaders.shutdown(cancel_futures=True)
        except BaseException:
            self.close()
            raise

    @property
    def worn(self) -> bool:
        return any(session.worn for session in self.sessions.values())

    def resume(self, dolls: Ints) -> None:
        """Go on from the values that a pass left."""
        self._values[: dolls.size] = dolls
        self._tic(dolls[self.tiling.ports.input_dolls])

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
                yield Reading(
                    first,
                    done,
                    tics,
                    tics + (len(done) - 1) * sum(len(tile.reads) for tile in self.tiling.tiles),
                )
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
        values[tiling.ports.input_dolls] = input_digits
        order = TopologicalSorter({index: task.after for index, task in enumerate(tiling.tasks)})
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
        values[:, self.tiling.ports.input_dolls] = rows
        for index in range(len(self.tiling.tasks)):
            self._turn(index, values)
        return values[:, : self.tiles.netlist.size]

    def _turn(self, index: int, values: Ints) -> int:
        """Runs one task on each row of slots."""

        def play(tile: Tile, digits: Ints) -> Iterator[Ints]:
            with self._turns[tile.part, tile.game]:
                for _, dolls, _, _, fault in self.sessions[tile.part, tile.game].run(digits):
                    if fault:  # a wrong value could take its copies out of their lanes
                        wrong = [
                            doll._replace(name=f"{doll.name} in tile {index}")
                            for doll in fault.dolls.values()
                        ]
                        raise MismatchError(wrong, fault.row // len(tile.reads))
                    if self._abandoned:
                        raise CancelledError
                    yield dolls

        self.tiling.run(self.tiling.tasks[index], values, play)
        return index
