"""The options and the printing that commands share."""

import dataclasses
import itertools
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from doomformer.text import Table
from doomformer.text import plural as plural

T = TypeVar("T")


def _weights(choice: str) -> str:
    if choice not in ("auto", "lines", "conveyors"):
        raise typer.BadParameter(f"{choice!r} is not auto, lines or conveyors")
    return choice


AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Opt = Annotated[
    int,
    typer.Option(min=0, max=3, help="0: a layer a tic. 1: one tic. 2: circuit passes. 3: tuned placement."),
]
Weights = Annotated[
    Any,
    typer.Option(parser=_weights, metavar="auto|lines|conveyors", help="What carries the net's weights."),
]
NetArgument = Annotated[
    str, typer.Argument(metavar="NET", help="A .npz that net.save wrote, or a shipped model's name.")
]


def _filmable(path: Path | None) -> Path | None:
    if path is not None:
        from doomformer.film.reel import check_film

        check_film(path)
    return path


FilmFile = Annotated[
    Path | None, typer.Option("--film", metavar="PATH", callback=_filmable, help="Film it, as .gif or .mp4.")
]


def _film_size(text: str) -> tuple[int, int]:
    from doomformer.film.reel import check_size

    return check_size(text)


FilmSize = Annotated[Any, typer.Option("--size", parser=_film_size, metavar="WxH", help="Of the film.")]


def print_json(result: Any) -> None:
    """A dict or a dataclass, with any arrays and paths in it."""
    print(json.dumps(result, default=_plain))


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value.tolist() if hasattr(value, "tolist") else str(value)


def progress(items: Iterable[T], total: int, what: str) -> Iterator[T]:
    """The items, with a bar on stderr if that is a terminal."""
    if not sys.stderr.isatty():
        return iter(items)
    from rich.console import Console
    from rich.progress import track

    return iter(track(items, what, total, console=Console(stderr=True), transient=True))


@contextmanager
def ticker(what: str) -> Iterator[Callable[[], object]]:
    """For work of unknown length: call what it gives after each run, and a terminal shows the count."""
    from rich.console import Console

    runs = itertools.count(1)
    with Console(stderr=True).status(what, spinner="line") as status:
        yield lambda: status.update(f"{what}: {plural(next(runs), 'run')}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(Table(header, rows))
