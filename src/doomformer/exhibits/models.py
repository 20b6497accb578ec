"""The time and memory of a whole model, from an empty cache of maps."""

import time
from dataclasses import dataclass

import numpy as np
import psutil

from doomformer.arrays import Ints
from doomformer.circuit.builder import Weights
from doomformer.compiler.cache import passing_cache
from doomformer.errors import InputError
from doomformer.exhibits.named import load_named
from doomformer.ir.linear import WeightedSum
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.transformer import Transformer
from doomformer.runtime.compiling import compile
from doomformer.runtime.pretrained import is_pretrained, pretrained


@dataclass(frozen=True)
class ModelTiming:
    name: str
    maps: int
    lines: int
    conveyors: int
    memory_bytes: int
    """Resident, of Python and all engines, after the last pass."""
    bytes_a_weight: float
    convert_seconds: float
    """Or to read the net, if it was converted before."""
    first_seconds: float
    """From the net to the end of its first pass."""
    pass_seconds: float
    times_numpy: float


def measure(name: str, passes: int, opt: int, weights: Weights) -> ModelTiming:
    start = time.perf_counter()
    net = pretrained(name, runs_here=True) if is_pretrained(name) else load_named(name)
    if not isinstance(net, GraphNet):
        raise InputError(f"{name} is {net!r}; give a layered net, such as a converted one")
    read = time.perf_counter()
    rows = _inputs(net, passes + 1)
    begun = time.perf_counter()
    net.reference(rows)
    compiling = time.perf_counter()
    with passing_cache(), compile(net, opt, weights=weights) as brain:
        brain(rows[0])
        answered = time.perf_counter()
        for row in rows[1:]:
            brain(row)
        a_pass = (time.perf_counter() - answered) / max(len(rows) - 1, 1)
        python = psutil.Process()
        memory = sum(own.memory_info().rss for own in (python, *python.children(recursive=True)))
    count = sum(op.nonzero for op in {node.op for node in net.graph.needed()} if isinstance(op, WeightedSum))
    return ModelTiming(
        *(name, brain.info.maps, brain.info.lines, brain.info.conveyors, memory, memory / max(count, 1)),
        *(read - start, answered - compiling, a_pass, a_pass / (compiling - begun) * len(rows)),
    )


def _inputs(net: GraphNet, count: int) -> Ints:
    """A language model's own likeliest text, or else random numbers."""
    if not isinstance(net, Transformer):
        ports = net.graph.inputs.values()
        lo, hi = (np.concatenate([port.full_bounds[end].ravel() for port in ports]) for end in (0, 1))
        middle = (lo + hi) // 2  # a converted net's range has room at both ends
        return np.random.default_rng(0).integers(
            (lo + middle) // 2, (hi + middle + 1) // 2 + 1, (count, lo.size)
        )
    rows, reference = net.inputs([0] * min(count, net.context)), net.start_reference()
    token = net.vocabulary.start if net.vocabulary else 0
    for row in rows:
        row[0] = token
        token = int(reference(row)["y"].argmax()) % net.tokens
    return rows
