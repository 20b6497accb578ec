"""The games of tiles on this machine."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from doomformer import machine
from doomformer.arrays import Ints
from doomformer.circuit.tiling import named_values
from doomformer.compiler.cache import cached_wad
from doomformer.compiler.tiles import Seat, Tiles, seats
from doomformer.engine.game import Setup
from doomformer.errors import MismatchError
from doomformer.progress import progress
from doomformer.runtime.session import Session

FILES_A_GAME = 5


class LocalGames:
    def __init__(self, tiles: Tiles, cores: int, setup: Setup | None = None) -> None:
        self.cores = cores
        self.sessions: dict[Seat, Session] = {}
        largest_first = sorted(seats(tiles.tiling.tiles), key=lambda seat: -tiles.levels[seat[0]].lines)
        machine.allow_open_files(FILES_A_GAME * len(largest_first))

        def start(seat: Seat) -> None:
            level = tiles.levels[seat[0]]
            self.sessions[seat] = Session(level, cached_wad(level), setup)

        try:
            load_all(start, largest_first, cores)
        except BaseException:
            self.close()
            raise

    @property
    def worn(self) -> bool:
        return any(session.worn for session in self.sessions.values())

    def play(self, seat: Seat, inputs: Ints, check: Callable[[], None]) -> Ints:
        return play(self.sessions[seat], inputs, check)

    def close(self) -> None:
        for session in self.sessions.values():
            session.close()


def load_all(start: Callable[[Seat], object], order: list[Seat], at_once: int) -> None:
    with ThreadPoolExecutor(at_once, "doomformer loader") as loaders:
        starts = [loaders.submit(start, seat) for seat in order]
        try:
            for started in progress(starts, "loading maps"):
                started.result()
        finally:
            loaders.shutdown(cancel_futures=True)


def play(session: Session, inputs: Ints, check: Callable[[], None] = lambda: None) -> Ints:
    """See `Games.play`."""
    blocks = []
    for _, dolls, _, _, fault in session.run(session.netlist.input_digits(inputs)):
        if fault:  # a wrong value could take its copies out of their lanes
            raise MismatchError(list(fault.dolls.values()), fault.row)
        check()
        blocks += [named_values(session.netlist, dolls)] if len(dolls) else []
    return np.concatenate(blocks)
