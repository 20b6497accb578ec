"""What thinking slowly costs him."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

import doomformer as df
from demos.brainlevel.arena import Arena
from demos.brainlevel.lives import Show, aimbot_score, enlist, fight
from demos.brainlevel.options import Lives, PlotFile, Seed, Watch, numbers
from demos.brainlevel.plot import plot_kills
from demos.brainlevel.wall import Wall
from doomformer.cli import AsJson, FilmFile, Opt, main, plural, print_json, print_table

app = typer.Typer(add_completion=False, no_args_is_help=True)
LONGEST = 3500


@dataclass(frozen=True)
class Point:
    delay: int
    """Tics from sensing to acting."""
    kills: list[int]
    tics: list[int]


@dataclass(frozen=True)
class Sweep:
    points: list[Point]
    teacher_kills: list[int]
    decisions: int
    exact: int
    plot: Path | None


@app.callback()
def brainlive() -> None:
    """Experiments on the marine of demos.brainlevel, against demons that move."""


@app.command()
def sweep(
    delays: Annotated[str, typer.Option(metavar="TICS", help="His own is 1.")] = "1,2,3,4,6,10,18,35,774",
    lives: Lives = 3,
    plot: PlotFile = Path("brainlive.png"),
    seed: Seed = 0,
    watch: Watch = False,
    film: FilmFile = None,
    opt: Opt = 3,
    as_json: AsJson = False,
) -> None:
    """Plot kills against the delay from sensing to acting. A film shows the middle delay."""
    waits, net = numbers(delays, "--delays"), df.load("doomplayer")
    if not 1 <= waits[0] <= waits[-1] <= LONGEST:
        raise df.InputError(f"--delays is {delays}; give tics from 1 to {LONGEST:,}")
    scores = []
    for wait in waits:
        show = Show(watch, film if wait == waits[len(waits) // 2] else None, f"{plural(wait, 'tic')} late")
        with enlist(net, Arena(seed), extras=Wall(), delay=wait - 1, watch=watch, opt=opt) as agent:
            scores.append(fight(agent, lives, show=show))
    teacher = aimbot_score(Arena(seed), lives)
    if plot:
        title, label = "A slow brain is a dead marine", "tics from sensing to acting (35 a second)"
        plot_kills(plot, title, label, waits, [s.kills for s in scores], teacher.mean_kills, log=True)
    points = [Point(wait, score.kills, score.tics) for wait, score in zip(waits, scores, strict=True)]
    totals = sum(score.decisions for score in scores), sum(score.exact for score in scores)
    result = Sweep(points, teacher.kills, *totals, plot)
    print_json(result) if as_json else _print(result)


def _print(result: Sweep) -> None:
    print_table(
        ["delay", "kills a life", "seconds a life"],
        [[p.delay, f"{fmean(p.kills):.1f}", f"{fmean(p.tics) / 35:.1f}"] for p in result.points],
    )
    print(f"\nThe aimbot kills {fmean(result.teacher_kills):.1f}. The plot is {result.plot}")
    print(f"{result.exact:,} of {result.decisions:,} decisions exact")


if __name__ == "__main__":
    main(app, "python -m demos.brainlive")
