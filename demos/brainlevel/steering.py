"""The marine's part of demos.steer: scenes to probe him with, and a life under a steady push."""

from dataclasses import dataclass

import numpy as np

import doomformer as df
from demos.brainlevel import marine
from demos.brainlevel.arena import Arena
from demos.brainlevel.lives import Show, enlist, fight
from demos.brainlevel.wall import Wall
from doomformer import Floats, Ints

LEFTS, RIGHTS = [marine.LEFT, marine.HARD_LEFT], [marine.RIGHT, marine.HARD_RIGHT]


@dataclass(frozen=True)
class Life:
    push: float
    kills: int
    leftward: float
    """The share of his turns that go left."""


def scenes(count: int, context: int, seed: int) -> tuple[list[Ints], list[bool]]:
    """Random tokens, of which the last has a demon to one side, and whether that is the left."""
    rng, tokens = np.random.default_rng(seed), np.array(marine.POSSIBLE_TOKENS)
    bearings = tokens // marine.DISTANCE.levels
    aside = np.flatnonzero(bearings != marine.AHEAD)
    lasts = rng.choice(aside, count)
    prompts = [np.append(rng.choice(tokens, rng.integers(context)), tokens[last]) for last in lasts]
    return prompts, (bearings[lasts] > marine.AHEAD).tolist()


def pushed_life(
    net: df.Net, site: str, push: float, offsets: Floats, seed: int, opt: int, show: Show
) -> Life:
    """The level sets the site's gates, which then add these offsets in every tic."""

    def hold(world: df.World) -> None:
        Wall()(world)
        script = world.every_tic()
        for unit, offset in enumerate(np.rint(offsets).astype(int).tolist()):
            world.write(script, f"{site}.controls", offset, offsets.size + unit)

    with enlist(df.Patched.able_to(net, site), Arena(seed), extras=hold, watch=show.watch, opt=opt) as agent:
        score = fight(agent, 1, show=show)
    counts = np.array(list(score.actions.values()))
    return Life(push, sum(score.kills), counts[LEFTS].sum() / max(counts[LEFTS + RIGHTS].sum(), 1))
