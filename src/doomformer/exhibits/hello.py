"""The smallest complete run."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit.builder import Weights
from doomformer.nets.mlp import MLP, random_mlp
from doomformer.runtime.compiling import compile

INPUTS = np.array([[0, 0, 0, 0], [1, -2, 0, 2], [2, 2, -1, 0], [-2, 1, 1, -1], [0, -1, 2, 2]])


@dataclass(frozen=True)
class Hello:
    inputs: Ints
    outputs: Ints
    reference: Ints
    exact: int
    checked: int
    dolls: int
    lines: int
    tics_per_pass: int
    wad: Path


def hello_net() -> MLP:
    return random_mlp([4, 6, 5, 3], weight=2, thresholds=[[1, 2], [1, 3], [1, 3]], seed=1)


def say_hello(opt: int, weights: Weights) -> Hello:
    net = hello_net()
    with compile(net, opt, weights=weights) as brain:
        outputs, info = brain(INPUTS), brain.info
        return Hello(
            inputs=INPUTS,
            outputs=outputs,
            reference=net.reference(INPUTS)["y"],
            exact=info.passes,
            checked=info.checked * info.passes,
            dolls=info.dolls,
            lines=info.lines,
            tics_per_pass=info.tics,
            wad=brain.wad,
        )


def film_hello(path: Path) -> None:
    compile(hello_net()).record(INPUTS, path)
