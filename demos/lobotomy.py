"""The fewest units that he cannot fight without. NumPy finds them, and he shoots them out in DOOM."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from math import atan2, comb, tau
from typing import Annotated

import numpy as np
import typer

import doomformer as df
from demos.brainlevel import marine, wall
from demos.brainlevel.arena import CENTRE, MARINE, NORTH_WALL, Arena
from demos.brainlevel.lives import Score, Show, enlist, fight
from demos.brainlevel.options import Seed, Wad, Watch
from doomformer import Ints, acs
from doomformer.cli import AsJson, FilmFile, Opt, main, print_json, print_table

app = typer.Typer(add_completion=False)
RANDOM_SCENES = 500
SHOTGUN, RELOAD, POINT_BLANK = df.act.Fire("shotgun"), 50, 72


@dataclass(frozen=True)
class Size:
    units: int
    sets: int
    pacifists: list[list[int]]


@dataclass(frozen=True)
class Result:
    scan: list[Size]
    lesion: list[int]
    """The units that were off once he had shot at the wall."""
    kills: int
    intact_kills: int
    actions: dict[str, int]
    decisions: int
    exact: int


def choices(net: df.Transformer, lesion: Sequence[int], scene: Ints) -> Iterator[int]:
    """The reference's actions for a sequence of tokens, with these units off."""
    patched = gated(net)
    step, rows = (
        patched.start_reference(),
        patched.rows(net.inputs(scene), df.intervene.zero(wall.SITE, unit=list(lesion)) if lesion else None),
    )
    return (int(step(row)["y"].argmax()) for row in rows)


@cache
def gated(net: df.Transformer) -> df.Patched:
    return df.Patched.able_to(net, wall.SITE)


def steady_scenes(net: df.Transformer) -> list[Ints]:
    return [np.full(net.context, token) for token in marine.POSSIBLE_TOKENS]


def scan(net: df.Transformer, seed: int) -> list[Size]:
    """All sets of 1, 2, ... units, up to the first size that has a pacifist: one who fires in no scene."""
    scenes = [
        *steady_scenes(net),
        *np.random.default_rng(seed).choice(marine.POSSIBLE_TOKENS, (RANDOM_SCENES, net.context)),
    ]

    def peaceful(lesion: Sequence[int]) -> bool:
        for at, scene in enumerate(scenes):
            if marine.FIRE in choices(net, lesion, scene):
                scenes.insert(0, scenes.pop(at))  # it is likely to catch the next set too
                return False
        return True

    units, sizes = net.sites[wall.SITE].size, []
    for size in range(1, units + 1):
        found = [list(lesion) for lesion in combinations(range(units), size) if peaceful(lesion)]
        sizes.append(Size(size, comb(units, size), found))
        if found:
            return sizes
    raise df.DoomformerError("he fires even with every hidden unit off; there is no such lesion")


def gentlest(net: df.Transformer, lesions: list[list[int]]) -> list[int]:
    """The one that changes the fewest choices."""

    def in_steady_scenes(lesion: Sequence[int]) -> Ints:
        return np.array([list(choices(net, lesion, scene)) for scene in steady_scenes(net)])

    intact = in_steady_scenes([])
    return min(lesions, key=lambda lesion: int(np.sum(in_steady_scenes(lesion) != intact)))


def shoot_wall(world: df.World, targets: Sequence[int], from_afar: bool) -> None:
    """Before the first life, a script puts him in front of each target and pulls the trigger."""
    script, clock, units = world.every_tic(), world.variable(), world.taps.find(wall.SITE).dolls.size
    with script.if_(clock < _opening(targets)):
        SHOTGUN.rest(world, script)
        for turn, unit in enumerate(targets):
            x = wall.niche_x(unit, units)
            stand = CENTRE if from_afar else (x, NORTH_WALL - POINT_BLANK)
            with script.if_(clock == turn * RELOAD + RELOAD // 2 * (turn > 0)):
                script.do(acs.set_actor_position(MARINE, *map(acs.fixed, stand), 0))
                script.do(
                    acs.set_actor_angle(MARINE, acs.fixed(atan2(NORTH_WALL - stand[1], x - stand[0]) / tau))
                )
            with script.if_(clock == (turn + 1) * RELOAD - 10):
                SHOTGUN.act(world, script)
        script.set(clock, clock + 1)


def _opening(targets: Sequence[int]) -> int:
    return len(targets) * RELOAD + RELOAD // 2


def operate(
    net: df.Transformer, targets: list[int], from_afar: bool, seed: int, opt: int, show: Show, output: Wad
) -> tuple[Score, list[int]]:
    """A life after the shots, and the units that they switched off."""
    arena, off = Arena(seed, opens_at=_opening(targets)), []
    before_life = df.sense.Sensor("waiting", lambda around: arena.life.measure(around) == 0)

    def theatre(world: df.World) -> None:
        wall.Wall(shootable=before_life)(world)
        shoot_wall(world, targets, from_afar)

    with enlist(
        wall.with_gates(net), arena, extras=theatre, awake=arena.life, watch=show.watch, opt=opt
    ) as agent:
        if output:
            agent.save(output)
        score = fight(agent, 1, show=show, each=lambda decision: off.append(wall.units_off(decision)))
    return score, off[-1]


@app.command()
def lobotomy(
    blast: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="UNIT",
            help="No scan: fire once at this unit from afar, and let the pellets choose.",
        ),
    ] = None,
    seed: Seed = 0,
    output: Wad = None,
    watch: Watch = False,
    film: FilmFile = None,
    opt: Opt = 3,
    as_json: AsJson = False,
) -> None:
    """Find the smallest lesion that makes him a pacifist. He shoots its switches, and the demons come."""
    net = df.Transformer.load("doomplayer")
    if blast is not None and blast >= (units := net.sites[wall.SITE].size):
        raise df.InputError(f"there is no unit {blast}; choose from 0 to {units - 1}")
    sizes = scan(net, seed) if blast is None else []
    targets = gentlest(net, sizes[-1].pacifists) if blast is None else [blast]
    score, lesion = operate(net, targets, blast is not None, seed, opt, Show(watch, film, "Lobotomy"), output)
    with enlist(net, Arena(seed), opt=opt) as agent:
        intact = fight(agent, 1)
    result = Result(
        sizes, lesion, sum(score.kills), sum(intact.kills), score.actions, score.decisions, score.exact
    )
    print_json(result) if as_json else _print(result)


def _print(result: Result) -> None:
    if result.scan:
        print_table(
            ["units off", "sets", "pacifists"],
            [[s.units, f"{s.sets:,}", len(s.pacifists)] for s in result.scan],
        )
        print()
    print(f"His shots switched off these units: {result.lesion}")
    print(f"He then chose to fire {result.actions['fire']:,} times, and killed {result.kills}.")
    print(f"Intact, he kills {result.intact_kills}.")
    print(f"{result.exact:,} of {result.decisions:,} decisions exact")


if __name__ == "__main__":
    main(app, "python -m demos.lobotomy")
