"""The size of a net's circuit, reckoned without building it, for nets that would take long to build."""

import math
from collections.abc import Iterable
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit import BASE, LANE
from doomformer.circuit.bits import GAIN
from doomformer.circuit.builder import Weights
from doomformer.nets.mlp import MLP
from doomformer.nets.net import Net
from doomformer.nets.transformer.gadgets import heaviest_softmax
from doomformer.nets.transformer.model import Transformer
from doomformer.nets.transformer.parts import Linear, Norm, Scale


class Block(NamedTuple):
    """A part of a circuit that reads the parts before it."""

    dolls: float
    steps: float
    counts: float
    """The length of its lanes."""
    reads: float = 0
    """The dolls before it that all of it reads."""
    crossed: float = 0.4
    """The share of its steps that a pass on random inputs crosses."""
    shared: bool = False
    """Whether its tiles are alike, within it and in every block that equals it."""


def outline(net: Net, weights: Weights = "auto") -> list[Block]:
    """Empty for nets that are quick to build, as an MLP on conveyors is."""
    if isinstance(net, MLP) and net.conveys(weights):
        return []
    return _outline(net)


@singledispatch
def _outline(net: Net) -> list[Block]:
    return []


def total_steps(blocks: Iterable[Block]) -> float:
    return float(sum(block.steps for block in blocks))


def _rows(weights: Ints) -> tuple[float, float]:
    """An average row's number of nonzero weights and the sum of their sizes."""
    some = weights[:: max(1, weights.size // 100_000)]
    return float(np.count_nonzero(some)) / len(some), float(np.abs(some).sum(1).mean())


def _matrix(inputs: int, outputs: int, weights: float, levels: int, span: float, named: bool) -> Block:
    """Sums of `span` counts over so many nonzero weights in all, on values that have `levels` thresholds.

    A `named` sum keeps all its digits, and any other only its highest.
    """
    bits, readers = levels.bit_length(), weights / inputs
    coded = GAIN * (2 * levels + readers * bits) <= readers * levels
    reads, steps = (
        (inputs * bits, weights * bits + inputs * 2 * levels) if coded else (inputs, weights * levels)
    )
    dolls, counts = float(outputs + reads * coded), outputs * span
    if span > LANE:  # each further digit sums the weights' low parts apart, and then takes its remainder
        digits, step = math.ceil(math.log(span / LANE, BASE)), span * outputs / steps
        low = min(span, steps / outputs * BASE / 4)
        dolls += outputs * digits * (2 + low // LANE)
        counts = outputs * (digits * low + span / BASE**digits)
        steps = steps * (1 + digits * (named + min(step / BASE, 1))) + counts / BASE
    return Block(dolls, steps, counts, reads)


@_outline.register
def _(net: MLP) -> list[Block]:
    blocks = [Block(net.input_size, 0, net.input_size * 2)]
    for layer, (weights, thresholds) in enumerate(zip(net.weights, net.thresholds, strict=True)):
        if layer == 0 and net.signed_input:
            thresholds = np.append(thresholds, 1 - thresholds)
        (outputs, inputs), (nonzero, span) = weights.shape, _rows(weights)
        span *= thresholds.size
        blocks.append(
            _matrix(inputs, outputs, nonzero * outputs, np.unique(thresholds).size, span, named=True)
        )
    return blocks


@_outline.register
def _(net: Transformer) -> list[Block]:
    width = net.embedding.shape[1]
    stream = int(np.ptp(net.embedding) + np.ptp(net.positions))
    embedding = Block(width, net.embedding.size + net.positions.size, width * stream)
    blocks = [Block(net.input_size, 0, 0), embedding]
    for block in net.blocks:
        part, mlp = block.attention, block.mlp
        query, key = (
            (part.rotary.query, part.rotary.key) if part.rotary else (part.query.scale, part.key.scale)
        )
        pattern = 2**part.pattern_bits - 1 if part.softmax else _levels(part.score)
        products, cells = net.context * part.query.rows, net.context * part.key.rows
        heaviest = heaviest_softmax(part, net.context) if part.softmax else net.context * pattern
        rotation = _tables(part.query.rows + part.key.rows, 2 * _levels(part.query.scale))
        blocks += [
            _norm(part.norm, width, stream),
            _linear(_levels(part.norm.scale), part.query, part.key, part.value),
            *[rotation] * bool(part.rotary),
            _products(products, cells, _levels(query), _levels(key), part.head_width * query.hi),
            _tables(net.context * part.heads, 2 * _levels(part.score) if part.softmax else pattern),
            _products(products, cells, pattern, _levels(part.value.scale), heaviest),
            _linear(_levels(part.mix), part.out),
            _tables(width, stream + _levels(part.out.scale)),
        ]
        stream = _levels(part.residual)
        if mlp:
            hidden = _levels(mlp.product) if mlp.product else int(np.ptp(mlp.activation))
            blocks += [
                _norm(mlp.norm, width, stream),
                _linear(_levels(mlp.norm.scale), *filter(None, [mlp.up, mlp.gated]), results=hidden),
                *[_tables(mlp.up.rows, 2 * hidden)] * bool(mlp.gated),
                _linear(hidden, mlp.down),
                _tables(width, stream + _levels(mlp.down.scale)),
            ]
            stream = _levels(mlp.residual)
    choice = _tables(net.head.rows, 2 * _levels(net.head.scale))
    return [*blocks, _norm(net.norm, width, stream), _linear(_levels(net.norm.scale), net.head), choice]


def _levels(scale: Scale) -> int:
    return scale.hi - scale.lo


def _tables(count: int, levels: int) -> Block:
    return Block(3 * count, 2 * count * levels, 2 * count * levels, crossed=0.2)


def _norm(norm: Norm, width: int, stream: int) -> Block:
    return _tables(width, _levels(norm.scale) if norm.kind == "none" else 2 * stream)


def _linear(levels: int, *parts: Linear, results: int = 0) -> Block:
    """Matrices on one input. `results` is the number of levels that are left after an activation."""
    rows, inputs = sum(part.rows for part in parts), parts[0].weight.shape[1]
    nonzero, span = _rows(parts[0].weight)
    shift = parts[0].scale.shift * (span * levels > LANE)  # the inputs' lowest bits are then summed twice
    block = _matrix(inputs, rows, nonzero * rows, max(levels, 1), span * levels / 2**shift, named=False)
    stairs = rows * (results or _levels(parts[0].scale))
    steps = block.steps * (1 + 0.7 * shift / max(levels.bit_length(), 1)) + stairs
    return block._replace(steps=steps, dolls=block.dolls + rows)


def _products(count: int, cells: int, fresh: int, cached: int, heaviest: int) -> Block:
    """Of values with `fresh` levels, `heaviest` in all to a sum, and registers with `cached` levels."""
    is_wide = heaviest * cached > LANE
    outward = fresh + 2 * cached + 2 * fresh.bit_length()
    steps = count * (cached + fresh.bit_length() + outward * (1 + 2 * is_wide)) + 4 * cells * cached
    counts = count * (fresh + cached) + 6 * cells * cached
    return Block(count + 4 * cells, steps, counts, crossed=0.1, shared=not is_wide)
