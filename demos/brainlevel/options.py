"""The options that the marine's demos share."""

from pathlib import Path
from typing import Annotated

import typer

import doomformer as df
from doomformer.cli import require

Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Where demons appear, and the game's dice.")]
Watch = Annotated[bool, typer.Option("--watch", help="Open a window, at 35 tics a second.")]
Lives = Annotated[int, typer.Option(min=1, max=1000, metavar="N")]
Wad = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Also save the level, as .pk3 or .wad. It plays by itself."),
]


def _plottable(path: Path | None) -> Path | None:
    if path and (path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir()):
        raise df.InputError(f"cannot plot to {path}; give a .png, .svg or .pdf in a folder that exists")
    require("matplotlib", "film")
    return path


PlotFile = Annotated[
    Path | None, typer.Option(metavar="PATH", callback=_plottable, help="A .png, .svg or .pdf.")
]


def numbers(text: str, what: str) -> list[int]:
    """Such as "1,4,7"."""
    words = text.replace(",", " ").split()
    if not words or not all(word.isdecimal() for word in words):
        raise df.InputError(f"{what} is {text!r}; give whole numbers from 0 up, such as 1,4,7")
    return sorted({int(word) for word in words})
