"""Checked calls and batches, timed against plain NumPy in the same run."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple, cast

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit.builder import Weights
from doomformer.compiler.cache import passing_cache
from doomformer.exhibits.mnist import from_test_set, shipped_net
from doomformer.exhibits.tune import engines, peak_memory
from doomformer.nets.mlp import MLP, random_mlp
from doomformer.runtime.compiling import compile

_CALLS_A_ROUND = 1 / 20
"""The share of a net's inputs that a round also calls one at a time, after it has run all as a batch."""


class Workload(NamedTuple):
    name: str
    net: MLP
    inputs: Ints


@dataclass(frozen=True)
class Timing:
    name: str
    dolls: int
    lines: int
    conveyors: int
    maps: int
    tics: int
    build_seconds: float
    load_seconds: float
    """Writing the maps, and starting their games."""
    first_seconds: float
    """From the net to its first answer."""
    memory_mb: float
    """Of all engines, after the last round."""
    peak_mb: float
    """The sum of each engine's own peak."""
    bytes_a_weight: float
    call_seconds: float
    row_seconds: float
    numpy_seconds: float
    times_numpy: float
    row_times_numpy: float


def workloads(large: bool) -> list[Workload]:
    digits = from_test_set(1000).inputs
    levels = np.random.default_rng(0).integers(0, 4, (1000, 12))

    def dense(*sizes: int, weight: int, thresholds: list[list[int]], inputs: Ints) -> Workload:
        net = random_mlp(sizes, weight, thresholds, signed_input=False)
        return Workload(f"dense {'-'.join(map(str, sizes))}", net, inputs)

    staircases = [[1], list(range(6, 90, 12))]
    usual = [
        dense(12, 16, 6, weight=5, thresholds=[[1, 2, 3], [1, 6, 11, 16]], inputs=levels),
        Workload("mnist", cast(MLP, shipped_net()), digits),
        dense(784, 64, 10, weight=7, thresholds=staircases, inputs=digits),
    ]
    if not large:
        return usual
    return [
        *usual,
        dense(784, 640, 10, weight=7, thresholds=staircases, inputs=digits),
        int8_mlp([128, 128, 128, 128, 10], bits=6),
        int8_mlp([784, 2048, 1024, 10], bits=8),
    ]


def int8_mlp(sizes: list[int], bits: int) -> Workload:
    """Random weights to ±127 and random inputs. Thresholds are evenly spaced, up to three deviations."""
    rng, levels = np.random.default_rng(0), np.arange(1, 2**bits)
    inputs = activations = rng.integers(0, 2**bits, (200, sizes[0]))
    weights, biases, thresholds = [], [], [levels]
    for width, out in pairwise(sizes):
        weights.append(rng.integers(-127, 128, (out, width)))
        biases.append(rng.integers(-127, 128, out))
        sums = activations @ weights[-1].T + biases[-1]
        thresholds.append(np.rint(levels * (3 * sums.std() / levels.size)).astype(np.int64))
        activations = thresholds[-1].searchsorted(sums, "right")
    net = MLP(weights, biases, thresholds[:-1], signed_input=False)
    return Workload(f"int8 {'-'.join(map(str, sizes))}", net, inputs)


def measure(workload: Workload, opt: int, weights: Weights, seconds: float) -> Timing:
    """From an empty cache. DOOM and NumPy take turns, so that both meet the same machine."""
    name, net, inputs = workload
    rounds: list[tuple[float, float, float]] = []
    start, calls = time.perf_counter(), int(len(inputs) * _CALLS_A_ROUND)
    with passing_cache(), compile(net, opt, weights=weights) as brain:
        built = time.perf_counter()
        games = engines(brain)
        loaded = time.perf_counter()
        brain(inputs[-1])
        answered = time.perf_counter()
        while not rounds or time.perf_counter() < answered + seconds:
            rows = list(inputs[len(rounds) * calls % len(inputs) :][:calls])
            batch, alone = _seconds_a_call(brain, [inputs]), _seconds_a_call(brain, rows)
            in_numpy = min(_seconds_a_call(_plain_numpy(net), rows) for _ in range(3))
            rounds.append((alone, batch / len(inputs), in_numpy))
        memory, peak = sum(game.memory_info().rss for game in games), sum(map(peak_memory, games))
    (call, row, plain), info = map(median, zip(*rounds, strict=True)), brain.info
    return Timing(
        *(name, info.dolls, info.lines, info.conveyors, info.maps, info.tics),
        *(built - start, loaded - built, answered - start),
        *(memory / 1e6, peak / 1e6, memory / sum(map(np.count_nonzero, net.weights))),
        *(call, row, plain, call / plain, row / plain),
    )


def _plain_numpy(net: MLP) -> Callable[[Ints], Ints]:
    layers = list(zip(net.weights, net.thresholds, net.biases, strict=True))

    def forward(z: Ints) -> Ints:
        for weights, thresholds, bias in layers:
            z = weights @ np.searchsorted(thresholds, z, "right") + bias
        return z

    return forward


def _seconds_a_call(function: Callable[[Ints], Ints], rows: list[Ints]) -> float:
    start = time.perf_counter()
    for row in rows:
        function(row)
    return (time.perf_counter() - start) / len(rows)
