"""Film the exhibits and demos, and join the films into one. Needs the film extra."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

import doomformer as df
from doomformer.cli import AsJson, FilmSize, main, print_json, progress


class Scene(NamedTuple):
    command: str
    """What follows `python -m`. It takes --film, and {size} stands for the film's."""
    title: str
    text: str
    speed: float = 1


SCENES = {
    "desk": Scene(
        "demos.opening --size {size}",
        "MARINES READ A DIGIT",
        "Each marine in the pit is one number of a neural network. The game itself does the sums.",
    ),
    "draw": Scene(
        "doomformer draw --digit 3 --size {size}",
        "DRAW A DIGIT",
        "The marine paints with his feet. A neural network of voodoo dolls reads it in every tic.",
    ),
    "marine": Scene(
        "demos.brainlevel --live --decisions 400 --size {size}",
        "HIS BRAIN IS THE LEVEL",
        "Nobody is at the keys. A transformer of dolls turns the marine and shoots.",
    ),
    "pixels": Scene(
        "demos.pixels --decisions 130",
        "DOOM PLAYS DOOM",
        "He learnt from reward, and sees only the screen. The dolls of a second DOOM choose his keys.",
    ),
    "fly": Scene(
        "demos.flyloop --size {size}",
        "A FRUIT FLY'S NEURONS",
        "668 neurons of a real fly's wiring move the marine. Then a demon comes.",
    ),
    "hello": Scene(
        "doomformer hello",
        "HOW IT WORKS",
        "A doll's place on his lane is a number. When he crosses a line, it pushes other dolls by a weight.",
        speed=2.5,
    ),
    "mnist": Scene(
        "doomformer mnist --digits 2",
        "HANDWRITTEN DIGITS",
        "The same with MNIST, seen from above and slowed to a layer at a time.",
        speed=1.5,
    ),
    "names": Scene(
        "doomformer demo --seed 1",
        "A TRANSFORMER NAMES A LEVEL",
        "Its attention and its memory are dolls too. It writes a letter a tic.",
        speed=2,
    ),
    "museum": Scene(
        "doomformer museum verify --no-names --size {size}",
        "BRAIN SURGERY",
        "One switch turns one weight, and a seven reads as a one.",
    ),
}
OPENING = "DOOMFORMER", "Neural networks, computed by a DOOM level."
ENDING = "EVERY VALUE EXACT", "Each tic that you saw was checked against NumPy."
app = typer.Typer(add_completion=False)


@app.command(help=__doc__)
def showreel(
    output: Annotated[Path, typer.Argument(metavar="OUT.mp4")] = Path("showreel.mp4"),
    scenes: Annotated[list[str] | None, typer.Option("--scene", help=f"Of {', '.join(SCENES)}.")] = None,
    seconds: Annotated[float | None, typer.Option(min=1, help="Cut each scene after so long.")] = None,
    size: FilmSize = "1280x720",
    as_json: AsJson = False,
) -> None:
    scenes = scenes or list(SCENES)
    if unknown := [name for name in scenes if name not in SCENES]:
        raise df.InputError(f"there is no scene {unknown[0]!r}; choose from {', '.join(SCENES)}")
    with df.Montage(output, size) as montage, tempfile.TemporaryDirectory() as scratch:
        montage.card(*OPENING, seconds=2)
        for name in progress(scenes, len(scenes), "Filming"):
            scene, film = SCENES[name], Path(scratch, f"{name}.mp4")
            shoot(scene.command.format(size="{}x{}".format(*size)), film)
            montage.card(scene.title, scene.text)
            montage.add(film, scene.speed, seconds)
        montage.card(*ENDING)
    if as_json:
        return print_json({"film": output, "scenes": scenes})
    print(f"{output}: {', '.join(scenes)}")


def shoot(command: str, film: Path) -> None:
    words = [sys.executable, "-m", *command.split(), "--film", str(film)]
    done = subprocess.run(words, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    if done.returncode:
        raise df.DoomformerError(f"`python -m {command}` failed: {done.stderr.strip()[-500:]}")


if __name__ == "__main__":
    main(app, "python -m demos.showreel")
