"""A visit to the level, by the scripted marine or by a person."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit.builder import Weights
from doomformer.engine.camera import Size
from doomformer.engine.window import window
from doomformer.errors import EngineError, Mismatch, MismatchError
from doomformer.exhibits.draw.strokes import Stroke
from doomformer.exhibits.draw.studio import ANNOUNCEMENT, READ_SWITCH, open_studio
from doomformer.exhibits.draw.walker import Walker
from doomformer.exhibits.verdict import all_exact
from doomformer.film.footage import SIZE, Film
from doomformer.nets.net import Values
from doomformer.runtime.brain import Brain
from doomformer.runtime.readout import ReadoutOnly

_USUAL_TICS = 500
_WATCHED = 10
"""Tics, after the press of USE."""


@dataclass(frozen=True)
class Answer:
    """What a press of READ announced."""

    reads: int
    scores: Ints
    pixels: Ints


@dataclass(frozen=True)
class Walk(Answer):
    exact: bool
    tics: int
    checked_per_tic: int
    writes_after_use: int
    reads_after_use: int


@dataclass(frozen=True)
class Visit:
    reads: int | None
    """The last of the answers."""
    answers: list[Answer]
    exact: bool
    tics: int
    tics_per_second: float


def walk(brain: Brain, strokes: Sequence[Stroke], film_path: Path | None = None, size: Size = SIZE) -> Walk:
    """Paint the strokes, go to READ, press USE, and from then on only read."""
    with Film(brain, film_path, speed=2, size=size, tics=_USUAL_TICS) as film:
        walker, first_tic, earlier = Walker(brain), brain.session.game.tic, brain.info.passes
        film.caption = "The marine paints with his feet, and the dolls read it in every tic"
        walker.draw(strokes)
        film.hold(1)
        walker.walk(np.subtract(READ_SWITCH, (0, 52)), stop=True)
        brain.press("use")
        with ReadoutOnly(brain) as spectator:
            answers = [answer for _ in range(_WATCHED) if (answer := _announced(brain, spectator.watch()))]
        if len(answers) != 1:
            raise EngineError(f"one press of READ gave {len(answers)} answers; draw something on the pad")
        film.caption = f"DOOM reads {answers[0].reads}, and every value was exact"
        tics = brain.session.game.tic - first_tic
        return Walk(
            **vars(answers[0]),
            exact=all_exact(brain.info.passes - earlier, tics),
            tics=tics,
            checked_per_tic=brain.info.checked,
            writes_after_use=spectator.writes,
            reads_after_use=spectator.reads,
        )


def play(
    opt: int, film_path: Path | None, size: Size, tell: Callable[[Answer], None], weights: Weights = "auto"
) -> Visit:
    """In a window, until it is closed or Ctrl-C is pressed."""
    answers, tics = [], 0
    with open_studio(opt, window, weights) as brain, Film(brain, film_path, size=size):
        brain.start()
        start = end = time.monotonic()
        with suppress(KeyboardInterrupt):
            for values in brain.play():
                tics, end = tics + 1, time.monotonic()
                if answer := _announced(brain, values):
                    answers.append(answer)
                    tell(answer)
    exact, pace = all_exact(brain.info.passes, tics), tics / max(end - start, 1e-3)
    return Visit(answers[-1].reads if answers else None, answers, exact, tics, pace)


def _announced(brain: Brain, values: Values) -> Answer | None:
    if not (said := re.search(rf"^{ANNOUNCEMENT}(\d+)$".encode(), brain.session.log, re.MULTILINE)):
        return None
    if (reads := int(said[1])) != (winner := int(values["y"].argmax())):
        raise MismatchError([Mismatch("the announced digit", reads, winner)])
    return Answer(reads, values["scores"], brain.inputs)
