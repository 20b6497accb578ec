"""DOOM as a computer."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from doomformer.cli.common import AsJson, Opt, Weights, plural, print_json, print_table, progress
from doomformer.errors import InputError

if TYPE_CHECKING:
    from doomformer.exhibits.machines import Run

commands = typer.Typer()
REMEDIES = {
    "overflow": "a number or the tape ran out of room; give more --bits, or print less",
    "bad address": "it went past the program or the memory; see that every path ends in a halt",
    "step limit": "it may be in a loop; if not, raise --max-steps",
}


@commands.command(rich_help_panel="Exhibits", no_args_is_help=True)
def machine(
    program: Annotated[
        str, typer.Argument(help="A counter program's name or file; `subleq`; or `list` to see the names.")
    ],
    arguments: Annotated[
        list[str] | None, typer.Argument(help="Its numbers. After `subleq`: names, files or `all`.")
    ] = None,
    blind: Annotated[bool, typer.Option("--blind", help="Read a counter machine only at the end.")] = False,
    max_steps: Annotated[int, typer.Option(min=1, max=10**7, metavar="N", help="Give up then.")] = 100_000,
    bits: Annotated[int, typer.Option(min=3, max=31, metavar="N", help="In a counter or a cell.")] = 16,
    cells: Annotated[int, typer.Option(min=3, max=1024, metavar="N", help="Of SUBLEQ's memory.")] = 128,
    random: Annotated[
        int, typer.Option(min=0, max=10**5, metavar="N", help="Run N random SUBLEQ programs.")
    ] = 0,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For --random.")] = 0,
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Run a program on a computer made of dolls: `machine multiply 7 9`, `machine subleq all`."""
    from doomformer.exhibits import machines as exhibit
    from doomformer.nets.machines.subleq import Subleq

    if program == "list":
        if as_json:
            return print_json({"programs": list(exhibit.listings())})
        return print(*(f"{row.command:<16} {row.description}" for row in exhibit.listings()), sep="\n")

    def bar(items: Sequence[object]) -> Iterable[object]:
        return progress(items, len(items), "Running")

    if program != "subleq":
        if random:
            raise InputError("--random is for SUBLEQ; write `machine subleq --random N`")
        numbers = [_number(argument) for argument in arguments or []]
        run = exhibit.run_counter(
            program,
            numbers,
            bits=bits,
            max_steps=max_steps,
            blind=blind,
            opt=opt,
            weights=weights,
            progress=bar,
        )
        if as_json:
            print_json(run)
        elif run.status == "halted":
            checked = "read once, exact" if blind and run.exact else f"{run.exact:,} exact"
            print(f"{_shown(run)}\n{plural(run.steps, 'step')} in {plural(run.tics, 'tic')}, {checked}")
        return _fail_unless_halted([run])

    if blind or bool(arguments) == bool(random):
        raise InputError("write `machine subleq` with names, files or `all`, or with --random N; not --blind")
    computer = Subleq(cells, bits)
    if random:
        programs, max_steps = (
            exhibit.random_programs(computer, random, seed),
            min(max_steps, exhibit.RANDOM_STEPS),
        )
    else:
        programs = exhibit.subleq_programs(arguments or [])
    runs = exhibit.run_subleq(computer, programs, max_steps=max_steps, opt=opt, weights=weights, progress=bar)
    _print_subleq(runs, bool(random), as_json)
    _fail_unless_halted([] if random else runs)


def _print_subleq(runs: list["Run"], random: bool, as_json: bool) -> None:
    totals = {field: sum(getattr(run, field) for run in runs) for field in ("steps", "tics", "exact")}
    if as_json:
        result = runs[0].result if len(runs) == 1 else {run.program: run.result for run in runs}
        return print_json({"result": result, **totals, "programs": runs})
    if random:
        print_table(["ending", "programs"], Counter(run.status for run in runs).most_common())
    else:
        print_table(["program", "steps", "result"], [[run.program, run.steps, _shown(run)] for run in runs])
    print("{steps:,} steps in {tics:,} tics of one map, {exact:,} exact".format(**totals))


def _number(argument: str) -> int:
    try:
        return int(argument)
    except ValueError:
        raise InputError(f"a counter cannot start at {argument!r}; give a whole number") from None


def _shown(run: "Run") -> str:
    if isinstance(run.result, dict):
        return ", ".join(f"{name} = {value}" for name, value in run.result.items())
    if isinstance(run.result, list):
        return " ".join(map(str, run.result))
    return run.status if run.result is None else str(run.result)


def _fail_unless_halted(runs: list["Run"]) -> None:
    for run in (stopped := [run for run in runs if run.status != "halted"]):
        where = f"{run.status} at address {run.pc} in step {run.steps:,}"
        print(f"error: {run.program} stopped: {where}: {REMEDIES[run.status]}", file=sys.stderr)
    if stopped:
        raise typer.Exit(1)
