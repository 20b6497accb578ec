"""Film the README's loop: the marine draws digits at the desk of mnist-cnn, and the dolls read them."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import doomformer as df
from doomformer import acs
from doomformer.cli import FilmFile, FilmSize, main

# Places are in the pixels of the desk's board, east and up from the marine's eye.
DISTANCE, PAD, CLEAR = 420, np.array([-80, -34]), np.array([422, -13])
PEN_SPEED, PITCH = 7, 15
DRAWINGS = [
    # A 1 that becomes a 7, and a 3 that becomes an 8.
    [[(30, 58), (-14, -64)], [(30, 58), (-40, 58)]],
    [
        [(-26, 50), (0, 62), (28, 48), (26, 20), (-4, 2), (30, -16), (32, -48), (0, -64), (-30, -50)],
        [(-30, -50), (-32, -22), (-4, 2), (-30, 24), (-26, 50)],
    ],
]
app = typer.Typer(add_completion=False)


class Hand:
    """Aims with the mouse and presses FIRE, as a player does."""

    def __init__(self, brain: df.Brain) -> None:
        self._brain, self._angles = brain, np.zeros(2)
        marine = df.Pilot(brain)
        marine.wait(4)  # until the level has tilted his view
        marine.face(90)

    def aim(self, at: df.Floats, *keys: str) -> None:
        angles = np.degrees([-math.atan2(at[0], DISTANCE), math.atan2(at[1], math.hypot(at[0], DISTANCE))])
        (turn, look), self._angles = angles - self._angles, angles
        self._brain.press(*keys, turn=turn, look=look)
        self._brain.watch()

    def draw(self, corners: df.Floats) -> None:
        self.aim(corners[0])
        lengths = np.append(0, np.cumsum(np.hypot(*np.diff(corners, axis=0).T)))
        for along in np.linspace(0, lengths[-1], int(lengths[-1] / PEN_SPEED)):
            self.aim(np.array([np.interp(along, lengths, axis) for axis in corners.T]), "fire")
        for _ in range(6):
            self.aim(corners[-1])

    def click(self, at: df.Floats) -> None:
        for keys in (), ("fire",), (), (), (), (), (), ():
            self.aim(at, *keys)


def add_tripod(world: df.World) -> None:
    """A camera at the marine's eye. It holds still while he aims, which keeps a GIF small."""
    tid, script = world.site.tag(), world.every_tic()
    world.thing("camera", world.player["x"], world.player["y"], 90, id=tid, height=41, arg0=PITCH)
    script.special(acs.Special.CHANGE_CAMERA, tid, 1)
    script.hud("", id=1)  # the crosshair


@app.command(help=__doc__)
def opening(
    film: FilmFile = Path("opening.gif"),
    size: FilmSize = "1024x576",
    speed: Annotated[float, typer.Option(help="1 is the game's own.")] = 0.55,
) -> None:
    with df.build(df.load("mnist-cnn"), title="DOOMFORMER") as desk:
        net, furnish = desk.net, desk.level.builder
    brain = df.compile(net, world=lambda world: (furnish(world), add_tripod(world)))
    with brain, df.Film(brain, film, speed=speed, size=size, dolls=False, tics=135) as camera:
        camera.caption = f"{brain.info.dolls:,} marines are a convolutional network"
        hand = Hand(brain)
        for strokes in DRAWINGS:
            hand.click(CLEAR)
            for stroke in strokes:
                hand.draw(PAD + stroke)
                camera.hold(0.6)
    print(f"{film}: every doll was exact in each of {brain.info.passes} tics")


if __name__ == "__main__":
    main(app, "python -m demos.opening")
