"""The steps and tables of an integer norm.

Where steps are snapped, all norms of one width get the same tables, so that one tile serves them all.
"""

import math

import numpy as np

from doomformer import ir
from doomformer.circuit import LANE
from doomformer.ir import Node, composites
from doomformer.ir.composites import Logarithms
from doomformer.ir.nonlinear import clip
from doomformer.quantize.counts import Counts, Precision, power_of_two
from doomformer.quantize.statistics import Range, Statistics

LOUDEST = 8191
"""The most that a norm's input can be."""


def alike(norm: Node, statistics: Statistics, precision: Precision) -> list[Node]:
    """The norms that share their tables with this one."""
    if not precision.snapped:
        return [norm]
    return [
        node
        for node in statistics.graph.needed()
        if isinstance(node.op, ir.Norm) and node.shape == norm.shape
    ]


def input_step(seen: Range, precision: Precision) -> float:
    finest = seen.quietest / 2 ** (precision.residual - 2)
    return float(power_of_two(max(finest, _largest(seen, precision) / LOUDEST)))


def input_top(norms: list[Node], statistics: Statistics, precision: Precision) -> int:
    ranges = [statistics.range(norm.args[0]) for norm in norms]
    return min(
        int(max(_largest(seen, precision) / input_step(seen, precision) for seen in ranges)) + 1, LOUDEST
    )


def normalised(
    op: ir.Norm, x: Counts, norm: Node, norms: list[Node], statistics: Statistics, precision: Precision
) -> Counts:
    step, counts, width = x.step.item(), x.node, norm.shape[-1]
    if op.centred:
        counts -= Counts.of(counts.sum(keepdims=True), 0, 1 / width).rescaled(np.zeros(()), np.ones(()))
    energies = []
    for other in norms:
        seen = statistics.range(other.args[0])
        unit = step if other is norm else input_step(seen, precision)
        energies += [width * (length / unit) ** 2 for length in (seen.quietest, seen.loudest)]
    spare = int(math.log2(max(min(energies), 1) / math.sqrt(width)))
    shift = max(spare - precision.activations - 2 * op.centred, 0)
    logs = Logarithms(
        min(
            octave_for(precision.activations),
            LANE // 4 // (2 * counts.span.bit_length() + width.bit_length() // 2),
        ),
        2**48 if precision.guarded else int(4 * max(energies)) >> shift,
        16 << precision.activations + width.bit_length() // 2,
    )
    top = (1 << precision.activations - 1) - 1
    if precision.snapped:  # the table gives the final counts
        reach = np.median([_largest(statistics.range(other), precision) for other in norms])
        logs = logs._replace(
            unit_length=round(math.sqrt(width) * top / reach), significant=precision.activations
        )
    result = composites.normalise(counts, False, shift, round(width * op.epsilon / step**2 / 2**shift), logs)
    return Counts.of(
        clip(result, -top, top) if precision.snapped else result, 0, math.sqrt(width) / logs.unit_length
    )


def octave_for(bits: int) -> int:
    """The counts of a logarithm to a doubling that keep so many bits, and a lane."""
    return 1 << min(max(bits - 1, 6), 8)


def _largest(seen: Range, precision: Precision) -> float:
    return float(max(-seen.lo.min(), seen.hi.max(), 1e-20) * (1 + 2 * precision.room))
