"""Parts a model that reads a table into its `Encoding` and the float graph that reads what that gives."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from doomformer import ir
from doomformer.arrays import Floats, Ints
from doomformer.errors import InputError
from doomformer.frontends.traced import Traced
from doomformer.frontends.trees import Forest
from doomformer.ir import Node, TensorGraph
from doomformer.ir.graph import Array
from doomformer.nets.columns import Names
from doomformer.nets.encoding import Cells, Encoding, Rank, cell_of, key_of, looked_up

_WHAT = "the calibration data"
_FAR = 1e30


@dataclass(frozen=True, eq=False)
class Scaling(ir.Affine):
    """Evaluated by the model's own `function`, so that a value on a split's very edge falls the same way."""

    function: Callable[[Array], Array]

    def evaluate(self, *args: Array) -> Array:
        return self.function(args[0])


def encoded(traced: Traced, samples: Cells, names: Names) -> tuple[Traced, Floats, Encoding | None]:
    """The model on the net's own inputs, the calibration rows as those, and the encoding if it needs one."""
    encoding = Encoding(traced.input_shape, traced.lookups)
    samples = _completed(samples.reshape(len(samples), -1), encoding)
    features = looked_up(samples, traced.lookups, names, _WHAT)
    output, kept, ranks = _ranked(traced.output, features[:256])
    if ranks and not traced.lookups and not _follows_gaps(traced, features[:32]):
        ranks = [rank._replace(takes_missing=False) for rank in ranks]
    encoding = replace(encoding, kept=kept, ranks=ranks)
    rows, _ = encoding.rows(samples, names, _WHAT)
    if not (ranks or traced.lookups):
        return traced, rows, None
    places = {hash(row.tobytes()): at for at, row in enumerate(rows)}

    def run(some: Floats) -> Floats:
        return np.asarray(traced.run(samples[[places[hash(row.tobytes())] for row in some]]))

    # What is left of a forest reads rounded values, which can tip a split.
    tips = any(
        isinstance(node.op, Forest) and not node.args[0].integers for node in output.graph.needed([output])
    )
    ported = replace(traced, output=output, input_shape=rows.shape[1:], run=run, rounds=traced.rounds or tips)
    return ported, rows, encoding


def _follows_gaps(traced: Traced, rows: Floats) -> bool:
    """Tracing does not see a step that acts on missing values alone, as ONNX's Imputer does."""
    holes = np.where(np.random.default_rng(0).random(rows.shape) < 0.5, np.nan, rows)
    with contextlib.suppress(InputError):
        ours = value_of(traced.output, holes, singles=True).ravel()
        return np.allclose(ours, np.ravel(traced.run(holes)), atol=1e-4 * np.abs(ours).max())
    return False


def value_of(node: Node, features: Floats, singles: bool = False) -> Array:
    """On rows of the graph's ports, flat and end to end."""
    values = {port: features[:, at] for port, at in _ports(node.graph).items()}
    with np.errstate(all="ignore"):
        for own in node.graph.needed([node]):
            if own not in values:
                op, args = own.op, [values[arg] for arg in own.args]
                values[own] = (
                    _in_singles(op, *args) if singles and type(op) is ir.Affine else op.evaluate(*args)
                )
    return values[node]


def _in_singles(op: ir.Affine, x: Array, *more: Array) -> Array:
    """A scaler as ONNX Runtime rounds it. Which of its constants are singles shows how it was written."""
    factor, offset, single = op.factors[0], op.offset, np.float32
    if more or not factor.all():
        return op.evaluate(x, *more)
    if np.all(single(factor) == factor) and np.all(single(offset) == offset):
        return np.asarray(single(x) * single(factor) + single(offset), float)
    centred = single(x) + single(offset / factor)
    divides = np.any(single(factor) != factor)
    return np.asarray(centred / single(1 / factor) if divides else centred * single(factor), float)


def _ports(graph: TensorGraph) -> dict[Node, Ints]:
    """The feature that each element is."""
    ports = graph.inputs.values()
    firsts = np.cumsum([0, *(port.size for port in ports)])
    return {port: port.places + first for port, first in zip(ports, firsts, strict=False)}


def _completed(samples: Cells, encoding: Encoding) -> Cells:
    """With a row more for each category that the model knows and these do not show."""
    absent = [
        (column, key)
        for column, keys in encoding.categories().items()
        for shown in [set(map(key_of, samples[:, column]))]
        for key in keys
        if key not in shown
    ]
    more = samples[np.arange(len(absent)) % len(samples)].astype(object)
    for row, (column, key) in zip(more, absent, strict=True):
        row[column] = cell_of(key)
    return np.vstack([samples, more]) if absent else samples


def _ranked(output: Node, features: Floats) -> tuple[Node, list[int], list[Rank]]:
    """A forest on single features reads their ranks among its cuts, which no rounding can tip.

    Gives the new output, the features of the ports that are still read, and the ranks.
    """
    graph, ports = output.graph, _ports(output.graph)
    found = {
        node: own
        for node in graph.needed([output])
        if isinstance(node.op, Forest) and (own := _ranks(node.op, node.args[0], features))
    }
    if not found:
        return output, list(range(features.shape[1])), []
    live = {output}
    for node in reversed(graph.nodes):
        live.update(node.args if node in live and node not in found else ())
    copy, copies = TensorGraph(), dict[Node, Node]()
    for node in sorted((node for node in graph.nodes if node in live), key=lambda node: node not in ports):
        copy.layer, op = node.layer, node.op
        if node in found:
            op, ranks = found[node]
            most = np.array([rank.cuts.size for rank in ranks])
            args = [copy.add(ir.Input(f"ranks{len(copy.inputs) or ''}", most.shape, 0, most))]
        else:
            args = [copies[arg] for arg in node.args]
        copies[node] = copy.add(op, *args)
    kept = [at for port, own in ports.items() if port in live for at in own.ravel().tolist()]
    return copies[output], kept, [rank for _, ranks in found.values() for rank in ranks]


def _ranks(op: Forest, x: Node, features: Floats) -> tuple[Forest, list[Rank]] | None:
    """None unless each element of `x` that is split on rises with a single feature."""
    sources, bends = _ports(x.graph), False
    for node in x.graph.needed([x]):
        if isinstance(node.op, ir.Take):
            sources[node] = node.op.gather(node.args, [sources[arg] for arg in node.args], -1)
        elif (
            len(node.args) == 1
            and node.args[0].size == node.size
            and (node.op.elementwise or isinstance(node.op, ir.moves.Passing))
        ):
            sources[node], bends = sources[node.args[0]].reshape(node.shape), bends or node.op.elementwise
        else:
            sources.setdefault(node, np.full(node.shape, -1))
    elements, cuts, which = op.tests
    if (own := sources[x][elements]).min() < 0:
        return None
    if (moved := _moved_back(x, elements, own, cuts, features) if bends else cuts) is None:
        return None
    stays_missing = np.zeros(x.size, bool)
    with contextlib.suppress(InputError):
        stays_missing = np.isnan(value_of(x, features[:1] * np.nan)[0]) & op.takes_missing

    used, first, places = np.unique(elements, return_index=True, return_inverse=True)
    ranks, halves = [], list[Array]()
    for element, part in zip(used, np.split(moved, first[1:]), strict=True):
        distinct, order = np.unique(part, return_inverse=True)
        ranks.append(Rank(int(sources[x][element]), distinct, bool(stays_missing[element])))
        halves.append(order + 0.5)
    feature = op.feature.copy()
    feature[op.owners] = places[which]
    return replace(op, feature=feature, cuts=np.concatenate(halves)[which]), ranks


def _moved_back(x: Node, elements: Ints, sources: Ints, cuts: Floats, features: Floats) -> Floats | None:
    """The largest value of each source that keeps its element within the cut, by bisection on the bits."""
    order = np.argsort(sources, kind="stable")
    rows = (np.arange(order.size) - sources[order].searchsorted(sources[order]))[np.argsort(order)]
    known = np.nan_to_num(features)
    probes = np.tile(known[0], (rows.max() + 1, 1))

    def floats(bits: Ints) -> Floats:
        return np.asarray(np.copysign(np.abs(bits).view(float), bits))

    above = np.full(cuts.size, np.float64(_FAR).view(np.int64))
    below = -above
    for _ in range(64):
        probes[rows, sources] = floats(middle := (below >> 1) + (above >> 1) + (below & above & 1))
        values = value_of(x, probes, singles=True)[rows, elements]
        exceeds = np.where(np.isnan(values), floats(middle) > known[0, sources], values > cuts)
        below, above = np.where(exceeds, below, middle), np.where(exceeds, middle, above)
    moved = np.where(np.isinf(cuts), cuts, floats(below))
    wide = np.vstack([known, 2 * known.min(0) - known, 2 * known.max(0) - known])[::3]
    values = value_of(x, wide, singles=True)[:, elements]
    return moved if np.all(((values > cuts) == (wide[:, sources] > moved)) | np.isnan(values)) else None
