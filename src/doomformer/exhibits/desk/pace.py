"""When things happen: the examples that a desk runs through by itself, and the lever that slows the net."""

from collections.abc import Iterator
from contextlib import contextmanager

from doomformer.exhibits.desk.board import HEIGHT, WIDTH, Board, caption
from doomformer.exhibits.desk.dolls import FIRST_TIC, Dolls
from doomformer.nets.desk import HOLD
from doomformer.wad import acs
from doomformer.world import art

BODY = 8, 26, WIDTH - 116, HEIGHT - 8
"""The part of the board that is for the controls and the answer."""
BUTTON = [(WIDTH - 108, BODY[1] + 32 * row, WIDTH - 8, BODY[1] + 32 * row + 26) for row in range(6)]
_STATUS = 330, 4, WIDTH - 10, 22
_REST, _BEAT = 50, 35
"""In tics."""


class Pace:
    """Slowed, the net runs in rounds. In beat 0 all latches are shut, and in beat k the k-th is open."""

    CHANGE = 28
    """The tics in which one example turns into the next."""

    def __init__(self, board: Board, dolls: Dolls, latched: list[str]) -> None:
        self._board, self._dolls, self.beats = board, dolls, len(latched) + 1
        self.slow, self.beat, self.clock = (board.world.scripts.variable() for _ in range(3))
        self.beat_tics = _BEAT + dolls.netlist.tics - 1
        self.by_itself = (board.touched == 0) & (dolls.hosted == 0)
        with board.button("DEMO", BUTTON[0], self.by_itself) as script:
            script.set(board.touched, board.touched == 0)
        if latched:
            with board.button("SLOW", BUTTON[1], self.slow != 0) as script:
                script.set(self.slow, self.slow == 0)
                script.set(self.clock, 0)
            self._work_the_latches()
        self._say_what_goes_on(latched)

    @contextmanager
    def examples(self, count: int) -> Iterator[tuple[acs.Script, acs.Variable, acs.Expr]]:
        """A block that moves the inputs towards an example, which they must reach in so many tics."""
        world = self._board.world
        script, move = world.scripts.script(kind=acs.OPEN), world.scripts.script(args=2)
        yield move, move.args[0], move.args[1]
        script.delay(FIRST_TIC)
        example, left = script.local(0), script.local(1)
        with script.while_(1):
            with script.while_(left):
                with script.if_(self.by_itself):
                    script.do(acs.execute_with_result(move, example, left))
                script.set(left, left - 1)
                script.delay(1)
            script.delay(_REST + self._dolls.netlist.tics)
            with script.while_((self.by_itself == 0) | (self.slow & (self.clock != 1))):
                script.delay(1)
            script.set(example, (example + 1) % count)
            script.set(left, self.CHANGE)

    def _work_the_latches(self) -> None:
        script, dolls = self._board.world.every_tic(), self._dolls
        shut = self._board.world.scripts.variable()
        script.set(self.slow, self.slow & (dolls.hosted == 0))
        script.set(self.beat, self.clock // self.beat_tics)
        script.set(self.clock, (self.clock + 1) % (self.beats * self.beat_tics))
        with script.if_(self.slow | shut), script.count(self.beats - 1) as latch:
            dolls.write_element(
                script, dolls.netlist.inputs[HOLD], latch, self.slow & (self.beat != latch + 1)
            )
        script.set(shut, self.slow)

    def _say_what_goes_on(self, latched: list[str]) -> None:
        texts = [
            "Running by itself. Aim at a control and press FIRE.",
            "Yours. The dolls below work out the answer.",
            "A host program writes the inputs.",
            "Slow: new inputs wait for their turn.",
            *(f"Slow: step {at} of {len(latched)} reads {name}." for at, name in enumerate(latched, 1)),
        ]
        size = _STATUS[2] - _STATUS[0], _STATUS[3] - _STATUS[1]
        screen = self._board.screen(_STATUS, [caption(text, *size, art.SILVER, align=1) for text in texts])
        script = self._board.world.every_tic()
        with script.if_(self.slow):
            screen.show(script, 0, 3 + self.beat)
        with script.else_():
            screen.show(script, 0, (self.by_itself == 0) + self._dolls.hosted)
