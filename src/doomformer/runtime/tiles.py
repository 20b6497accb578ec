"""A circuit in several maps. Their games stay up, and the host copies integers from one to the next."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from itertools import islice
from threading import Lock

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit.tiling import Tile
from doomformer.compiler.tiles import Games, Tiles, seats
from doomformer.errors import MismatchError
from doomformer.runtime.session import BLOCK_SECONDS, Reading, Rows, blocks, largest_block

_LEAST_BLOCK = 32
"""Rows. A tile with conveyors spends a few tics on each block until its last row is through."""
_SLOTS_A_BLOCK = 1 << 21


class TileSession:
    """A `Session` for tiles. Threads only wait for the engines, which are processes of their own."""

    def __init__(self, tiles: Tiles, games: Games) -> None:
        self.tiles, self.tiling, self.games = tiles, tiles.tiling, games
        self.streams = not tiles.netlist.stateful
        """Whether a batch's passes overlap."""
        self.block = min(
            max(largest_block(tiles.netlist), _LEAST_BLOCK), _SLOTS_A_BLOCK // tiles.netlist.size + 1
        )
        self._abandoned = False
        """Whether the blocks that are on their way are no longer wanted."""
        self._turns = {seat: Lock() for seat in seats(self.tiling.tiles)}
        self._values, self._blocks_at_once = self.tiling.rest.copy(), games.cores + 1
        self._threads = ThreadPoolExecutor(self._blocks_at_once, "doomformer tile")

    @property
    def worn(self) -> bool:
        return self.games.worn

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
        self.games.close()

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

        def check() -> None:
            if self._abandoned:
                raise CancelledError

        def play(tile: Tile, inputs: Ints) -> Ints:
            try:
                with self._turns[seat := (tile.part, tile.game)]:
                    return self.games.play(seat, inputs, check)
            except MismatchError as error:
                wrong = [doll._replace(name=f"{doll.name} in tile {index}") for doll in error.mismatches]
                raise MismatchError(wrong, (error.index or 0) // len(tile.reads)) from None

        self.tiling.run(self.tiling.tasks[index], values, play)
        return index
