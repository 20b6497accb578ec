"""The options of commands that can use many games."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

if TYPE_CHECKING:
    from doomformer.compiler.stages import Mode
    from doomformer.parallel.many import PoolOptions

_PANEL = "Many games"
_ADDRESS = re.compile(r"auto|local|.+:\d+")

Tiles = Annotated[
    bool,
    typer.Option(
        "--tiles", help="Cut the net into several maps even if one would do.", rich_help_panel=_PANEL
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="Copies of the net. Default: what the job and machine warrant.",
        rich_help_panel=_PANEL,
    ),
]
Ray = Annotated[
    str | None,
    typer.Option(
        metavar="[ADDRESS]",
        help="Use the Ray cluster at HOST:PORT, or start a local one.",
        rich_help_panel=_PANEL,
    ),
]
RecordFile = Annotated[
    Path | None,
    typer.Option(
        "--record",
        metavar="OUT.jsonl",
        help="Keep results as they arrive. The same command resumes from this file.",
        rich_help_panel=_PANEL,
    ),
]


class WithRay(TyperCommand):
    """Typer has no option whose value may be left out, so this fills in that of a bare --ray."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = [
            "--ray=local" if word == "--ray" and not _ADDRESS.fullmatch(following) else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, filled)


def pool(workers: int | None, ray: str | None) -> "PoolOptions":
    from doomformer.parallel.many import PoolOptions

    return PoolOptions(workers, "local" if ray is None else "ray", None if ray == "local" else ray)


def mode(tiles: bool) -> "Mode":
    return "tiles" if tiles else "auto"


def wants_bar() -> bool:
    return sys.stderr.isatty()


def how(maps: int, workers: int, resumed: int) -> str:
    """The end of a summary line: nothing for a plain run in one game."""
    parts = [f", {maps} maps"] * (maps > 1) + [f", {workers} workers"] * (workers > 1)
    return "".join(parts + [f", {resumed:,} from the record"] * (resumed > 0))
