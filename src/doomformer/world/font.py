"""The pixel font of signs and films: two sizes of X11's bold "fixed", with each letter cut to its width."""

import unicodedata
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from doomformer.arrays import Bools
from doomformer.errors import InputError

_HEIGHTS = {"9x15B": 15, "7x13B": 13}
_FULLEST = "9x15B"


class Font(NamedTuple):
    """A face, with each of its pixels drawn as a square of `scale`."""

    face: str
    scale: int

    @property
    def height(self) -> int:
        return _HEIGHTS[self.face] * self.scale

    def width(self, text: str) -> int:
        return len(_line(self.face, text)[0]) * self.scale

    def render(self, text: str) -> Image.Image:
        """One line, as a mask."""
        return Image.fromarray(_line(self.face, text).repeat(self.scale, 0).repeat(self.scale, 1))

    def wrap(self, text: str, width: float) -> list[str]:
        """Lines that are broken at spaces. A word that is too long gets a line of its own."""
        lines = []
        for paragraph in text.split("\n"):
            first, *words = paragraph.split() or [""]
            lines.append(first)
            for word in words:
                if self.width(longer := f"{lines[-1]} {word}") <= width:
                    lines[-1] = longer
                else:
                    lines.append(word)
        return lines


def fonts(text: str, height: float) -> list[Font]:
    """Those that have all of a text's letters, from the tallest within a height. There is at least one."""
    letters = set(_tidy(text))
    if lacking := sorted(letters - _glyphs(_FULLEST).keys()):
        raise InputError(
            f"the font has no {lacking[0]!r} (U+{ord(lacking[0]):04X}), which is in {text[:40]!r}; "
            "keep to Latin, Greek and Cyrillic letters and common symbols"
        )
    faces = [face for face in _HEIGHTS if letters <= _glyphs(face).keys()]
    sizes = [Font(face, scale) for face in faces for scale in range(1, int(height) // _HEIGHTS[face] + 1)]
    # The narrow face's M and W look like an H, so it only fills the gaps between the smallest sizes.
    sizes = [font for font in sizes if font.face == _FULLEST or font.scale <= 2]
    return sorted(sizes, key=lambda font: -font.height) or [Font(faces[-1], 1)]


def drawable(text: str) -> str:
    """With a question mark for each character that the font lacks, for names that were not meant as signs."""
    known = _glyphs(_FULLEST)
    return "".join(c if c in known or c.isspace() else "?" for c in unicodedata.normalize("NFC", text))


def _tidy(text: str) -> str:
    return "".join(" " if c.isspace() else c for c in unicodedata.normalize("NFC", text))


@lru_cache(4096)
def _line(face: str, text: str) -> Bools:
    glyphs = _glyphs(face)
    return np.hstack([glyphs[letter] for letter in _tidy(text) or " "])[:, :-1]


@cache
def _glyphs(face: str) -> dict[str, Bools]:
    """Each ends in one blank column. Digits keep one width, so that a number does not jump as it counts."""
    with np.load(Path(__file__).with_name("font.npz")) as file:
        cells = {chr(code): cell for code, cell in zip(file[f"{face} codes"], file[face], strict=True)}
    glyphs = {}
    for letter, cell in cells.items():
        (inked,) = (cells["0"] if letter in "123456789" else cell).any(0).nonzero()
        left, right = (inked[0], inked[-1] + 1) if inked.size else (0, cell.shape[1] // 2)
        glyphs[letter] = np.pad(cell[:, left:right], ((0, 0), (0, 1)))
    return glyphs
