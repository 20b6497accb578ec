"""Measuring speed."""

from typing import Annotated

import typer

from doomformer.cli.common import AsJson, Opt, Weights, print_json, print_table, progress
from doomformer.errors import InputError
from doomformer.text import duration, gigabytes

commands = typer.Typer()
bench = typer.Typer(invoke_without_command=True)
commands.add_typer(bench, name="bench", rich_help_panel="Measuring")


@bench.callback()
def calls(
    context: typer.Context,
    seconds: Annotated[float, typer.Option(min=0, help="How long to time each net's calls and batches.")] = 2,
    large: Annotated[
        bool, typer.Option("--large", help="Add three nets of up to 3.7 million weights.")
    ] = False,
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Time builds, loads, checked calls and batches, the last two also as multiples of plain NumPy."""
    if context.invoked_subcommand:
        return None
    from doomformer.exhibits.bench import measure, workloads

    cases = workloads(large)
    results = [measure(case, opt, weights, seconds) for case in progress(cases, len(cases), "Timing")]
    if as_json:
        return print_json({"results": results})
    print_table(
        ["net", "dolls", "lines", "conveyors", "maps", "tics", "memory", "peak", "a weight"],
        [
            [
                row.name,
                *(f"{count:,}" for count in (row.dolls, row.lines, row.conveyors, row.maps, row.tics)),
                *(f"{megabytes:,.0f} MB" for megabytes in (row.memory_mb, row.peak_mb)),
                f"{row.bytes_a_weight:,.0f} B",
            ]
            for row in results
        ],
    )
    print()
    print_table(
        ["net", "build", "load", "first answer", "NumPy", "call", "×", "row of a batch", "×"],
        [
            [
                row.name,
                *(f"{seconds:.2f} s" for seconds in (row.build_seconds, row.load_seconds, row.first_seconds)),
                f"{row.numpy_seconds * 1e6:,.1f} µs",
                f"{row.call_seconds * 1e3:.2f} ms",
                f"{row.times_numpy:.0f}",
                f"{row.row_seconds * 1e3:.3f} ms",
                f"{row.row_times_numpy:.0f}",
            ]
            for row in results
        ],
    )


@bench.command()
def stages(
    kind: Annotated[str | None, typer.Option(help="Only mlp, cnn, transformer or spiking.")] = None,
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Time every stage through the library and the command, at a usual size and at ten times that."""
    from doomformer.exhibits.stopwatch import CASES, KINDS, time_case

    if not (cases := [case for case in CASES if kind in (None, case.kind)]):
        raise InputError(f"there is no kind {kind!r}; choose from {', '.join(KINDS)}")
    results = [time_case(case, opt, weights) for case in progress(cases, len(cases), "Timing")]
    if as_json:
        return print_json({"results": results})
    for way in "library", "command":
        laps = [getattr(result, way) for result in results]
        names = list(dict.fromkeys(name for lap in laps for name in lap))
        rows = [
            [
                f"{result.kind} ×{result.scale}",
                f"{result.lines:,}",
                *(duration(lap[n]) if n in lap else "" for n in names),
            ]
            for result, lap in zip(results, laps, strict=True)
        ]
        print_table([way, "lines", *names], rows)
        print()


@bench.command()
def models(
    nets: Annotated[
        list[str] | None,
        typer.Argument(metavar="NET...", help="Nets, or Hugging Face names. Default: stories260k."),
    ] = None,
    passes: Annotated[int, typer.Option(min=1, help="How many to time after the first.")] = 16,
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Time whole models, such as distilbert/distilgpt2, and measure their memory."""
    from doomformer.exhibits.models import measure

    results = [measure(name, passes, opt, weights) for name in nets or ["stories260k"]]
    if as_json:
        return print_json({"results": results})
    print_table(
        [
            "model",
            "maps",
            "lines",
            "conveyors",
            "memory",
            "a weight",
            "convert",
            "first pass",
            "a pass",
            "× NumPy",
        ],
        [
            [
                row.name,
                *(f"{count:,}" for count in (row.maps, row.lines, row.conveyors)),
                gigabytes(row.memory_bytes),
                f"{row.bytes_a_weight:,.0f} B",
                *map(duration, (row.convert_seconds, row.first_seconds, row.pass_seconds)),
                f"{row.times_numpy:,.0f}",
            ]
            for row in results
        ],
    )
