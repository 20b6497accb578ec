"""One Brain for a very long time, to show that the dolls do not drift and its memory stays bounded."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import psutil

from doomformer.circuit import Circuit, ops
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.nets.custom import CircuitNet
from doomformer.nets.mlp import random_mlp
from doomformer.nets.net import Values
from doomformer.runtime.compiling import compile

SLACK_MB = 8
_STRETCHES, _BATCH = 10, 1000
_MIXER = np.array([[3, -1, 2], [1, 4, -2], [-3, 2, 5]])
_MODULUS = 31


@dataclass(frozen=True)
class Soak:
    passes: int
    values: int
    games: int
    engine_mb: list[float]
    """The most that was resident in each tenth of the run."""
    python_mb: list[float]

    @property
    def flat(self) -> bool:
        return all(max(series) - series[0] <= SLACK_MB for series in (self.engine_mb, self.python_mb))


def soak(
    passes: int,
    opt: int = DEFAULT_OPT,
    seed: int = 0,
    track: Callable[[range], Iterable[int]] = iter,
    weights: Weights = "auto",
) -> Soak:
    """Random inputs into a register that never forgets. Any difference raises MismatchError.

    With conveyors they go through an MLP instead, whose riders would keep any slip as well.
    """
    conveyed = weights == "conveyors"
    net = random_mlp([3, 3, 3], 127, [range(-20, 21), range(-4096, 4096, 128)]) if conveyed else _checksum()
    rng, values, done = np.random.default_rng(seed), 0, 0
    memory: list[list[float]] = []
    games: set[int] = set()
    with compile(net, opt, weights=weights) as brain:
        for stretch in track(range(1, _STRETCHES + 1)):
            most = np.zeros(2)
            while count := min(_BATCH, passes * stretch // _STRETCHES - done):
                values += sum(brain.info.checked for _ in brain.passes(rng.integers(-20, 21, (count, 3))))
                done += count
                games.add(engine_pid := brain.session.game.pid)
                most = most.clip([psutil.Process(pid).memory_info().rss for pid in (engine_pid, os.getpid())])
            if most.any():
                memory.append((most / 1e6).round(1).tolist())
    engine, python = map(list, zip(*memory, strict=True))
    return Soak(done, values, len(games), engine, python)


def _checksum() -> CircuitNet:
    circuit = Circuit()
    state, x = circuit.register("state", 3, 0, _MODULUS - 1), circuit.input("x", 3, -20, 20)
    circuit.assign("state", circuit.name("y", ops.remainder(state @ _MIXER + x, _MODULUS)))

    def twin(inputs: Values, registers: Values) -> Values:
        registers["state"] = (registers["state"] @ _MIXER + inputs["x"]) % _MODULUS
        return {"y": registers["state"]}

    return CircuitNet(circuit, twin)
