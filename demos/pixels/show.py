"""The two games side by side, in a film or a window."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import vizdoom
from PIL import Image, ImageDraw, ImageFont

import doomformer as df
from demos.pixels import game
from demos.pixels.players import Turn

PANEL, SIZE = (640, 480), (1280, 560)
TIC = 1 / 35
Screen = Callable[[Image.Image, float], None]
"""Takes a picture, and the seconds for which it shows."""
_COLOUR = vizdoom.ScreenResolution.RES_640X480, vizdoom.ScreenFormat.RGB24
_AMBER, _WHITE = (255, 215, 67), (239, 239, 239)


class Show:
    """The marine's screen is small and grey, so a game in colour follows his with the same seed and keys."""

    def __init__(self) -> None:
        self._fight = game.start(*_COLOUR)
        self._font = ImageFont.load_default(22)

    def setup(self, doom: vizdoom.DoomGame) -> None:
        """For the dolls' game."""
        doom.set_screen_resolution(_COLOUR[0])
        doom.set_screen_format(_COLOUR[1])
        doom.set_render_weapon(False)
        self._dolls = doom

    def begin(self, seed: int) -> None:
        self._fight.set_seed(seed)
        self._fight.new_episode()

    def pictures(self, brain: df.Brain, turn: Turn) -> Iterator[Image.Image]:
        """One for each tic of the turn that the dolls have just decided."""
        brain.watch(draw=True)
        backdrop = Image.new("RGB", SIZE)
        backdrop.paste(Image.fromarray(self._dolls.get_state().screen_buffer), (PANEL[0], 0))
        self._caption(
            backdrop, 0, "DOOM plays DOOM from pixels", f"defend_the_center: {self._kills()} killed"
        )
        self._caption(
            backdrop,
            1,
            "A doll for each pixel lights its lamp",
            f"the dolls press {game.KEYS[turn.key].upper()}",
        )
        for _ in range(game.TICS):
            if state := self._fight.get_state():
                picture = backdrop.copy()
                picture.paste(Image.fromarray(state.screen_buffer))
                band = [end * PANEL[0] // game.WIDTH for end in game.BAND]
                ImageDraw.Draw(picture).rectangle(band, outline=_AMBER)
                yield picture
                self._fight.make_action(game.PRESSES[turn.key])
        if self._kills() != turn.kills:
            raise df.DoomformerError("the game in colour has parted from the marine's; please report it")

    def close(self) -> None:
        self._fight.close()

    def _kills(self) -> int:
        return round(self._fight.get_total_reward()) + self._fight.is_player_dead()

    def _caption(self, picture: Image.Image, panel: int, heading: str, text: str) -> None:
        pen, x = ImageDraw.Draw(picture), (panel + 0.5) * PANEL[0]
        pen.text((x, PANEL[1] + 24), heading, _AMBER, self._font, "mm")
        pen.text((x, PANEL[1] + 54), text, _WHITE, self._font, "mm")


class WindowClosed(Exception):
    pass


@contextmanager
def window() -> Iterator[Screen]:
    """Shows pictures in real time, until Esc or its close button."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    try:
        pygame.display.init()
        if pygame.display.get_driver() == "offscreen":
            raise pygame.error("there is no display")
        surface = pygame.display.set_mode(SIZE)
    except pygame.error as error:
        raise df.EngineError(f"cannot open a window: {error}; run this on a desktop, or use --film") from None
    pygame.display.set_caption("DOOM plays DOOM: Esc quits")
    due = time.monotonic()

    def show(picture: Image.Image, seconds: float) -> None:
        nonlocal due
        for event in pygame.event.get():
            if event.type == pygame.QUIT or getattr(event, "key", None) == pygame.K_ESCAPE:
                raise WindowClosed
        time.sleep(max(due - time.monotonic(), 0))
        surface.blit(pygame.image.frombuffer(picture.tobytes(), SIZE, "RGB"), (0, 0))
        pygame.display.flip()
        # The time that a decision takes is made up in its four tics, but a longer stall is not.
        due = max(due, time.monotonic() - game.TICS * TIC) + seconds

    try:
        yield show
    finally:
        pygame.display.quit()
