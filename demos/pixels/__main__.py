import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

import doomformer as df
from demos.brainlevel.options import Watch
from demos.pixels.game import FIRST_TRAINING_SEED, TICS, DefendTheCenter
from doomformer.cli import AsJson, FilmFile, main, print_json, print_table, progress, require

app = typer.Typer(add_completion=False)
MOST_EPISODES = 1000


@dataclass
class Result:
    seeds: list[int] = field(default_factory=list)
    kills: list[int] = field(default_factory=list)
    float_kills: list[int] = field(default_factory=list)
    random_kills: list[int] = field(default_factory=list)
    decisions: int = 0
    exact: int = 0
    seconds: float = 0
    """By the clock, for the dolls' episodes: both games, the checks, and any film or window."""
    dolls: int = 0
    lines: int = 0
    conveyors: int = 0


@app.command()
def pixels(
    episodes: Annotated[
        int, typer.Option(min=1, max=MOST_EPISODES, metavar="N", help="On N seeds in a row.")
    ] = 1,
    seed: Annotated[
        int, typer.Option(min=0, max=FIRST_TRAINING_SEED - MOST_EPISODES, help="Of the first episode.")
    ] = 0,
    decisions: Annotated[
        int | None, typer.Option(min=1, max=10_000, metavar="N", help="End each episode after so many.")
    ] = None,
    watch: Watch = False,
    film: FilmFile = None,
    as_json: AsJson = False,
) -> None:
    """Dolls play defend_the_center from its screen. A film is of the first episode."""
    require("torch", "torch")
    result = play(range(seed, seed + episodes), decisions, watch, film)
    print_json(result) if as_json else _print(result)


def play(seeds: range, decisions: int | None, watch: bool, film: Path | None) -> Result:
    """Closing the window ends the run. Every player's last episode is then cut at that decision."""
    from demos.pixels import cinema, players, show  # they need torch

    result = Result()
    with ExitStack() as stack:
        window = [stack.enter_context(show.window())] if watch else []
        reel = [stack.enter_context(df.Montage(film, show.SIZE)).picture] if film else []
        scene = stack.enter_context(closing(show.Show())) if watch or film else None
        scenery = {"world": cinema.build, "setup": scene.setup} if scene else {}
        brain = stack.enter_context(df.compile(players.converted(), mode="map", **scenery))
        game, dolls = stack.enter_context(DefendTheCenter()), players.Dolls(brain)
        lengths: list[int] = []

        def turns(seed: int) -> Iterator[players.Turn]:
            for turn in islice(players.episode(game, dolls, seed), decisions):
                result.kills[-1], lengths[-1] = turn.kills, lengths[-1] + 1
                yield turn

        brain.start()
        start = time.perf_counter()
        try:
            for seed in progress(seeds, len(seeds), "Playing"):
                result.seeds.append(seed)
                result.kills.append(0)
                lengths.append(0)
                if screens := window + reel * (seed == seeds[0]):
                    scene.play(brain, turns(seed), seed, screens)
                else:
                    list(turns(seed))
            limits = [decisions] * len(lengths)
        except show.WindowClosed:
            limits = [decisions] * (len(lengths) - 1) + lengths[-1:]
        result.decisions = sum(lengths)
        result.seconds, result.exact = time.perf_counter() - start, dolls.exact
        result.dolls, result.lines, result.conveyors = (
            brain.info.dolls,
            brain.info.lines,
            brain.info.conveyors,
        )
        floats = players.in_floats()
        for seed, limit in zip(result.seeds, limits, strict=True):
            for kills, player in (result.float_kills, floats), (result.random_kills, players.at_random(seed)):
                *_, last = islice(players.episode(game, player, seed), limit)
                kills.append(last.kills)
    return result


def _print(result: Result) -> None:
    columns = result.kills, result.float_kills, result.random_kills
    rows = list(zip(result.seeds, *columns, strict=True))
    means = [("mean", *(f"{fmean(kills):.1f}" for kills in columns))] * (len(rows) > 1)
    print_table(["seed", "kills by dolls", "by floats", "at random"], rows + means)
    took, allowed = 1000 * result.seconds / result.decisions, 1000 * TICS / 35
    print(f"\n{result.exact:,} of {result.decisions:,} decisions exact, by {result.dolls:,} dolls")
    print(f"A decision took {took:.0f} ms, and real time allows {allowed:.0f}")


if __name__ == "__main__":
    main(app, "python -m demos.pixels")
