"""The two games side by side, in a film or a window."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import vizdoom
from PIL import Image, ImageDraw, ImageFont

import doomformer as df
from demos.pixels import game
from demos.pixels.players import Turn

PANEL, SIZE, TOP = (640, 480), (1280, 720), 120
TIC = 1 / 35
Screen = Callable[[Image.Image, float], None]
"""Takes a picture, and the seconds for which it shows."""
_COLOUR = vizdoom.ScreenResolution.RES_640X480, vizdoom.ScreenFormat.RGB24
_AMBER, _WHITE = (255, 215, 67), (239, 239, 239)


class Show:
    """The marine's screen is small and grey, so a game in colour follows his with the same seed and keys."""

    def __init__(self) -> None:
        self._fight = game.start(*_COLOUR)
        self._font, self._title_font = ImageFont.load_default(26), ImageFont.load_default(48)

    def setup(self, doom: vizdoom.DoomGame) -> None:
        """For the dolls' game."""
        doom.set_screen_resolution(_COLOUR[0])
        doom.set_screen_format(_COLOUR[1])
        doom.set_render_weapon(False)
        self._dolls = doom

    def play(self, brain: df.Brain, turns: Iterable[Turn], seed: int, screens: list[Screen]) -> None:
        """Show an episode. The dolls decide the next turn while this one is shown, which keeps it smooth."""
        self._fight.set_seed(seed)
        self._fight.new_episode()
        shots = ((turn, self._shoot(brain)) for turn in turns)
        with ThreadPoolExecutor(1) as ahead:
            coming = ahead.submit(next, shots, None)
            while shot := coming.result():
                coming = ahead.submit(next, shots, None)
                for picture in self._pictures(*shot):
                    for screen in screens:
                        screen(picture, TIC)

    def _shoot(self, brain: df.Brain) -> Image.Image:
        brain.watch(draw=True)
        return Image.fromarray(self._dolls.get_state().screen_buffer)

    def _pictures(self, turn: Turn, dolls: Image.Image) -> Iterator[Image.Image]:
        """One for each tic of a turn."""
        backdrop = Image.new("RGB", SIZE)
        backdrop.paste(dolls, (PANEL[0], TOP))
        ImageDraw.Draw(backdrop).text(
            (SIZE[0] / 2, TOP / 2), "DOOM PLAYS DOOM", _AMBER, self._title_font, "mm"
        )
        self._caption(
            backdrop,
            0,
            "He sees the yellow box, small and grey",
            f"defend_the_center: {self._kills()} killed",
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
                fight = Image.fromarray(state.screen_buffer)
                ImageDraw.Draw(fight).rectangle(
                    [end * PANEL[0] // game.WIDTH for end in game.BAND], outline=_AMBER
                )
                picture.paste(fight, (0, TOP))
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
        pen.text((x, TOP + PANEL[1] + 38), heading, _AMBER, self._font, "mm")
        pen.text((x, TOP + PANEL[1] + 76), text, _WHITE, self._font, "mm")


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
        # A short stall is made up, but not a long one.
        due = max(due, time.monotonic() - game.TICS * TIC) + seconds

    try:
        yield show
    finally:
        pygame.display.quit()
