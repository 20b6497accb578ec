"""The drawing pad."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from doomformer.cli.common import AsJson, FilmFile, FilmSize, Opt, Weights, plural, print_json
from doomformer.cli.play import PANEL
from doomformer.errors import InputError

if TYPE_CHECKING:
    from doomformer.exhibits.draw.visits import Answer

commands = typer.Typer()


class Variant(StrEnum):
    plain = "plain"
    small = "small"
    slanted = "slanted"


@commands.command(rich_help_panel=PANEL)
def draw(
    digit: Annotated[
        int | None, typer.Option(min=0, max=9, help="Have the marine walk this digit, with no window.")
    ] = None,
    variant: Annotated[Variant, typer.Option(help="How he walks it.")] = Variant.plain,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="MAP.wad", help="Only write the level.")
    ] = None,
    film: FilmFile = None,
    size: FilmSize = "640x360",
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Walk a digit on the floor, and the dolls read it as you go.

    In the window, WASD walks, Ctrl or the left mouse button paints, E presses a switch, and Esc quits.
    """
    from doomformer.exhibits.draw import visits
    from doomformer.exhibits.draw.strokes import strokes_of
    from doomformer.exhibits.draw.studio import open_studio
    from doomformer.files import check_output

    if output:
        if digit is not None or film:
            raise InputError("--output only writes the level; leave out --digit and --film")
        check_output(output)
        brain = open_studio(opt, weights=weights)
        brain.level.save(output)
        if as_json:
            return print_json({"wad": output, "dolls": brain.info.dolls, "lines": brain.info.lines})
        return print(f"Wrote {output}: {brain.info.dolls:,} dolls and {brain.info.lines:,} lines.")

    if digit is None:
        visit = visits.play(opt, film, size, (lambda _: None) if as_json else _show, weights)
        if as_json:
            return print_json(visit)
        return print(f"{plural(visit.tics, 'tic')} at {visit.tics_per_second:.1f} a second, all exact.")

    with open_studio(opt, weights=weights) as brain:
        result = visits.walk(brain, strokes_of(digit, variant), film, size)
    if as_json:
        return print_json(result)
    _show(result)
    print(
        f"All {result.checked_per_tic:,} values, pixels included, were exact in each of {result.tics} tics."
    )
    print(f"After USE, the host sent {result.writes_after_use} writes and {result.reads_after_use} reads.")


def _show(answer: "Answer") -> None:
    from doomformer.exhibits.digits import SIDE, sketch

    print(f"┌{'─' * SIDE}┐", *(f"│{line}│" for line in sketch(answer.pixels)), f"└{'─' * SIDE}┘", sep="\n")
    print(f"DOOM reads {answer.reads}. Scores: {' '.join(map(str, answer.scores))}", flush=True)
