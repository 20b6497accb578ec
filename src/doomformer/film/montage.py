"""Several films and title cards as one film."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

from PIL import Image, ImageOps

from doomformer.engine.camera import Size
from doomformer.engine.window import TICS_A_SECOND
from doomformer.errors import InputError
from doomformer.extras import require
from doomformer.files import PathLike
from doomformer.film import captions
from doomformer.film.footage import seconds_a_tic
from doomformer.film.reel import check_size, open_reel


class Montage:
    """Within its `with` block, add cards, pictures and films in their order. Films need the film extra."""

    def __init__(self, path: PathLike, size: Size = (1280, 720)) -> None:
        self._path, self._size, self._cleanup = path, check_size(size), ExitStack()

    def __enter__(self) -> Self:
        self._reel = self._cleanup.enter_context(open_reel(self._path, self._size))
        return self

    def card(self, title: str, text: str = "", seconds: float = 3) -> None:
        self._reel(captions.card(self._size, title, text), seconds)

    def picture(self, picture: Image.Image, seconds: float) -> None:
        """One of your own, scaled to fit."""
        self._reel(ImageOps.pad(picture.convert("RGB"), self._size, Image.Resampling.BILINEAR), seconds)

    def add(self, film: PathLike, speed: float = 1, seconds: float | None = None) -> None:
        """The whole of a film, or so much of it as lasts `seconds` at this speed."""
        require("imageio_ffmpeg", "film")
        from imageio_ffmpeg import read_frames

        length = seconds_a_tic(speed)
        options = ["-r", str(TICS_A_SECOND), *(["-t", str(seconds * speed)] if seconds else [])]
        with closing(read_frames(str(Path(film).absolute()), output_params=options)) as frames:
            try:
                size = next(frames)["size"]
            except OSError as error:
                raise InputError(f"cannot read a film from {film}; give a .gif or an .mp4") from error
            for pixels in frames:
                self.picture(Image.frombytes("RGB", size, pixels), length)

    def __exit__(self, *error: Any) -> None:
        self._cleanup.__exit__(*error)
