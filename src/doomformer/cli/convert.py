"""A float model becomes a net."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from doomformer.cli.common import AsJson, print_json
from doomformer.cli.nets import PANEL
from doomformer.errors import InputError

commands = typer.Typer()
Tolerance = Annotated[
    float | None,
    typer.Option(help="The share of decisions that may differ, or of a regression's range. Default: 0.01."),
]
Task = Annotated[str | None, typer.Option(help="classify or regress. Default: tell from the outputs.")]
OutputName = Annotated[str | None, typer.Option(help="Which of the model's outputs to convert.")]
Dt = Annotated[float | None, typer.Option(help="The time step that a NIR graph was trained with.")]
Context = Annotated[
    int | None,
    typer.Option(min=1, help="The positions of a Hugging Face model. Default: 64, or 32 for a large one."),
]
MODELS, PICKLES = (".onnx", ".nir"), (".pt", ".pth", ".pkl", ".pickle", ".joblib")


@commands.command(rich_help_panel=PANEL)
def convert(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="An .onnx or .nir file, or a Hugging Face name or folder.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="NET.npz", help="Where to write the net.")
    ],
    calib: Annotated[
        Path | None, typer.Option(metavar="X.npy", help="A few hundred typical inputs, as .npy or CSV.")
    ] = None,
    task: Task = None,
    tolerance: Tolerance = None,
    class_names: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="A classifier's classes, in the order of its outputs.")
    ] = None,
    output_name: OutputName = None,
    levels: Annotated[int | None, typer.Option(help="Set every activation's levels by hand.")] = None,
    dt: Dt = None,
    context: Context = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Also draw the report.")] = None,
    as_json: AsJson = False,
) -> None:
    """Turn a float model into the smallest integer net that behaves like it."""
    import doomformer as df
    from doomformer.extras import require
    from doomformer.files import check_output
    from doomformer.runtime.sizing import announced, needs

    check_output(output, model, calib or model)
    if plot:
        require("matplotlib", "film")
        check_output(plot, model, calib or model, output)
    source, x = read_model(model, calib)
    has_report = model.suffix.lower() != ".nir" and not isinstance(source, str)
    if plot and not has_report:
        raise InputError("this kind of model has no report to draw; leave out --plot")
    if x is None and has_report:
        raise InputError("converting needs a few hundred typical inputs; give them with --calib")
    names = class_names and [name.strip() for name in class_names.split(",")]
    options = given(
        task=task,
        tolerance=tolerance,
        class_names=names,
        output=output_name,
        levels=levels,
        dt=dt,
        context=context,
    )
    net = announced(source, x, **options)
    report = net.quantization_report(x.values[:2_000]) if isinstance(net, df.Converted) else None
    net.save(output)
    if report and plot:
        report.plot(plot)
    plan = df.plan(net)
    if as_json:
        return print_json(
            {"net": output, **(vars(report) if report else {}), "plan": plan, "needs": needs(plan)}
        )
    print(f"{report or net}\n{needs(plan)}\nWrote {output}.")


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def read_model(path: Path, calib: Path | None) -> tuple[Any, Any]:
    """What `df.convert` takes: the model, and its calibration data or None."""
    from doomformer.extras import require
    from doomformer.runtime.inputs import read_inputs
    from doomformer.runtime.pretrained import is_pretrained
    from doomformer.runtime.table import Wanted

    if is_pretrained(str(path)):
        return str(path), calib and read_inputs(calib, None).values
    if path.suffix.lower() in PICKLES:
        raise InputError(f"loading {path} could run any code; export it to ONNX, or use df.convert in Python")
    if path.suffix.lower() == ".nir":
        from doomformer.frontends.nir_import import input_shape, load

        graph = load(path)
        return graph, calib and read_inputs(
            calib, None if calib.suffix.lower() == ".npy" else input_shape(graph)
        ).values
    for module in ("onnx", "onnxruntime"):
        require(module, "onnx")
    from doomformer.frontends import onnx

    shape = onnx.sample_shape(model := onnx.load(path))
    has_trees = any(node.op_type.startswith("TreeEnsemble") for node in model.graph.node)
    wanted = Wanted(math.prod(shape or ()), onnx.feature_names(model), gaps=has_trees)
    return model, calib and read_inputs(calib, shape, wanted)
