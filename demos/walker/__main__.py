from dataclasses import dataclass
from typing import Annotated

import typer

import doomformer as df
from demos.brainlevel.lives import Show
from demos.brainlevel.options import Wad, Watch
from demos.walker.dungeon import generate
from demos.walker.explorer import policy
from demos.walker.level import Level
from doomformer.cli import AsJson, FilmFile, Opt, main, print_json, print_table, progress

app = typer.Typer(add_completion=False)
PATIENCE = 35 * 180
TEMPERATURE = 0.8


@dataclass(frozen=True)
class Walk:
    name: str
    rooms: int
    forks: int
    monsters: int
    visited: int
    kills: int
    health: int
    tics: int
    exact: int
    finished: bool


def walk(name: str, seed: int = 0, opt: int = 3, show: Show | None = None, output: Wad = None) -> Walk:
    level, show = Level(dungeon := generate(name)), show or Show()
    options = {"notes": [*level.notes, df.sense.monsters()], "setup": df.window if show.watch else None}
    with (
        df.Agent(policy(), level.sensors, level.actuators, level, seed=seed, opt=opt, **options) as agent,
        df.Film(agent.brain, show.film) as film,
    ):
        if output:
            agent.save(output)
        film.caption = name
        tics = [decision.sensed for decision in (agent.play if show.watch else agent.run)(PATIENCE)]
    if not tics:
        raise typer.Abort
    layout, last = (len(dungeon.rooms), dungeon.forks, tics[0]["monsters"]), tics[-1]
    visited = len({(tic["column"], tic["row"]) for tic in tics})
    counts = len(tics), agent.brain.info.passes
    return Walk(name, *layout, visited, last["kills"], last["health"], *counts, bool(last["finished"]))


@app.command()
def walker(
    levels: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="On N seeds in a row.")] = 1,
    seed: Annotated[int, typer.Option(min=0, max=2**30, help="For the name, and the game's dice.")] = 0,
    output: Wad = None,
    watch: Watch = False,
    film: FilmFile = None,
    opt: Opt = 3,
    as_json: AsJson = False,
) -> None:
    """A transformer names a level, Python builds it, and dolls walk it. A film or a WAD is of the first."""
    seeds = range(seed, seed + levels)
    with df.compile(df.Transformer.load("doomnames"), opt) as namer:
        names = [str(namer.generate("", TEMPERATURE, number)) for number in seeds]
    walks = [walk(names[0], seed, opt, Show(watch, film), output)]
    for name, number in progress(zip(names[1:], seeds[1:], strict=True), levels - 1, "Walking"):
        walks.append(walk(name, number, opt, Show(watch)))
    finished, decisions = sum(w.finished for w in walks), sum(w.tics for w in walks)
    exact = sum(w.exact for w in walks)
    if as_json:
        print_json({"levels": walks, "finished": finished / levels, "decisions": decisions, "exact": exact})
        return
    print_table(["level", "rooms seen", "kills", "health", "seconds", "end"], map(_row, walks))
    print(f"\nHe finished {finished} of {levels}. {exact:,} of {decisions:,} decisions exact")


def _row(w: Walk) -> list[object]:
    end = "exit" if w.finished else "lost" if w.tics == PATIENCE else "dead" if w.health <= 0 else "cut short"
    return [w.name, f"{w.visited}/{w.rooms}", f"{w.kills}/{w.monsters}", w.health, f"{w.tics / 35:.0f}", end]


if __name__ == "__main__":
    main(app, "python -m demos.walker")
