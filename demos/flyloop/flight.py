"""Watching the level, and comparing what its neurons did with the float model."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import doomformer as df
from demos.flyloop.fly import STEP_MS, Fly
from demos.flyloop.level import SCENE_TICS, SCENES


@dataclass(frozen=True)
class Scene:
    name: str
    spikes: int
    commands: dict[str, int]
    """The spikes of each command's neurons."""
    forward: int
    """Units that the marine moved, along the way that he faced at first."""
    turned: int
    """Degrees to the left."""
    rose: int


@dataclass(frozen=True)
class Rates:
    """Firing rates in DOOM and in the float model, over the neurons that fire in either."""

    neurons: int
    doom_hz: float
    float_hz: float
    mean_difference_hz: float
    correlation: float | None


@dataclass(frozen=True)
class Flight:
    neurons: int
    steps: int
    exact: int
    writes: int
    """By Python."""
    steps_per_second: float
    scenes: list[Scene]
    rates: Rates


def observe(fly: Fly, brain: df.Brain, tics: Iterable[Mapping[str, NDArray[np.int64]]]) -> Flight:
    """`tics` runs the game as it is iterated, and gives the named values of each tic."""
    spikes, inputs, poses = [], [], []
    with df.ReadoutOnly(brain) as spectator:
        start, earlier = time.perf_counter(), brain.info.passes
        for values in tics:
            spikes.append(values["spikes"].astype(bool))
            inputs.append(brain.inputs)
            poses.append(brain.log.rpartition(b"marine ")[2].split()[:4])
        seconds, exact, writes = time.perf_counter() - start, brain.info.passes - earlier, spectator.writes
    fired, track = np.array(spikes), np.array(poses, int)
    scenes = [
        _scene(fly, SCENES[number % len(SCENES)], fired[at : at + SCENE_TICS], track[at : at + SCENE_TICS])
        for number, at in enumerate(range(0, len(fired), SCENE_TICS))
    ]
    rates = _rates(fired, fly.float_spikes(np.array(inputs)))
    return Flight(fired.shape[1], len(fired), exact, writes, len(fired) / seconds, scenes, rates)


def _scene(fly: Fly, name: str, spikes: NDArray[np.bool_], track: NDArray[np.int64]) -> Scene:
    # After its last step the level is already setting up the next scene.
    x, y, z, angle = track[: SCENE_TICS - 1].T
    facing = np.radians(angle[0])
    return Scene(
        name,
        int(spikes.sum()),
        {command: int(spikes[:, neurons].sum()) for command, neurons in fly.commands.items()},
        forward=round((x[-1] - x[0]) * np.cos(facing) + (y[-1] - y[0]) * np.sin(facing)),
        turned=int(np.unwrap(angle, period=360)[-1] - angle[0]),
        rose=int(z.max() - z[0]),
    )


def _rates(*runs: NDArray[np.bool_]) -> Rates:
    both = np.mean(runs, 1) * 1000 / STEP_MS
    doom, model = active = both[:, both.any(0)]
    if not active.size:
        return Rates(0, 0, 0, 0, None)
    correlation = float(np.corrcoef(active)[0, 1]) if np.ptp(active, axis=1).all() else None
    return Rates(doom.size, doom.mean(), model.mean(), np.abs(doom - model).mean(), correlation)
