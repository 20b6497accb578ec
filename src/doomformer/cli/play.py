"""Levels to walk in."""

from pathlib import Path
from typing import Annotated

import typer

from doomformer.cli.common import AsJson, print_json

commands = typer.Typer()
PANEL = "Levels to walk in"
Port = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Another engine to use, such as gzdoom, in place of ViZDoom."),
]


@commands.command(rich_help_panel=PANEL)
def play(
    wad: Annotated[
        Path, typer.Argument(metavar="MAP", help="A PK3 or WAD that `build` or `museum build` wrote.")
    ],
    port: Port = None,
    as_json: AsJson = False,
) -> None:
    """Open a map in a window and walk around in it."""
    from doomformer.engine import window
    from doomformer.engine.ports import play_in_port
    from doomformer.wad.container import check_map

    check_map(wad)
    tics = None
    if port:
        play_in_port(port, wad)
    else:
        advice = f"{window.CONTROLS}. Click the window to give it the mouse."
        tics = window.play_map(wad, lambda: typer.echo(advice, err=True))
    if as_json:
        print_json({"wad": wad, "tics": tics})
