"""Planning for large nets, and measuring what the plans rest on."""

from pathlib import Path
from typing import Annotated

import typer

from doomformer.cli import convert, many
from doomformer.cli.bench import bench
from doomformer.cli.common import AsJson, Opt, Weights, print_json, print_table, progress
from doomformer.text import duration, gigabytes

commands = typer.Typer()
Seconds = Annotated[float, typer.Option(min=0, help="How long each timing runs.")]


@commands.command(rich_help_panel="Your own net")
def plan(
    net: Annotated[
        str,
        typer.Argument(metavar="NET", help="A .npz, a shipped model's name, or a model that convert takes."),
    ],
    inputs: Annotated[
        Path | None,
        typer.Option("--inputs", "--calib", metavar="FILE", help="Typical inputs. Default: random ones."),
    ] = None,
    count: Annotated[
        bool, typer.Option("--count", help="Build even a large circuit: slower, closer.")
    ] = False,
    task: convert.Task = None,
    tolerance: convert.Tolerance = None,
    output_name: convert.OutputName = None,
    dt: convert.Dt = None,
    context: convert.Context = None,
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Say what a net or a float model would take in one map and in tiles. No game starts."""
    import doomformer as df
    from doomformer.runtime.inputs import inputs_for
    from doomformer.runtime.pretrained import is_pretrained

    if Path(net).suffix.lower() in convert.MODELS + convert.PICKLES or is_pretrained(net):
        model, rows = convert.read_model(Path(net), inputs)
    else:
        model = df.load(net)
        rows = inputs_for(model, inputs, clip=True)[0] if inputs else None
    options = convert.given(task=task, tolerance=tolerance, output=output_name, dt=dt, context=context)
    result = df.plan(model, rows, opt, count, weights, **options)
    if as_json:
        return print_json(result)
    print(result)


@commands.command(rich_help_panel="Measuring")
def tune(
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing: compare plans with runs of 14 other nets.")
    ] = False,
    cpu: Annotated[bool, typer.Option("--cpu", help="Count CPU time, for a machine that is busy.")] = False,
    seconds: Seconds = 1,
    as_json: AsJson = False,
) -> None:
    """Measure this machine's cost constants, which `plan` uses from then on."""
    from doomformer.exhibits import tune as tuning
    from doomformer.machine import cores

    if not check:
        costs = tuning.fit(progress(tuning.FITTED, len(tuning.FITTED), "Timing"), seconds, cpu)
        saved = costs.save()
        if as_json:
            return print_json({"file": saved, "costs": costs})
        return print(f"Timed {len(tuning.FITTED)} nets. The constants are in {saved}.")

    # On several cores, the CPU time of tiles is not what a plan predicts.
    trials = [trial for trial in tuning.UNSEEN if not (cpu and trial.mode == "tiles" and cores() > 1)]
    rows = [tuning.compare(trial, seconds, cpu) for trial in progress(trials, len(trials), "Timing")]
    shown = {"memory_bytes": gigabytes, "load_seconds": duration, "pass_seconds": duration}
    errors = {what: tuning.rms_error([getattr(row, what) for row in rows]) for what in shown}
    if as_json:
        return print_json({"nets": rows, "rms_error": errors})
    print_table(
        ["net", "memory: plan", "run", "load: plan", "run", "pass: plan", "run"],
        [[row.name, *(show(v) for what, show in shown.items() for v in getattr(row, what))] for row in rows],
    )
    print("\nRoot-mean-square error: memory {:.0%}, load {:.0%}, pass {:.0%}.".format(*errors.values()))


@bench.command(cls=many.WithRay)
def tiles(
    digits: Annotated[
        int | None, typer.Option(min=8, max=10_000, metavar="N", help="Default: 2,000, or 20 with --dense.")
    ] = None,
    workers: Annotated[
        list[int] | None, typer.Option(min=1, metavar="N", help="May repeat. Default: 1, 2, 4 ... the cores.")
    ] = None,
    dense: Annotated[bool, typer.Option("--dense", help="A dense 784-2048-1024-10 net, in tiles.")] = False,
    ray: many.Ray = None,
    as_json: AsJson = False,
) -> None:
    """Throughput on digits by number of workers, in one map and in tiles, and on Ray too if asked."""
    from doomformer.exhibits.scaling import throughput, workload
    from doomformer.machine import cores

    net, inputs = workload(dense, digits or (20 if dense else 2000))
    counts = workers or ([1] if dense else sorted({cores(), *(2**k for k in range(cores().bit_length()))}))
    runs = [
        (many.mode(cut), many.pool(count, address))
        for cut in ([True] if dense else [False, True])
        for address in dict.fromkeys([None, ray])
        for count in counts
    ]
    results = [throughput(net, inputs, *run) for run in progress(runs, len(runs), "Timing")]
    if as_json:
        return print_json({"results": results})
    print_table(
        [
            "backend",
            "maps",
            "lines",
            "workers",
            "exact",
            "whole run",
            "steady",
            "CPU an input",
            "the parent's",
        ],
        [
            [
                *(
                    row.backend,
                    row.maps,
                    f"{row.lines:,}",
                    row.workers,
                    f"{row.exact:,}",
                    duration(row.seconds),
                ),
                *(
                    f"{row.steady_per_second:,.1f}/s",
                    duration(row.cpu_seconds_per_input),
                    duration(row.parent_seconds_per_input),
                ),
            ]
            for row in results
        ],
    )


@bench.command()
def idle(seconds: Seconds = 1, as_json: AsJson = False) -> None:
    """The CPU time and memory of maps in which nothing moves."""
    from doomformer.exhibits import scaling

    sizes = scaling.IDLE_SIZES
    results = [scaling.idle(size, seconds) for size in progress(sizes, len(sizes), "Timing")]
    if as_json:
        return print_json({"results": results})
    print_table(
        ["dolls", "lines", "memory", "tic", "checked pass", "core while paused"],
        [
            [
                *(f"{row.dolls:,}", f"{row.lines:,}", gigabytes(row.memory_bytes)),
                *(duration(row.tic_seconds), duration(row.pass_seconds), f"{row.paused_share:.1%}"),
            ]
            for row in results
        ],
    )
