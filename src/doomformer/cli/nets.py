"""Commands on a user's own net."""

from pathlib import Path
from typing import Annotated

import typer

from doomformer.cli import many
from doomformer.cli.common import AsJson, NetArgument, Opt, plural, print_json
from doomformer.errors import InputError

commands = typer.Typer()
PANEL = "Your own net"


@commands.command(rich_help_panel=PANEL)
def build(
    net: NetArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MAP.wad", help="Where to write the map.")
    ],
    opt: Opt = 3,
    as_json: AsJson = False,
) -> None:
    """Turn a net into a DOOM level."""
    import doomformer as df
    from doomformer.backend.engines import vizdoom_only
    from doomformer.files import check_output

    check_output(output, net)
    brain = df.compile(df.load(net), opt, mode="map")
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


@commands.command(rich_help_panel=PANEL, cls=many.WithRay)
def run(
    net: NetArgument,
    inputs: Annotated[
        Path,
        typer.Argument(
            metavar="INPUTS", help="A .npy or CSV file with one input a row; floats for a converted net."
        ),
    ],
    wad: Annotated[
        Path | None, typer.Option(metavar="MAP.wad", help="Run this file as it is. Give its build's --opt.")
    ] = None,
    workers: many.Workers = None,
    ray: many.Ray = None,
    tiles: many.Tiles = False,
    record: many.RecordFile = None,
    opt: Opt = 3,
    as_json: AsJson = False,
) -> None:
    """Run a net in DOOM on a file of inputs, and print one row of outputs for each."""
    import doomformer as df
    from doomformer.parallel.many import run_batch
    from doomformer.runtime.inputs import inputs_for

    if wad and (ray or record):
        raise InputError(
            "--wad runs a file on this machine and keeps no record; leave out --ray and --record"
        )
    model, crew = df.load(net), many.crew(workers, ray)
    rows = inputs_for(model, inputs)
    brain = df.compile(model, opt, mode=many.mode(tiles), wad=wad)
    batch = run_batch(brain, rows, crew, many.wants_bar(), record)
    outputs = model.decode(batch.outputs) if isinstance(model, df.Converted) else batch.outputs
    if as_json:
        return print_json({**vars(batch), "outputs": outputs})
    for row in outputs:
        print(",".join(map(str, row.ravel().tolist())))
    pace = f"{plural(batch.tics_per_pass, 'tic')} a pass{many.how(batch.maps, batch.workers, batch.resumed)}"
    typer.echo(f"{batch.exact:,} of {len(rows):,} exact, {pace}", err=True)
