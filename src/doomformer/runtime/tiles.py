"""A circuit in several maps. Their games stay up, and the host copies integers from one to the next."""

from collections import Counter
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from graphlib import TopologicalSorter
from threading import Lock

from doomformer import machine
from doomformer.arrays import Ints
from doomformer.circuit import Netlist
from doomformer.circuit.tiling import Tiling
from doomformer.engine.game import Setup
from doomformer.errors import MismatchError
from doomformer.level.build import Level, build_level
from doomformer.runtime.cache import cached_wad
from doomformer.runtime.session import Reading, Session

_FILES_A_GAME = 5
Seat = tuple[int, int]
"""A game: the part that it runs, and which of that part's games it is."""


@dataclass(frozen=True, eq=False)
class Tiles:
    netlist: Netlist
    tiling: Tiling
    levels: list[Level]
    """One for each of the tiling's parts."""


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
        self._seats = seats(self.tiling, cores)
        self._turns = {seat: Lock() for seat in self._seats}
        self._values = self.tiling.rest.copy()
        machine.allow_open_files(_FILES_A_GAME * len(self._turns))
        self._threads = ThreadPoolExecutor(cores, "doomformer tile")

        def start(seat: Seat) -> None:
            level = tiles.levels[seat[0]]
            self.sessions[seat] = Session(level, cached_wad(level), setup)

        try:
            list(self._threads.map(start, self._turns))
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

    def run(self, input_digits: Ints) -> Reading:
        readings = [self._tic(input_digits) for _ in range(self.tiles.netlist.tics)]
        return readings[-1]._replace(tics=sum(reading.tics for reading in readings))

    def _tic(self, input_digits: Ints) -> Reading:
        """One tic of the whole circuit, which is one tic of every tile."""
        tiling, values = self.tiling, self._values
        values[tiling.inputs] = input_digits
        order = TopologicalSorter({index: tile.after for index, tile in enumerate(tiling.tiles)})
        order.prepare()
        running: set[Future[int]] = set()
        while order.is_active():
            running.update(self._threads.submit(self._turn, index) for index in order.get_ready())
            done, running = wait(running, return_when=FIRST_COMPLETED)
            order.done(*(turn.result() for turn in done))
        dolls = values[: self.tiles.netlist.size].copy()
        values[tiling.registers] = values[tiling.following]
        return Reading(dolls, {}, len(tiling.tiles))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for session in self.sessions.values():
            session.close()

    def _turn(self, index: int) -> int:
        tile, seat = self.tiling.tiles[index], self._seats[index]
        with self._turns[seat]:
            reading = self.sessions[seat].run(self._values[tile.reads])
        if reading.faults:  # a wrong value could take its copies out of their lanes, so it goes no further
            faults = reading.faults.values()
            raise MismatchError([fault._replace(name=f"{fault.name} in tile {index}") for fault in faults])
        self._values[tile.writes] = reading.dolls[tile.reads.size :]
        return index
