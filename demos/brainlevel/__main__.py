from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

import typer

import doomformer as df
from demos.brainlevel import wall
from demos.brainlevel.arena import Arena
from demos.brainlevel.lives import Show, aimbot_score, enlist, fight
from demos.brainlevel.options import Lives, Seed, Wad, Watch, numbers
from doomformer.cli import AsJson, FilmFile, FilmSize, Opt, main, print_json, print_table

app = typer.Typer(add_completion=False)
FROZEN_DECISIONS = 700


class When(StrEnum):
    NEAR = "near"
    AHEAD = "ahead"


@dataclass(frozen=True)
class Result:
    kills: list[int]
    teacher_kills: list[int]
    tics: list[int]
    decisions: int
    exact: int
    actions: dict[str, int]
    lesioned_at: int | None
    """The first decision with units off."""
    dolls: int
    lines: int
    tics_per_second: float


@app.command()
def brainlevel(
    live: Annotated[bool, typer.Option("--live", help="Let the demons move.")] = False,
    lives: Lives = 1,
    decisions: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Stop after so many: {FROZEN_DECISIONS} without --live."),
    ] = None,
    lesion: Annotated[
        str | None, typer.Option(metavar="UNITS", help="Hidden units to switch off, such as 1,4,7.")
    ] = None,
    lesion_at: Annotated[
        int | None, typer.Option(min=0, max=2**30, metavar="N", help="From this decision.")
    ] = None,
    lesion_when: Annotated[
        When | None, typer.Option(help="From the first time that a demon is close, or in his sights.")
    ] = None,
    seed: Seed = 0,
    output: Wad = None,
    watch: Watch = False,
    film: FilmFile = None,
    size: FilmSize = "640x360",
    opt: Opt = 3,
    as_json: AsJson = False,
) -> None:
    """His brain is the level: a transformer of dolls turns the marine and shoots, in every tic."""
    if lives > 1 and not live:
        raise df.InputError("frozen demons never end a life; add --live, or leave out --lives")
    tics, net = decisions or (None if live else FROZEN_DECISIONS), df.load("doomplayer")
    neurons, whole = _wall(lesion, lesion_at, lesion_when), []
    policy = wall.with_gates(net) if lesion else net
    with enlist(policy, Arena(seed, live), extras=neurons, watch=watch, opt=opt) as agent:
        if output:
            agent.save(output)
        show = Show(watch, film, "His brain is the level", size)
        score = fight(
            agent, lives, tics, show, lambda tic: whole.append(not (lesion and wall.units_off(tic)))
        )
    if not score.kills:
        raise typer.Abort
    teacher = aimbot_score(Arena(seed, live), len(score.kills), tics)
    result = Result(
        *(score.kills, teacher.kills, score.tics, score.decisions, score.exact, score.actions),
        *(None if all(whole) else whole.index(False), agent.brain.info.dolls, agent.brain.info.lines),
        score.tics_per_second,
    )
    print_json(result) if as_json else _print(result)


def _wall(lesion: str | None, at: int | None, when: When | None) -> wall.Wall:
    if at is not None and when:
        raise df.InputError("a lesion has one cause; give --lesion-at or --lesion-when")
    if lesion is None:
        if at is not None or when:
            raise df.InputError("there are no units to switch off; add --lesion, such as --lesion 1,4,7")
        return wall.Wall()
    return wall.Wall(numbers(lesion, "--lesion"), wall.TRIGGERS[when] if when else wall.at_tic(at or 0))


def _print(result: Result) -> None:
    rows = zip(result.tics, result.kills, result.teacher_kills, strict=False)
    table = [[life, f"{tics / 35:.1f}", *kills] for life, (tics, *kills) in enumerate(rows, 1)]
    print_table(["life", "seconds", "kills", "aimbot"], table)
    if len(table) > 1 and sum(result.teacher_kills):
        print(f"\n{sum(result.kills) / sum(result.teacher_kills):.0%} of the aimbot's kills")
    if result.lesioned_at is not None:
        print(f"The level switched the units off at decision {result.lesioned_at}")
    print(
        f"{result.exact:,} of {result.decisions:,} decisions exact, {result.tics_per_second:.0f} a second, "
        f"by {result.dolls} dolls on {result.lines:,} lines"
    )


if __name__ == "__main__":
    main(app, "python -m demos.brainlevel")
