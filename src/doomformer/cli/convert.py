"""A float model becomes a net."""

from pathlib import Path
from typing import Annotated

import typer

from doomformer.cli.common import AsJson, print_json
from doomformer.cli.nets import PANEL
from doomformer.errors import InputError

commands = typer.Typer()


@commands.command(rich_help_panel=PANEL)
def convert(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="The float or quantised model.")],
    calib: Annotated[
        Path, typer.Option(metavar="X.npy", help="A few hundred typical inputs, as .npy or CSV.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="NET.npz", help="Where to write the net.")
    ],
    task: Annotated[str, typer.Option(help="classify, regress, or auto to tell from the outputs.")] = "auto",
    output_name: Annotated[str | None, typer.Option(help="Which of the model's outputs to convert.")] = None,
    levels: Annotated[int | None, typer.Option(help="Set every activation's levels by hand.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Also draw the report.")] = None,
    as_json: AsJson = False,
) -> None:
    """Turn an ONNX model into the smallest integer net that behaves like it."""
    from doomformer.conversion import dispatch
    from doomformer.extras import require
    from doomformer.files import check_output
    from doomformer.runtime.inputs import read_inputs

    for module in ("onnx", "onnxruntime"):
        require(module, "onnx")
    from doomformer.frontends import onnx

    check_output(output, model, calib)
    if plot:
        require("matplotlib", "film")
        check_output(plot, model, calib, output)
    if model.suffix.lower() in (".pt", ".pth", ".pkl", ".joblib"):
        raise InputError(
            f"loading {model} could run any code; export it to ONNX, or use df.convert in Python"
        )
    source = onnx.load(model)
    x = read_inputs(calib, onnx.sample_shape(source))
    net = dispatch.convert(source, x, task=task, output=output_name, levels=levels)
    report = net.quantization_report(x.values[:2_000])
    net.save(output)
    if plot:
        report.plot(plot)
    if as_json:
        return print_json({"net": output, **vars(report)})
    print(f"{report}\nWrote {output}.")
