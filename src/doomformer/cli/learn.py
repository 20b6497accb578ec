"""DOOM learns."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from doomformer.cli.common import AsJson, Opt, Weights, plural, print_json, progress
from doomformer.errors import InputError

if TYPE_CHECKING:
    from doomformer.exhibits.learn import Lesson

commands = typer.Typer()
learn = typer.Typer(help="Train a net inside the map: its weights are dolls.", no_args_is_help=True)
commands.add_typer(learn, name="learn", rich_help_panel="Exhibits")

Steps = Annotated[int, typer.Option(min=1, max=200_000, metavar="N", help="Examples to learn from.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="For everything that is random.")]


@learn.command()
def digits(
    steps: Steps = 1500,
    seed: Seed = 0,
    plot: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw the learning curve and the weights.")
    ] = None,
    opt: Opt = 3,
    weights: Weights = "auto",
    as_json: AsJson = False,
) -> None:
    """A perceptron starts from zero on 8×8 digits, and is then tested on 500 others."""
    from doomformer.exhibits import learn as exhibit
    from doomformer.files import check_output

    if plot:
        if plot.suffix.lower() != ".png":
            raise InputError(f"the plot is a PNG; name it {plot.stem}.png")
        check_output(plot)
        exhibit.check_plotting()
    lesson = exhibit.digits(
        steps, seed, opt, weights, lambda passes, total: progress(passes, total, "Learning")
    )
    if plot:
        exhibit.save_plot(lesson, plot)
    if as_json:
        return print_json(lesson)
    print(*exhibit.sketch_weights(lesson), "", sep="\n")
    _report(lesson, f"{lesson.accuracy:.1%} of {lesson.tested} held-out digits right")


@learn.command()
def xor(
    steps: Steps = 200, seed: Seed = 0, opt: Opt = 3, weights: Weights = "auto", as_json: AsJson = False
) -> None:
    """A 2-12-2 net learns exclusive-or from random weights, by integer backpropagation."""
    from doomformer.exhibits import learn as exhibit

    lesson = exhibit.xor(steps, seed, opt, weights, lambda passes, total: progress(passes, total, "Learning"))
    if as_json:
        return print_json(lesson)
    _report(lesson, f"{lesson.accuracy * lesson.tested:.0f} of {lesson.tested} cases right")


def _report(lesson: "Lesson", outcome: str) -> None:
    print("  step  guessed right")
    for step, share in lesson.curve:
        print(f"{step:>6,}  {share:>4.0%} {'█' * round(40 * share)}")
    pace = f"{plural(lesson.tics_per_step, 'tic')} a step, {lesson.seconds:.1f} s"
    print(f"\n{outcome}; {lesson.exact:,} of {plural(lesson.steps, 'step')} exact, {pace}")
