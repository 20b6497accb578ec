"""Film each exhibit and demo, and join the films into one. Needs the film extra."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

import doomformer as df
from doomformer.cli import main
from doomformer.cli.common import AsJson, print_json, progress
from doomformer.extras import require
from doomformer.files import atomic, check_output

SCENES = {
    "hello": "doomformer hello",
    "mnist": "doomformer mnist --digits 3",
    "draw": "doomformer draw --digit 7",
    "names": "doomformer demo --seed 1",
    "museum": "doomformer museum verify --no-names",
    "fly": "demos.flyloop",
    "marine": "demos.brainlevel --live --decisions 400",
}
FRAME = "scale=1280:720:force_original_aspect_ratio=decrease,pad=1280:720:-1:-1,setsar=1,fps=35"
app = typer.Typer(add_completion=False)


@app.command(help=__doc__)
def showreel(
    output: Annotated[Path, typer.Argument(metavar="OUT.mp4")] = Path("showreel.mp4"),
    scenes: Annotated[list[str] | None, typer.Option("--scene", help=f"Of {', '.join(SCENES)}.")] = None,
    seconds: Annotated[float, typer.Option(min=1, help="The most that a scene lasts.")] = 12,
    as_json: AsJson = False,
) -> None:
    scenes = scenes or list(SCENES)
    if unknown := [scene for scene in scenes if scene not in SCENES]:
        raise df.InputError(f"there is no scene {unknown[0]!r}; choose from {', '.join(SCENES)}")
    if output.suffix.lower() != ".mp4":
        raise df.InputError(f"a showreel is an MP4; name it {output.with_suffix('.mp4')}")
    check_output(output)
    require("imageio_ffmpeg", "film")
    from imageio_ffmpeg import get_ffmpeg_exe

    with tempfile.TemporaryDirectory() as scratch:
        inputs = []
        for scene in progress(scenes, len(scenes), "Filming"):
            run([sys.executable, "-m", *SCENES[scene].split(), "--film", f"{scratch}/{scene}.mp4"], scene)
            inputs += ["-t", str(seconds), "-i", f"{scratch}/{scene}.mp4"]
        joined = Path(scratch) / "showreel.mp4"
        fitted = "".join(f"[{scene}]{FRAME}[s{scene}];" for scene in range(len(scenes)))
        chain = "".join(f"[s{scene}]" for scene in range(len(scenes))) + f"concat=n={len(scenes)}"
        run([get_ffmpeg_exe(), *inputs, "-filter_complex", fitted + chain, joined], "joining")
        with atomic(output) as file:
            file.write(joined.read_bytes())
    if as_json:
        return print_json({"film": output, "scenes": scenes})
    print(f"{output}: {', '.join(scenes)}")


def run(command: list[str | Path], what: str) -> None:
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    if done.returncode:
        raise df.DoomformerError(f"{what} failed: {done.stderr.strip()[-500:]}")


if __name__ == "__main__":
    main(app, "python -m demos.showreel")
