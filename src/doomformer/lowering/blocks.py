"""One operator as passes of small kernels, each of which works out a block of its result.

Blocks that have the same weights and parameters are passes of one kernel. So a convolution's weights are laid
once, and one staircase serves a whole layer.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from doomformer import ir
from doomformer.arrays import Ints
from doomformer.circuit.tiling import Slots
from doomformer.ir import Node, Operator, TensorGraph
from doomformer.ir.graph import Array
from doomformer.ir.linear import WeightedSum

_FEW_KINDS = 16
"""Elements are sorted by their parameters if there are this many of each kind."""
_WIDE = 512


class Kernel(NamedTuple):
    """A graph, and for each of its passes the slots of its ports and of its named values."""

    graph: TensorGraph
    reads: Slots
    writes: Slots


def parameters(op: Operator) -> dict[str, list[Array]]:
    """Those that go with the elements of its result. Each has one more axis, at the end."""
    match op:
        case ir.Staircase():
            return {
                "thresholds": [op.thresholds],
                "rises": [np.atleast_1d(op.rises)],
                "base": [op.base[..., None]],
            }
        case ir.Rescale():
            return {"multiplier": [op.multiplier[..., None]], "offset": [op.offset[..., None]]}
        case ir.Affine():
            return {"factors": [factor[..., None] for factor in op.factors], "offset": [op.offset[..., None]]}
        case WeightedSum():
            return {"bias": [op.bias[..., None]]}
    return {}


def varying_axes(node: Node) -> set[int]:
    """Counted from the end. Along the others, every element is worked out alike."""
    arrays = [array for own in parameters(node.op).values() for array in own]
    axes = {axis + 1 for array in arrays for axis in range(-array.ndim, -1) if array.shape[axis] > 1}
    if isinstance(node.op, WeightedSum):
        axes.add(-len(node.shape) if isinstance(node.op, ir.Conv) else -1)
    if isinstance(node.op, ir.Table):
        axes.update(range(1 - node.op.values.ndim, 0))
    return {axis for axis in axes if node.shape[axis] > 1}


def kinds_along(chain: Sequence[Node], axis: int) -> list[Ints] | None:
    """The places on an axis, in sets that have equal parameters, if there are few such sets."""
    if not chain[0].op.elementwise:
        return None
    arrays = [array for node in chain for own in parameters(node.op).values() for array in own]
    rows = [
        np.moveaxis(array, axis - 1, 0)
        for array in arrays
        if array.ndim > -axis and array.shape[axis - 1] > 1
    ]
    kinds: dict[bytes, list[int]] = {}
    for place in range(chain[0].shape[axis]):
        kinds.setdefault(b"".join(own[place].tobytes() for own in rows), []).append(place)
    return list(map(np.array, kinds.values())) if len(kinds) * _FEW_KINDS <= chain[0].shape[axis] else None


def in_blocks(
    chain: Sequence[Node],
    outputs: Sequence[Node],
    slots: Callable[[Node], Slots],
    reused: float,
    sliced: float,
) -> Iterator[Kernel]:
    """`chain` is an operator and functions of its elements. A kernel does about the share `reused` of it all.

    Where blocks differ, each needs a kernel of its own, and those do the share `sliced`.
    """
    head, rank = chain[0], len(chain[0].shape)
    varying = set().union(*map(varying_axes, chain))
    sets = [[np.arange(length)] for length in head.shape]
    axis, is_sorted = min(varying, default=0), False
    if len(varying) == 1 and (kinds := kinds_along(chain, axis)):
        sets[axis], varying, is_sorted = kinds, set(), True
    whole = 1 if isinstance(head.op, ir.Argmax) else 0
    for places in product(*sets):
        lengths = [len(own) for own in places]
        if is_sorted:  # every kind gets the same blocks, and so does that kind in another layer
            lengths[axis] = head.shape[axis]
        for axes, share in (set(range(-rank, -whole)) - varying, reused), (varying, sliced):
            for cut in sorted(axes):
                pieces = math.ceil(math.prod(lengths) / max(share * head.size, 1))
                lengths[cut] = _length(head, cut, -(-lengths[cut] // pieces))
        if is_sorted:
            lengths[axis] = 1 << lengths[axis].bit_length() - 1
        blocks = [
            _blocks(own, length, at - rank in varying)
            for at, (own, length) in enumerate(zip(places, lengths, strict=True))
        ]
        for index in product(*blocks):
            yield _kernel(chain, outputs, slots, index)


def _length(node: Node, axis: int, wanted: int) -> int:
    """A block of a convolution's channels is a part of one group, or whole groups."""
    if not (isinstance(node.op, ir.Conv) and axis == -len(node.shape) and node.op.groups > 1):
        return wanted
    group = node.shape[0] // node.op.groups
    return wanted // group * group or next(length for length in range(wanted, 0, -1) if group % length == 0)


def _blocks(places: Ints, length: int, differ: bool) -> list[Ints]:
    """For each kernel, an array of (pass, place). The last block of one kernel may repeat some places."""
    starts = np.arange(0, len(places), length)
    if differ:
        return [places[None, start : start + length] for start in starts]
    return [places[(starts.clip(max=len(places) - length)[:, None] + np.arange(length)).clip(0)]]


def _kernel(
    chain: Sequence[Node], outputs: Sequence[Node], slots: Callable[[Node], Slots], index: Sequence[Ints]
) -> Kernel:
    head, graph, reads, writes = chain[0], TensorGraph(), list[Slots](), list[Slots]()
    graph.layer, args = head.layer, []
    for number, arg in enumerate(head.args):
        own, (lo, hi), where = slots(arg), arg.bounds, _read_by(head, arg, index)
        if isinstance(head.op, ir.Conv):  # the padding is the slot 0
            own, lo, hi = np.pad(own, [(0, 0), *head.op.padding]), lo.clip(max=0), hi.clip(min=0)
        reads.append(_cut(own, where))
        ends = _hull(lo, hi)
        if isinstance(head.op, WeightedSum):
            channels = -len(arg.shape) if isinstance(head.op, ir.Conv) else -1
            others = tuple(axis for axis in range(-len(arg.shape), 0) if axis != channels)
            ends = _first(lo.min(others, keepdims=True), where), _first(hi.max(others, keepdims=True), where)
        args.append(graph.add(ir.Input(f"copies{number}", reads[-1].shape[1:], *ends, "copies")))
    for node in chain:
        if node is head or not isinstance(node.op, ir.Name | ir.Reshape):
            args = [_restricted(node, index, args[0])(*args)]
        if node in outputs:
            ir.Name(f"own{len(writes)}")(*args)
            writes.append(_cut(slots(node).reshape(head.shape), index))
    passes = math.prod(map(len, index))
    flat = (
        np.hstack([np.broadcast_to(own, (passes, *own.shape[1:])).reshape(passes, -1) for own in arrays])
        for arrays in (reads, writes)
    )
    return Kernel(graph, *flat)


def _read_by(node: Node, arg: Node, index: Sequence[Ints]) -> list[Ints]:
    """What the blocks read of an argument, along each of its axes."""
    op, last = node.op, np.arange(arg.shape[-1] if arg.shape else 0)[None]
    if isinstance(op, ir.Conv):
        width, group = op.weights.shape[1], node.shape[0] // op.groups
        channels = np.arange(index[0].min() // group * width, (index[0].max() // group + 1) * width)
        axes = zip(index[1:], op.window.stride, op.window.extent, strict=True)
        return [
            channels[None],
            *(
                own[:, :1] * step + np.arange((own.shape[1] - 1) * step + extent)
                for own, step, extent in axes
            ),
        ]
    if isinstance(op, ir.MatMul):
        return [*index[:-1], last]
    along = [own if length > 1 else own[:, :1] * 0 for own, length in zip(index, arg.shape, strict=False)]
    return [*along, last] if isinstance(op, ir.Sum | ir.Max | ir.Dot) else along


def _restricted(node: Node, index: Sequence[Ints], x: Node) -> Operator:
    """The operator for one block, which reads `x`."""
    op = node.op
    own = {
        name: [_first(array, [*index, np.arange(array.shape[-1])[None]]) for array in arrays]
        for name, arrays in parameters(op).items()
    }
    fields: dict[str, Any] = {
        name: arrays[0] if name in ("thresholds", "rises") else arrays[0][..., 0]
        for name, arrays in own.items()
    }
    match op:
        case ir.Staircase():
            used = max(np.count_nonzero(fields["rises"].any(tuple(range(len(index))))), 1)
            if fields["rises"].shape[-1] > 1 and not fields["rises"][..., used:].any():
                fields |= {name: fields[name][..., :used] for name in ("thresholds", "rises")}
            return ir.Staircase(**fields)
        case ir.Rescale():
            lo, hi = (op.unclipped(end) for end in node.args[0].bounds)
            rescale = ir.Rescale(op.lo, op.hi, op.shift, **fields)
            if lo.min() < op.lo or hi.max() > op.hi:
                return rescale
            lo, hi = (
                rescale.unclipped(end) for end in x.bounds
            )  # it never clips, whatever the kernel's bounds
            return replace(rescale, lo=int(lo.min()), hi=int(hi.max()))
        case ir.Affine():
            return ir.Affine([factor[..., 0] for factor in own["factors"]], fields["offset"])
        case ir.Assume():
            return ir.Assume(np.array(node.bounds.lo.min()), np.array(node.bounds.hi.max()))
        case ir.Table():
            return ir.Table(
                op.values[
                    np.ix_(
                        range(len(op.values)), *(own[0] for own in index[len(index) + 1 - op.values.ndim :])
                    )
                ],
                op.first,
            )
        case ir.MatMul():
            rows = index[-1][0]
            return replace(
                op,
                weights=op.weights[rows[0] : rows[-1] + 1],
                bias=np.broadcast_to(fields["bias"].ravel(), rows.size),
            )
        case ir.Conv():
            rows, block = index[0][0], [own.shape[1] for own in index]
            bias = np.broadcast_to(
                fields["bias"], block if fields["bias"][0].size > 1 else [rows.size, *[1] * (len(block) - 1)]
            )
            groups = -(-rows.size * op.groups // node.shape[0])
            return replace(
                op, weights=op.weights[rows], bias=bias, padding=[(0, 0)] * len(op.padding), groups=groups
            )
    return op


def _cut(array: Slots, index: Sequence[Ints]) -> Slots:
    """As (pass, *block)."""
    rank = len(index)
    spread = [
        np.expand_dims(own, [other for other in range(2 * rank) if other % rank != axis])
        for axis, own in enumerate(index)
    ]
    return np.asarray(array[tuple(spread)]).reshape(-1, *(own.shape[1] for own in index))


def _first(array: Array, index: Sequence[Ints]) -> Array:
    """The first block of an array that broadcasts."""
    array = array.reshape(((1,) * len(index) + array.shape)[array.ndim :])
    return np.asarray(
        array[
            np.ix_(*(own[0] if length > 1 else [0] for own, length in zip(index, array.shape, strict=True)))
        ]
    )


def _hull(lo: Ints, hi: Ints) -> tuple[Array, Array]:
    """Wide bounds are rounded outwards, so that the kernels of different layers are equal."""
    least, most = int(lo.min()), int(hi.max())
    if most - least > _WIDE:
        reach = 1 << max(-least - 1, most).bit_length()
        least, most = -reach * (least < 0), reach - 1
    return np.array(least), np.array(most)
