"""Throughput by number of workers, and what a map costs while nothing in it moves."""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np
import psutil

from doomformer.arrays import Ints
from doomformer.compiler.cache import cached_wad
from doomformer.compiler.stages import Mode
from doomformer.exhibits.mnist import from_test_set, shipped_net
from doomformer.exhibits.tune import cpu_seconds, engines
from doomformer.nets.graph import Graph
from doomformer.nets.mlp import random_mlp
from doomformer.parallel.many import PoolOptions, run_batch
from doomformer.runtime.compiling import compile

IDLE_SIZES = ([4, 4], [784, 64], [784, 512], [5000, 2], [20_000, 2])


@dataclass(frozen=True)
class Throughput:
    backend: str
    workers: int
    maps: int
    lines: int
    inputs: int
    exact: int
    seconds: float
    """The whole run, with starting and closing its workers and games."""
    steady_per_second: float
    """Over the second half of the inputs."""
    cpu_seconds_per_input: float
    """Of all its processes on this machine, over that half. Other programs disturb it least."""
    parent_seconds_per_input: float
    """The share of the process that hands out the inputs. A lone local worker is part of that."""


@dataclass(frozen=True)
class Idle:
    dolls: int
    lines: int
    memory_bytes: int
    tic_seconds: float
    """With nothing written or read."""
    pass_seconds: float
    """Checked, on the input of the pass before."""
    paused_share: float
    """Of a core, while the game waits to be called."""


def workload(dense: bool, count: int) -> tuple[Graph, Ints]:
    """Test digits, for the shipped net or for a random one that no map holds."""
    marks = [[1], [-20, 0, 20], [-120, 0, 120]]
    net = random_mlp([784, 2048, 1024, 10], 3, marks, signed_input=False) if dense else shipped_net()
    return net, from_test_set(count).inputs


def throughput(net: Graph, inputs: Ints, mode: Mode, pool: PoolOptions) -> Throughput:
    brain = compile(net, mode=mode)
    for level in brain.levels:
        cached_wad(level)
    marks: list[tuple[int, float, float, float]] = []

    def mark(done: int, total: int) -> None:
        if done == total or (2 * done >= total and not marks):
            now, own = time.perf_counter(), time.process_time()
            marks.append((done, now, cpu_seconds(psutil.Process().children(recursive=True)), own))

    start = time.perf_counter()
    batch = run_batch(brain, inputs, pool, mark)
    seconds = time.perf_counter() - start
    done, steady, cpu, own = np.subtract(marks[-1], marks[0]).tolist()
    sizes = batch.workers, batch.maps, brain.info.lines, len(inputs), batch.exact
    return Throughput(pool.backend, *sizes, seconds, done / steady, cpu / done, own / done)


def idle(sizes: list[int], seconds: float) -> Idle:
    """In CPU time, the engine's and Python's together."""
    with compile(random_mlp(sizes, 3, [[1]], signed_input=False), mode="map") as brain:
        (engine,), x = engines(brain), np.ones(sizes[0], np.int64)
        brain(x)
        costs = []
        for work in partial(brain.session.game.advance, 100), partial(brain, x), partial(time.sleep, 0.1):
            start, end, calls = cpu_seconds([engine]), time.perf_counter() + seconds, 0
            while not calls or time.perf_counter() < end:
                work()
                calls += 1
            costs.append((cpu_seconds([engine]) - start) / calls)
        memory = engine.memory_info().rss
    return Idle(brain.info.dolls, brain.info.lines, memory, costs[0] / 100, costs[1], costs[2] / 0.1)
