"""A film of what the marine sees."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, Self

import vizdoom
from PIL import Image

from doomformer.engine import camera
from doomformer.engine.window import TICS_A_SECOND
from doomformer.errors import DoomformerError, InputError
from doomformer.files import PathLike
from doomformer.film import captions
from doomformer.film.plan import DollPlan
from doomformer.film.reel import check_size, open_reel
from doomformer.progress import progress
from doomformer.runtime.brain import Brain
from doomformer.runtime.session import Session

SIZE = 640, 360
_LAST_FRAME = 1.5
"""Seconds, so that the end can be read before a GIF begins again."""


class Film:
    """Within its `with` block, each tic of the brain becomes a frame. With no `path` it does nothing.

    `speed` 1 is the game's own. `dolls` puts a plan of the dolls in a corner. With `tics`, about as many as
    you expect, a long film gets a progress bar. Filming only reads, so it works under `ReadoutOnly`.
    """

    def __init__(
        self,
        brain: Brain,
        path: PathLike | None,
        *,
        speed: float = 1,
        size: camera.Size = SIZE,
        dolls: bool = True,
        tics: int = 0,
    ) -> None:
        self.caption = ""
        """Shown from the tic that was last played on. Its first line is a heading."""
        self._brain, self._path, self._tic_seconds = brain, path, seconds_a_tic(speed)
        self._size, self._dolls = check_size(size), dolls
        self._plan: DollPlan | None = None
        self._bar: Iterator[int] = progress(range(tics), "Filming")
        self._latest: Image.Image | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if self._path is not None:
            with ExitStack() as cleanup:
                self._reel = cleanup.enter_context(open_reel(self._path, self._size))
                cleanup.enter_context(self._brain.observed_by(self))
                if self._dolls:
                    self._plan = DollPlan(self._brain.level, (self._size[0] // 4, self._size[1] // 4))
                self._cleanup = cleanup.pop_all()
        return self

    def hold(self, seconds: float) -> None:
        """Linger on the last frame, with the present caption."""
        if self._latest:
            picture = self._latest.copy()
            captions.caption(picture, str(self.caption))
            self._reel(picture, seconds)

    def setup(self, doom: vizdoom.DoomGame) -> None:
        if doom.get_screen_width() < self._size[0]:  # a larger window keeps its size
            camera.render_in_colour(doom, self._size)
        doom.set_screen_format(vizdoom.ScreenFormat.RGB24)

    def see(self, session: Session) -> None:
        self.hold(self._tic_seconds)
        if picture := camera.frame(session.game):
            self._latest = picture.resize(self._size, reducing_gap=1)
            if self._plan:
                captions.inset(self._latest, self._plan.draw(session.simulator.values), right=True)
        next(self._bar, None)

    def __exit__(self, *error: Any) -> None:
        self._bar = iter(())  # which takes it off the screen
        if error[0]:
            self._cleanup.__exit__(*error)
            return
        with self._cleanup:
            if self._path is not None and not self._latest:
                raise DoomformerError("there is no tic to film; run the brain inside the `with` block")
            self.hold(_LAST_FRAME)


def seconds_a_tic(speed: float) -> float:
    if not (isinstance(speed, int | float) and 0.005 <= speed <= 100):
        raise InputError(f"a film's speed is {speed!r}; give 1 for the game's own, or from 0.005 to 100")
    return 1 / (speed * TICS_A_SECOND)
