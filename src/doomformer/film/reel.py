"""Frames into a GIF or an MP4. They are written as they come, so a long film takes no more memory."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory, gettempdir
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

from doomformer.engine.camera import Size
from doomformer.engine.game import IWAD
from doomformer.engine.window import TICS_A_SECOND
from doomformer.errors import DoomformerError, InputError
from doomformer.extras import require
from doomformer.files import PathLike, atomic, check_output
from doomformer.wad.container import read_wad

Reel = Callable[[Image.Image, float], None]
"""Takes a frame, and the seconds for which it shows."""
SIZES = (320, 180), (640, 360), (800, 450), (1024, 576), (1280, 720), (1600, 900), (1920, 1080)
"""The wide screens that the engine can draw."""
_UNCHANGED = 255
"""The colour index that lets the frame before show through."""
_SHORTEST = 5
"""Hundredths of a second. Quicker frames would only double a GIF's size."""
_H264 = "-c:v libx264 -crf 22 -preset veryfast -pix_fmt yuv420p -movflags +faststart"


def check_film(path: PathLike) -> None:
    """Fail before the work if a film could not be written there."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".gif", ".mp4"):
        raise InputError(f"cannot tell what kind of film {path} is; end its name in .gif or .mp4")
    if suffix == ".mp4":
        require("imageio_ffmpeg", "film")
    check_output(path)


def check_size(size: object) -> Size:
    """A width and a height, or text such as "1280x720"."""
    for width, height in SIZES:
        if size in ((width, height), [width, height], f"{width}x{height}"):
            return width, height
    choices = ", ".join(f"{width}x{height}" for width, height in SIZES)
    raise InputError(f"a film's size is {size!r}; choose from {choices}")


@contextmanager
def open_reel(path: PathLike, size: Size) -> Iterator[Reel]:
    """The file appears when the block ends without an error."""
    check_film(path)
    with atomic(path) as file, (_gif if Path(path).suffix.lower() == ".gif" else _mp4)(file, size) as reel:
        yield reel


@contextmanager
def _gif(file: BinaryIO, size: Size) -> Iterator[Reel]:
    blank = Image.new("P", size)
    blank.putpalette(_palette().getpalette() or [])
    file.writelines(GifImagePlugin.getheader(blank, info={"loop": 0})[0])
    shown, owed = np.full(size[::-1], _UNCHANGED, np.uint8), 0.0

    def add(picture: Image.Image, seconds: float) -> None:
        nonlocal shown, owed
        owed += 100 * seconds
        if owed < _SHORTEST:
            return
        colours = np.asarray(picture.quantize(palette=_palette(), dither=Image.Dither.NONE))
        changed = colours != shown
        box = Image.fromarray(changed).getbbox() or (0, 0, 1, 1)
        patch = Image.fromarray(np.where(changed, colours, np.uint8(_UNCHANGED))).crop(box)
        options = {"duration": 10 * int(owed), "transparency": _UNCHANGED, "disposal": 1}
        file.writelines(GifImagePlugin.getdata(patch, box[:2], **options))
        shown, owed = colours, owed % 1

    yield add
    file.write(b";")


@contextmanager
def _mp4(file: BinaryIO, size: Size) -> Iterator[Reel]:
    owed = 0.0

    def add(picture: Image.Image, seconds: float) -> None:
        nonlocal owed
        owed += seconds * TICS_A_SECOND
        assert ffmpeg.stdin
        try:
            ffmpeg.stdin.writelines([picture.tobytes()] * (repeats := round(owed)))
        except BrokenPipeError:
            _finish(ffmpeg)
        owed -= repeats

    with TemporaryDirectory() as folder, _encoder(draft := Path(folder, "film.mp4"), size) as ffmpeg:
        yield add
        _finish(ffmpeg)
        with draft.open("rb") as finished:
            shutil.copyfileobj(finished, file)


def _encoder(draft: Path, size: Size) -> Popen[bytes]:
    """Takes RGB frames. imageio's own writer would pass over a film that a full disk cut short."""
    from imageio_ffmpeg import get_ffmpeg_exe

    source = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {TICS_A_SECOND} -i -"
    command = [get_ffmpeg_exe(), "-v", "error", *source.split(), *_H264.split(), str(draft)]
    # In a process group of its own it outlives Ctrl+C, which is one way to end a film.
    return Popen(command, stdin=PIPE, stderr=PIPE, process_group=0)


def _finish(ffmpeg: Popen[bytes]) -> None:
    complaints = ffmpeg.communicate()[1].decode(errors="replace").splitlines()
    if ffmpeg.returncode or complaints:
        cause = complaints[0] if complaints else "it was stopped"
        raise DoomformerError(
            f"ffmpeg could not finish the film in {gettempdir()} ({cause}); "
            "free some space there, or set TMPDIR to another folder"
        )


@cache
def _palette() -> Image.Image:
    """The game's own colours, but for the last."""
    palette = Image.new("P", (1, 1))
    palette.putpalette(dict(read_wad(IWAD))["PLAYPAL"][: 3 * _UNCHANGED])
    return palette
