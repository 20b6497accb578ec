"""Running an agent in the arena, and keeping the score."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import doomformer as df
from demos.brainlevel import marine
from demos.brainlevel.arena import Arena
from doomformer.cli import progress


@dataclass
class Score:
    kills: list[int] = field(default_factory=list)
    """In each life."""
    tics: list[int] = field(default_factory=list)
    actions: dict[str, int] = field(default_factory=lambda: dict.fromkeys(marine.ACTIONS, 0))
    exact: int = 0
    """Decisions that were read from the dolls and equalled the reference. Any other ends the run."""
    tics_per_second: float = 0

    @property
    def decisions(self) -> int:
        return sum(self.actions.values())

    @property
    def mean_kills(self) -> float:
        return sum(self.kills) / max(len(self.kills), 1)


@dataclass(frozen=True)
class Show:
    """Who sees a game."""

    watch: bool = False
    film: Path | None = None
    title: str = ""
    size: tuple[int, int] = 640, 360


def enlist(
    net: df.Net | df.Circuit,
    arena: Arena,
    sensors: Sequence[df.sense.Sensor] = marine.SENSORS,
    *,
    extras: Callable[[df.World], object] | None = None,
    notes: Sequence[df.sense.Sensor] = (),
    watch: bool = False,
    **options: Any,
) -> df.Agent:
    """`extras` builds more of the world."""

    def build(world: df.World) -> None:
        arena(world)
        if extras:
            extras(world)

    return df.Agent(
        net,
        sensors,
        list(marine.ACTIONS.values()),
        build,
        notes=[arena.life, df.sense.kills(), *notes],
        seed=arena.seed,
        setup=df.window if watch else None,
        **options,
    )


def aimbot_score(arena: Arena, lives: int, tics: int | None = None, **options: Any) -> Score:
    with enlist(marine.obedient(), arena, [marine.AIMBOT], **options) as aimbot:
        return fight(aimbot, lives, tics, Show(title="The aimbot"))


def fight(
    agent: df.Agent,
    lives: int,
    tics: int | None = None,
    show: Show | None = None,
    each: Callable[[df.Decision], object] | None = None,
) -> Score:
    """Until so many lives are over, or so many tics. `each` sees every decision."""
    show = show or Show()
    with df.Film(agent.brain, show.film, size=show.size) as film:
        film.caption = show.title
        agent.brain.start()
        decisions = agent.play(tics) if show.watch else agent.run(tics)
        return _tally(agent.brain, decisions, progress(range(lives), lives, show.title or "Lives"), each)


def _tally(
    brain: df.Brain,
    decisions: Iterable[df.Decision],
    lives: Iterable[int],
    each: Callable[[df.Decision], object] | None,
) -> Score:
    score, names, left = Score(), list(marine.ACTIONS), iter(lives)
    start, earlier, seen, checked = time.perf_counter(), 0, 0, brain.info.passes
    for seen, decision in enumerate(decisions, 1):  # noqa: B007
        life, kills = decision.sensed["life"], decision.sensed["kills"]
        if score.kills:
            score.kills[-1] += kills - earlier
        earlier = kills
        if life > len(score.kills):
            if next(left, None) is None:
                break
            score.kills.append(0)
            score.tics.append(0)
        if each:
            each(decision)
        if life:
            score.tics[-1] += 1
            score.actions[names[decision.action]] += 1
            score.exact += brain.info.passes - checked
        checked = brain.info.passes
    score.tics_per_second = seen / (time.perf_counter() - start)
    return score
