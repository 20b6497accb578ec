"""DOOM reads digits."""

from pathlib import Path
from typing import Annotated

import typer

from doomformer.cli import many
from doomformer.cli.common import AsJson, FilmFile, Opt, Weights, plural, print_json
from doomformer.errors import InputError

commands = typer.Typer()
DRAWN = 4


@commands.command(rich_help_panel="Exhibits", cls=many.WithRay)
def mnist(
    digits: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, metavar="N", help="Read the first N test digits. Default: 20."),
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Read all 10,000 test digits.")] = False,
    images: Annotated[
        list[Path] | None,
        typer.Option("--image", metavar="FILE", help="Read a picture of a digit. May repeat."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="mlp|cnn|drawn",
            help="A 784-64-10 net, a CNN, or a CNN for drawings. Default: mlp, and drawn for --image.",
        ),
    ] = None,
    workers: many.Workers = None,
    ray: many.Ray = None,
    tiles: many.Tiles = False,
    record: many.RecordFile = None,
    film: FilmFile = None,
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Read handwritten digits in DOOM, with the net and its argmax in the map."""
    from doomformer.exhibits import mnist as exhibit
    from doomformer.exhibits.digits import sketch
    from doomformer.files import check_output

    if (digits is not None) + every + bool(images) > 1:
        raise InputError("give only one of --digits, --all and --image")
    if film:
        check_output(film, *images or [])
    net = exhibit.shipped_net(model or ("drawn" if images else "mlp"))
    sheet = (
        exhibit.from_pictures(images) if images else exhibit.from_test_set(None if every else digits or 20)
    )
    result = exhibit.read(
        net, sheet, opt, weights, many.mode(tiles), many.pool(workers, ray), many.wants_bar(), record
    )
    if film:
        exhibit.film(net, sheet, film)
    if as_json:
        return print_json(result)

    drawings = [sketch(pixels) for pixels in sheet.inputs[:DRAWN]]
    for name, drawing, read in zip(sheet.names, drawings, result.reads, strict=False):
        print("\n".join(line for line in drawing if line.strip()), f"\n{name}: DOOM reads {read}\n")
    if images:
        for name, read in zip(sheet.names[DRAWN:], result.reads[DRAWN:], strict=True):
            print(f"{name}: DOOM reads {read}")
    right = (
        "" if result.correct is None else f", {result.correct:,} right ({result.correct / result.digits:.2%})"
    )
    pace = f"{plural(result.tics_per_pass, 'tic')} a digit, {result.seconds:.1f} s"
    pace += many.how(result.maps, result.workers, result.resumed)
    print(f"{result.exact:,} of {result.digits:,} exact{right}, {pace}")
