"""The float graph's operators in PyTorch, for their gradients. Every tensor has the batch first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from doomformer import ir
from doomformer.errors import InputError
from doomformer.ir import Node
from doomformer.ir.linear import WeightedSum
from doomformer.ir.moves import Passing
from doomformer.quantize.counts import Counts


def tensor(values: Any) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float64)


def evaluate(node: Node, args: Sequence[Tensor]) -> Tensor:
    """For any operator but a weighted sum."""
    op = node.op
    if node.integers or isinstance(op, ir.Constant | ir.Table):
        return tensor(op.evaluate(*(arg.numpy().astype(np.int64) for arg in args)))
    x = args[0]
    match op:
        case Passing():
            return x.reshape(len(x), *node.shape)
        case ir.Take():
            rows = max(map(len, args))
            flat = [arg.reshape(len(arg), -1).expand(rows, -1) for arg in args]
            return functional.pad(torch.cat(flat, 1), (0, 1))[:, torch.tensor(op.places)]
        case ir.Affine():
            return sum(
                (tensor(factor) * arg for factor, arg in zip(op.factors, args, strict=True)),
                tensor(op.offset),
            )
        case ir.Clip():
            return x.clamp(float(op.lo), float(op.hi))
        case ir.Pointwise():
            return _pointwise(op, x)
        case ir.Sum():
            return x.sum(-1)
        case ir.Max():
            return x.amax(-1)
        case ir.Multiply():
            return x * args[1]
        case ir.Dot():
            return (x * args[1]).sum(-1)
        case ir.Norm():
            return functional.rms_norm(x - op.centred * x.mean(-1, True), node.shape[-1:], eps=op.epsilon)
        case ir.Softmax():
            return (x - 1e9 * args[1] if args[1:] else x).softmax(-1)
    raise InputError(f"{node.layer} has no gradient, as no tree has; fine-tuning is for neural networks")


def weighted_sum(op: WeightedSum, x: Tensor, weights: Tensor) -> Tensor:
    """Without the bias."""
    if not isinstance(op, ir.Conv):
        return x @ weights.T
    padded = functional.pad(x, [pad for pair in reversed(op.padding) for pad in pair])
    none = [0] * len(op.stride)
    return torch.convolution(padded, weights, None, op.stride, none, op.dilation, False, none, op.groups)


def rounded(x: Tensor, counts: Counts) -> Tensor:
    """To the levels of these counts. The gradient passes straight through, but not past the outermost."""
    zero, step = tensor(counts.zero), tensor(np.where(counts.step, counts.step, 1))
    exact = ((x - zero) / step).clamp(*map(tensor, counts.node.bounds))
    return zero + tensor(counts.step) * (exact + (exact.round() - exact).detach())


def _pointwise(op: ir.Pointwise, x: Tensor) -> Tensor:
    """Its slope is measured, over a wide interval if the function is itself a staircase."""
    at = x.detach().numpy()
    gap = (1e-4 if op.step is None else 1) * (at.std() + 1e-9)
    slope = np.nan_to_num((op.evaluate(at + gap) - op.evaluate(at - gap)) / (2 * gap), posinf=0, neginf=0)
    return tensor(np.nan_to_num(op.evaluate(at))) + tensor(slope) * (x - x.detach())
