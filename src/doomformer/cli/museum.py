"""The museum."""

from pathlib import Path
from typing import Annotated

import typer

from doomformer.cli.common import AsJson, FilmFile, FilmSize, Opt, Weights, plural, print_json, print_table
from doomformer.cli.play import PANEL, Port
from doomformer.errors import InputError

commands = typer.Typer()
museum = typer.Typer(help="A level that explains itself, and needs no Python to play.", no_args_is_help=True)
commands.add_typer(museum, name="museum", rich_help_panel=PANEL)
Names = Annotated[bool, typer.Option(help="With the hall of names, which makes the map far larger.")]


@museum.command()
def build(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MAP.wad", help="Where to write the map.")
    ] = Path("museum.wad"),
    self_test: Annotated[
        bool, typer.Option("--self-test", help="Write the map that runs with no player and logs its dolls.")
    ] = False,
    names: Names = True,
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Write the museum."""
    from doomformer.exhibits.museum import visit
    from doomformer.files import check_output

    check_output(output)
    level = (visit.self_test(opt, weights, names) if self_test else visit.museum(opt, weights, names)).level
    level.save(output)
    if as_json:
        return print_json({"wad": output, "dolls": level.netlist.size, "lines": level.lines})
    print(f"{output}: {plural(level.netlist.size, 'doll')}, {plural(level.lines, 'line')}")
    print(f"Walk in with: doomformer play {output}")


@museum.command()
def verify(
    port: Port = None,
    film: FilmFile = None,
    size: FilmSize = "640x360",
    names: Names = True,
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Play the museum by key presses and check every value. With --port, run its self-test there."""
    from doomformer.exhibits.museum import visit

    if port and film:
        raise InputError("only ViZDoom can be filmed; leave out --port or --film")
    if port:
        verdict = visit.in_port(port, opt, weights, names)
    else:
        with visit.museum(opt, weights, names) as brain:
            verdict = visit.tour(brain, film, size)
    if as_json:
        return print_json(verdict)
    print_table(
        ["pads", "weight a→7", "scores", "reads"],
        (
            [row.pads, "-1" if row.mutated else "+1", " ".join(map(str, row.scores)), row.reads]
            for row in verdict.readings
        ),
    )
    for name in verdict.names:
        print(f"The hall of names wrote: {name}")
    print(f"All {verdict.dolls:,} dolls were exact in each of {verdict.tics:,} tics, in {verdict.engine}.")
