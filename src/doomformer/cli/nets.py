"""Commands on a user's own net."""

from pathlib import Path
from typing import Annotated

import typer

from doomformer.cli import many
from doomformer.cli.common import AsJson, NetArgument, Opt, Weights, plural, print_json
from doomformer.errors import InputError

commands = typer.Typer()
PANEL = "Your own net"


@commands.command(rich_help_panel=PANEL)
def build(
    net: NetArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MAP.pk3", help="Where to write it, as .pk3 or .wad.")
    ],
    samples: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Inputs for it to run through, as `run` reads them. They go into the map."
        ),
    ] = None,
    prompt: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A beginning for a language model. Give up to 6.")
    ] = None,
    temperature: Annotated[float, typer.Option(help="Of a language model's sampling.")] = 0.7,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="Default: the net's name.")] = None,
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Turn a net into a DOOM level, with a desk at which a player works its inputs and reads its answer."""
    import doomformer as df
    from doomformer.backend.engines import vizdoom_only
    from doomformer.exhibits.desk import writes_text
    from doomformer.exhibits.named import load_named
    from doomformer.files import check_output
    from doomformer.runtime.inputs import inputs_for

    check_output(output, net, *filter(None, [samples]))
    model = load_named(net)
    if samples and writes_text(model):
        raise InputError("a language model runs through beginnings; give --prompt in place of --samples")
    rows = inputs_for(model, samples)[0] if samples else None
    brain = df.build(
        model,
        opt,
        weights=weights,
        samples=rows,
        prompts=prompt or (),
        temperature=temperature,
        title=title or Path(net).stem,
    )
    brain.level.save(output)
    info, tics = brain.info, brain.netlist.tics
    obstacle = vizdoom_only(brain.netlist, brain.level.placement)
    if as_json:
        return print_json(
            {
                "wad": output,
                "dolls": info.dolls,
                "lines": info.lines,
                "tics_per_pass": tics,
                "vizdoom_only": obstacle,
            }
        )
    print(
        f"{output}: {plural(info.dolls, 'doll')}, {plural(info.lines, 'line')}, {plural(tics, 'tic')} a pass"
    )
    if obstacle:
        print(f"This map is for ViZDoom only: {obstacle}.")
    else:
        print(
            f"Play it with `doomformer play {output}`, or `gzdoom -iwad doom2.wad -file {output} +map MAP01`."
        )


@commands.command(rich_help_panel=PANEL, cls=many.WithRay)
def run(
    net: NetArgument,
    inputs: Annotated[
        Path,
        typer.Argument(
            metavar="INPUTS",
            help="A .npy or CSV file with one input a row; in its model's units for a converted net.",
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT.csv", help="Write the rows here, under a header."),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Report the accuracy against this column, by name or by number from 1."
        ),
    ] = None,
    clip: Annotated[bool, typer.Option("--clip", help="Clip what is past a converted net's range.")] = False,
    wad: Annotated[
        Path | None, typer.Option(metavar="MAP.wad", help="Run this file as it is. Give its build's --opt.")
    ] = None,
    workers: many.Workers = None,
    ray: many.Ray = None,
    tiles: many.Tiles = False,
    record: many.RecordFile = None,
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """Run a net in DOOM on a file of inputs, and print each one's class, if it has a name, and outputs."""
    import doomformer as df
    from doomformer.exhibits.named import load_named
    from doomformer.files import atomic, check_output
    from doomformer.nets.columns import listed
    from doomformer.parallel.many import compile_for, run_batch
    from doomformer.runtime import results
    from doomformer.runtime.inputs import inputs_for, unknown_categories

    if wad and (ray or record):
        raise InputError(
            "--wad runs a file on this machine and keeps no record; leave out --ray and --record"
        )
    if output:
        check_output(output, net, inputs, *filter(None, [wad, record]))
    model, pool = load_named(net), many.pool(workers, ray)
    rows, table = inputs_for(model, inputs, clip, label)
    if unknown := unknown_categories(model, table):
        typer.echo(f"The model knows no category {listed(unknown)}, and treats any such alike.", err=True)
    if wad:
        brain = df.compile(model, opt, weights=weights, mode=many.mode(tiles), wad=wad)
    else:
        brain = compile_for(pool, model, opt, weights, many.mode(tiles))
    judge = results.judge(model, table, brain.netlist.values["y"].shape) if label else None
    batch = run_batch(brain, rows, pool, many.wants_bar(), record, lambda _, y: results.notes(model, y))
    shown, verdict = results.shown(model, batch.outputs), judge(batch.outputs) if judge else {}
    if output:
        with atomic(output) as file:
            file.write(results.as_csv(**shown, header=True).encode())
    if as_json:
        return print_json(vars(batch) | shown | verdict)
    if not output:
        print(results.as_csv(**shown), end="")
    pace = f"{plural(batch.tics_per_pass, 'tic')} a pass{many.how(batch.maps, batch.workers, batch.resumed)}"
    typer.echo(f"{batch.exact:,} of {len(rows):,} exact, {pace}", err=True)
    if verdict:
        wording = (
            "accuracy {accuracy:.2%}: {correct:,} right"
            if "accuracy" in verdict
            else "RMS error {rms_error:.4g}"
        )
        typer.echo(wording.format(**verdict), err=True)
