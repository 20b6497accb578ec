"""A game in a window, with a person at the keys.

The engine's own window follows the wall clock and runs extra tics after any stall, which nobody could check.
So the engine stays hidden and in step, and this window shows its frames and passes on the keys.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

import vizdoom
from PIL import Image, ImageDraw

from doomformer.engine.game import Game
from doomformer.errors import EngineError, GameOver, InputError
from doomformer.world import art

T = TypeVar("T")
TICS_A_SECOND = 35
CONTROLS = (
    "WASD or arrows move, the mouse looks, E or Space uses, Ctrl or a click fires, "
    "1 to 7 choose a weapon, Tab shows the map, Esc quits"
)
_BINDINGS = {
    "forward": ("w", "up"),
    "back": ("s", "down"),
    "left": ("a",),
    "right": ("d",),
    "run": ("left shift", "right shift"),
    "fire": ("left ctrl", "right ctrl", "mouse"),
    "use": ("e", "space"),
}
_COMMANDS = {
    **{str(slot): f"slot {slot}" for slot in range(1, 8)},
    "wheel up": "weapprev",
    "wheel down": "weapnext",
}
"""What a tap on a key says to the console."""
_MAP_KEYS = {"tab", "=", "-"}
_MOUSE_BUTTONS = {4: "wheel up", 5: "wheel down"}
_AGAIN = {"space", "e", "return"}
_KEY_TURN, _MOUSE_TURN = 4.0, 0.12
"""Degrees a tic, and degrees a pixel."""


def window(doom: vizdoom.DoomGame) -> None:
    """The `setup` of a game that is to be played: its frames are large and in colour."""
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        raise EngineError("there is no display to open a window on; run this on a desktop, or set DISPLAY")
    doom.set_screen_resolution(vizdoom.ScreenResolution.RES_1280X720)
    doom.set_screen_format(vizdoom.ScreenFormat.RGB24)
    doom.set_render_messages(False)
    doom.set_render_hud(True)
    doom.set_automap_buffer_enabled(True)
    doom.add_game_args("+con_scaletext 1 +am_colorset 1")


def play(game: Game, tic: Callable[[], T]) -> Iterator[T]:
    """Calls `tic`, which must draw, 35 times a second until the window is closed or the level ends.

    A game that is only to be read takes no keys.
    """
    if game.doom.get_screen_format() != vizdoom.ScreenFormat.RGB24:
        raise InputError("this game draws no frames to show; compile it with setup=df.window")
    with closing(_Screen(game)) as screen:
        yield from _tics(screen, game, tic)


def play_map(wad: Path, started: Callable[[], object]) -> int:
    """Until the window is closed. After a death or the exit the level can start again. Gives its tics."""
    with Game(wad, window) as game, closing(_Screen(game)) as screen:
        started()
        tics = 0
        while True:
            tics += sum(1 for _ in _tics(screen, game, lambda: game.advance(draw=True)))
            if screen.quit or not screen.ask_again(game.doom.is_player_dead()):
                return tics
            game.restart()


def _tics(screen: "_Screen", game: Game, tic: Callable[[], T]) -> Iterator[T]:
    due, held, on_map, zoom = time.monotonic(), None, False, 1.5
    _draw_map(game, on_map, zoom)
    with suppress(GameOver):
        while (hands := screen.hands()) is not None:
            if not game.read_only:
                if hands != held:
                    keys, turn, look = held = hands
                    game.press(*keys, turn=turn, look=look)
                for key in screen.tapped & _COMMANDS.keys():
                    game.send(_COMMANDS[key].encode())
            if screen.tapped & _MAP_KEYS:
                on_map ^= "tab" in screen.tapped
                zoom *= 1.5 ** (("=" in screen.tapped) - ("-" in screen.tapped))
                _draw_map(game, on_map, zoom := min(max(zoom, 0.03), 12))
            result = tic()
            if state := game.doom.get_state():
                picture = state.automap_buffer if on_map else None
                screen.show((state.screen_buffer if picture is None else picture).data)
            yield result
            # After a stall, go on from now instead of racing to catch up.
            due = max(due + 1 / TICS_A_SECOND, time.monotonic() - 0.1)
            time.sleep(max(0, due - time.monotonic()))


def _draw_map(game: Game, wanted: bool, zoom: float) -> None:
    """The automap looks at every line, so it is drawn only while it shows. The game does not feel this."""
    if game.doom.is_automap_buffer_enabled():
        game.doom.send_game_command(f"viz_automap {wanted:d}")
        game.doom.send_game_command(f"viz_am_scale {zoom}")


class _Screen:
    def __init__(self, game: Game) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        import pygame  # which takes a fifth of a second

        size = game.doom.get_screen_width(), game.doom.get_screen_height()
        self._pygame, self._size = pygame, size
        self._pixels = memoryview(bytes(3 * size[0] * size[1]))
        self.quit = False
        self.tapped: set[str] = set()
        """The keys that went down between the last two calls of `hands`."""
        self._down: set[str] = set()
        try:
            pygame.display.init()
            pygame.display.set_mode(size, pygame.RESIZABLE)
            if pygame.display.get_driver() == "offscreen":
                raise pygame.error("the display does not answer")
        except pygame.error as error:
            self.close()
            raise EngineError(f"cannot open a window: {error}; run this on a desktop") from error
        pygame.display.set_caption(f"Doomformer: {CONTROLS}")

    def hands(self) -> tuple[list[str], float, float] | None:
        """The game's keys that are down, and how far to turn and look. None when it is time to quit."""
        pygame, turn, look = self._pygame, 0.0, 0.0
        pressed, self.tapped = set(self._down), set()
        for event in pygame.event.get():
            button = _MOUSE_BUTTONS.get(getattr(event, "button", 0), "mouse")
            key = pygame.key.name(event.key) if hasattr(event, "key") else button
            if event.type == pygame.QUIT or key == "escape":
                self.quit = True
                return None
            if event.type == pygame.MOUSEBUTTONDOWN and not pygame.event.get_grab():
                pygame.event.set_grab(True)
                pygame.mouse.set_visible(False)
            elif event.type in (pygame.KEYDOWN, pygame.MOUSEBUTTONDOWN):
                self._down.add(key)
                self.tapped.add(key)
            elif event.type in (pygame.KEYUP, pygame.MOUSEBUTTONUP):
                self._down.discard(key)
            elif event.type == pygame.MOUSEMOTION and pygame.event.get_grab():
                turn, look = turn - _MOUSE_TURN * event.rel[0], look - _MOUSE_TURN * event.rel[1]
        pressed |= self.tapped  # so that a tap between two tics counts
        turn += _KEY_TURN * (("left" in pressed) - ("right" in pressed))
        look += _KEY_TURN * (("page up" in pressed) - ("page down" in pressed))
        return [name for name, keys in _BINDINGS.items() if pressed.intersection(keys)], turn, look

    def ask_again(self, died: bool) -> bool:
        """Say over the last frame that the level has ended, and wait for a key."""
        last = Image.frombytes("RGB", self._size, bytes(self._pixels))
        picture = Image.blend(last, Image.new("RGB", self._size, (127, 0, 0) if died else art.BLACK), 0.6)
        pen, (width, height) = ImageDraw.Draw(picture), self._size
        title = "YOU DIED" if died else "LEVEL FINISHED"
        art.write(pen, title, (0, 0.3 * height, width, 0.45 * height), art.AMBER)
        art.write(pen, "Space plays again. Esc quits.", (0, 0.5 * height, width, 0.56 * height), art.WHITE)
        while self.hands() is not None:
            if self.tapped & _AGAIN:
                return True
            self.show(memoryview(picture.tobytes()))
            time.sleep(0.05)
        return False

    def show(self, pixels: memoryview) -> None:
        pygame, self._pixels = self._pygame, pixels
        frame, surface = pygame.image.frombuffer(pixels, self._size, "RGB"), pygame.display.get_surface()
        assert surface
        place = frame.get_rect().fit(surface.get_rect())
        surface.blit(frame if place.size == self._size else pygame.transform.scale(frame, place.size), place)
        pygame.display.flip()

    def close(self) -> None:
        self._pygame.display.quit()
