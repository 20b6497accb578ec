"""A compiled net that DOOM runs, with every value checked."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints
from doomformer.engine.window import play
from doomformer.files import PathLike
from doomformer.nets.net import Values, join_batches, stack_passes
from doomformer.nets.patching.interventions import Interventions
from doomformer.runtime.comparison import row_of
from doomformer.runtime.recompiling import Recompiling
from doomformer.text import Table

_OVERLAPPING = 64
"""The fewest rows that `passes` runs at a time, where they overlap."""


class Brain(Recompiling):
    """Made by `df.compile`. Its game starts on first use and ends with `close` or the `with` block."""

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

    @property
    def log(self) -> bytes:
        """What the level's scripts logged in the last tic."""
        return self.session.log

    def press(self, *keys: str, turn: float = 0, look: float = 0) -> None:
        """Hold the marine's keys, as `Game.press` does, in the tics that follow."""
        self.session.game.press(*keys, turn=turn, look=look)

    def play(self) -> Iterator[Values]:
        """`watch` in a window, in real time, until it is closed. Compile with `setup=df.window`."""
        return play(self.session.game, lambda: self.watch(draw=True))

    def record(self, inputs: ArrayLike, path: PathLike, **options: Any) -> Values:
        """Film the dolls as they work on these inputs. See `doomformer.film.dolls.record` for the options."""
        from doomformer.film.dolls import record

        if self._options:
            options.setdefault("weights", self._options.weights)
        return record(self.net, inputs, path, **options)

    def _collect(self, x: ArrayLike, interventions: Interventions, names: list[str]) -> Values:
        blocks: list[Values] = []
        with self._turn:
            if (rows := self._rows(x, interventions)).ndim == 1:
                self._run(rows[None], None, blocks.append)
                return row_of(blocks[0], 0)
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

    def _repr_html_(self) -> str:
        return Table(
            [repr(self.net), ""], [(name, f"{n:,}") for name, n in vars(self.info).items()]
        )._repr_html_()

    def __repr__(self) -> str:
        maps = f", {self.info.maps} maps" * (self.info.maps > 1)
        conveyors = f", {self.info.conveyors:,} conveyors" * (self.info.conveyors > 0)
        return f"Brain({self.net!r}, {self.info.dolls:,} dolls, {self.info.lines:,} lines{conveyors}{maps})"


def _passes(blocks: list[Values]) -> Iterator[Values]:
    for values in blocks:
        for row in range(max(map(len, values.values()))):
            yield row_of(values, row)
