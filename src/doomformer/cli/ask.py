"""DOOM answers questions about itself."""

import sys
from typing import Annotated

import typer

from doomformer.cli.common import AsJson, Opt, Weights, plural, print_json, ticker

commands = typer.Typer()


@commands.command(rich_help_panel="Exhibits")
def ask(
    question: Annotated[list[str], typer.Argument(metavar="QUESTION", help='Such as "what does iddqd do".')],
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Ask a two-layer transformer in DOOM a question about DOOM.

    It knows the cheats; each monster's health, speed, mass, pain chance and drop; each weapon's ammo and
    slot; what pickups give and how long power-ups last; the names of maps, episodes and skills; episode 1's
    par times; the bosses; and who made the games and when. Its facts are model-written.
    """
    from doomformer.exhibits import ask as exhibit

    with ticker("Loading the map"):
        result = exhibit.ask(" ".join(question), opt, weights)
    if as_json:
        return print_json(result)
    print(result.answer, flush=True)
    pace = f"{plural(result.tokens, 'token')} at {plural(result.tics_per_token, 'tic')} each, all exact"
    print(f"Read as: {' '.join(result.words) or 'nothing'}. {pace}, {result.seconds:.1f} s", file=sys.stderr)
