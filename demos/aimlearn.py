"""A perceptron whose weights are dolls starts blank, and learns to aim in one game."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import doomformer as df
from demos.brainlevel import marine
from demos.brainlevel.arena import Arena
from demos.brainlevel.lives import Show, aimbot_score, enlist, fight
from demos.brainlevel.options import Lives, PlotFile, Seed, Wad, Watch
from demos.brainlevel.plot import plot_kills
from doomformer import acs
from doomformer.cli import AsJson, FilmFile, Opt, main, print_json, print_table

app = typer.Typer(add_completion=False)
NO_LABEL = -1
FEATURES = [*df.sense.bearing().bands(-11, -3, 4, 12).flags(), df.sense.distance().bands(df.sense.FAR)]
"""Which of five sectors the nearest demon is in, and whether there is none."""


@dataclass(frozen=True)
class Result:
    kills: list[int]
    teacher_kills: list[int]
    lessons: list[int]
    """The labels that he was given in each life."""
    weights: list[list[int]]
    """At the end: a row for each action."""
    decisions: int
    exact: int
    plot: Path | None


def lessons(every: int) -> df.sense.Sensor:
    """What the aimbot would do, but only once in so many tics. It never takes the controls."""

    def read(around: df.sense.Surroundings) -> acs.Value:
        label = marine.AIMBOT.measure(around)
        with around.script.if_(acs.timer() % every):
            around.script.set(label, NO_LABEL)
        return label

    return df.sense.Sensor("label", read, NO_LABEL, marine.AIMBOT.hi)


@app.command()
def aimlearn(
    lives: Lives = 5,
    every: Annotated[
        int, typer.Option(min=1, max=2**30, metavar="TICS", help="From one label to the next.")
    ] = 70,
    plot: PlotFile = Path("aimlearn.png"),
    seed: Seed = 0,
    output: Wad = None,
    watch: Watch = False,
    film: FilmFile = None,
    opt: Opt = 3,
    as_json: AsJson = False,
) -> None:
    """He starts with every weight at 0, and dolls learn from the aimbot's labels as he lives and dies."""
    net = df.Perceptron(len(FEATURES), len(marine.ACTIONS), limit=7)
    taught, weights = [0] * lives, net.weights

    def note(decision: df.Decision) -> None:
        nonlocal weights
        weights = decision.values["weights"]
        taught[decision.sensed["life"] - 1] += decision.sensed["label"] != NO_LABEL

    with enlist(net, Arena(seed), [*FEATURES, lessons(every)], watch=watch, opt=opt) as agent:
        if output:
            agent.save(output)
        score = fight(agent, lives, show=Show(watch, film, "He learns to aim"), each=note)
    teacher, lived = aimbot_score(Arena(seed), len(score.kills)), range(1, len(score.kills) + 1)
    if plot:
        plot_kills(
            plot, "Learning to aim in one game", "life", lived, [[n] for n in score.kills], teacher.mean_kills
        )
    result = Result(score.kills, teacher.kills, taught, weights.tolist(), score.decisions, score.exact, plot)
    if as_json:
        print_json(result)
        return
    print_table(
        ["life", "labels", "kills", "aimbot"], zip(lived, taught, score.kills, teacher.kills, strict=False)
    )
    print(f"\n{result.exact:,} of {result.decisions:,} decisions exact, with all weights. The plot is {plot}")


if __name__ == "__main__":
    main(app, "python -m demos.aimlearn")
