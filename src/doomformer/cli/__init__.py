"""The `doomformer` command: argument parsing and printing only.

Each module with a `commands` is one group. They import the library inside their functions, so
that --help is quick. The names in `__all__` are public, for commands of one's own such as the demos.
"""

import json
import pkgutil
import sys
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup
from typer.main import get_command

from doomformer.cli.common import (
    AsJson,
    FilmFile,
    FilmSize,
    Opt,
    plural,
    print_json,
    print_table,
    progress,
    ticker,
)
from doomformer.cli.output import guarded_stdout
from doomformer.errors import DoomformerError, Mismatch, MismatchError
from doomformer.exhibits.verdict import all_exact
from doomformer.extras import require, require_posix
from doomformer.files import atomic

__all__ = [
    "AsJson",
    "FilmFile",
    "FilmSize",
    "Opt",
    "all_exact",
    "atomic",
    "main",
    "plural",
    "print_json",
    "print_table",
    "progress",
    "require",
    "ticker",
]

PANELS = ["Getting started", "Exhibits", "Levels to walk in", "Your own net", "Proof", "Measuring"]


class _InOrder(TyperGroup):
    """--help shows the panels in the order of their first commands."""

    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(
            self.commands, key=lambda name: PANELS.index(vars(self.commands[name])["rich_help_panel"])
        )


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"doomformer {version('doomformer')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """The options that come before any command."""


def application() -> typer.Typer:
    app = typer.Typer(
        name="doomformer",
        help="Turn an integer neural network into a DOOM level, and check every value that it computes.",
        no_args_is_help=True,
        add_completion=False,
        callback=_options,
        cls=_InOrder,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in pkgutil.iter_modules(__path__):
        if group := getattr(import_module(f"{__name__}.{module.name}"), "commands", None):
            app.add_typer(group)
    return app


def main(app: typer.Typer | None = None, name: str = "doomformer") -> None:
    """Run the command, or a demo's own, with errors as one message and no traceback."""
    try:
        with guarded_stdout():
            require_posix()
            command = get_command(app or application())
            _hide_the_type_of_flags(command)
            command(prog_name=name)
    except DoomformerError as error:
        _fail(str(error), error.mismatches if isinstance(error, MismatchError) else [])
    except OSError as error:
        _fail(f"{error}; check the free space and your permissions, in TMPDIR and the cache too", [])


def _fail(message: str, mismatches: list[Mismatch]) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    if "--json" in sys.argv:
        with suppress(DoomformerError), guarded_stdout():
            print(json.dumps({"error": message, "mismatches": [row._asdict() for row in mismatches]}))
    sys.exit(1)


def _hide_the_type_of_flags(command: Any, parent: Any = None) -> None:
    """Typer's help writes <bool> beside a flag, as if it took a value."""
    context = command.context_class(command, parent, **command.context_settings)
    for option in command.get_params(context):
        if getattr(option, "is_flag", False):
            option.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_the_type_of_flags(subcommand, context)
