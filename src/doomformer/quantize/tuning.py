"""The training loop of quantisation-aware fine-tuning."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from doomformer import ir
from doomformer.arrays import Floats
from doomformer.ir import Node, Operator
from doomformer.ir.linear import WeightedSum
from doomformer.nets.samples import by_port
from doomformer.progress import progress
from doomformer.quantize.differentiable import evaluate, rounded, tensor, weighted_sum
from doomformer.quantize.gptq import Moments
from doomformer.quantize.report import Origin

BATCH = 64


class _Weights(torch.nn.Module):
    """The change to a weighted sum, in units that do not depend on its inputs' scales. Zeros stay zeros."""

    def __init__(self, op: WeightedSum, moments: Moments) -> None:
        super().__init__()
        self.op = op
        self._start = tensor(op.weights.toarray() if sparse.issparse(op.weights) else op.weights)
        spread = tensor(np.maximum(moments.variance, np.median(moments.variance) / 16)).sqrt() + 1e-12
        grouped = self._start.reshape(len(spread), -1, spread.shape[-1])
        self._typical = (grouped * spread).square().mean().sqrt()
        self._unit, self._mean = self._typical / spread * (grouped != 0), tensor(moments.mean)
        self.of_weights = torch.nn.Parameter(torch.zeros_like(grouped))
        self.of_bias = torch.nn.Parameter(torch.zeros_like(grouped[..., 0]))

    def tuned(self) -> tuple[Tensor, Tensor]:
        """The weights and the bias, which keeps the sum's mean while the weights change."""
        change, plane = self.of_weights * self._unit, [1] * (self._start.ndim - 2)
        shift = 4 * self._typical * self.of_bias - (change * self._mean).sum(-1)
        return self._start + change.reshape(self._start.shape), tensor(self.op.bias) + shift.reshape(
            -1, *plane
        )

    def forward(self, x: Tensor) -> Tensor:
        weights, bias = self.tuned()
        return weighted_sum(self.op, x, weights) + bias

    def operator(self) -> Operator:
        weights, bias = (own.detach().numpy() for own in self.tuned())
        return replace(self.op, weights=weights, bias=bias)


@torch.inference_mode(False)
@torch.enable_grad()
def tuned_operators(
    origin: Origin, rows: Floats, targets: Floats, classifies: bool, epochs: int, rate: float, seed: int
) -> dict[Node, Operator]:
    """New weighted sums for the float graph. A classifier's `targets` are probabilities."""
    statistics, goal, forms = origin.calibration.statistics, origin.calibration.goal, origin.quantizer.forms
    graph, keys = statistics.graph, statistics.keys
    sums = {node: node.op for node in keys if isinstance(node.op, WeightedSum) and not node.integers}
    learners: dict[Hashable, _Weights] = {
        keys[n]: _Weights(op, statistics.moments(n)) for n, op in sums.items()
    }
    levels = {
        node: counts
        for node, form in forms.items()
        if (counts := form.plain) and isinstance(counts.node.op, ir.Input | ir.Rescale | ir.Staircase)
    }

    def forward(batch: Floats) -> Tensor:
        inputs, values = by_port(graph, batch), dict[Node, Tensor]()
        for node in keys:
            args = [values[arg] for arg in node.args]
            if isinstance(node.op, ir.Input):
                value = tensor(inputs[node.op.name])
            else:
                value = learners[keys[node]](*args) if node in sums else evaluate(node, args)
            values[node] = rounded(value, levels[node]) if node in levels and node is not last else value
        return values[last].reshape(len(batch), -1)

    last, random = graph.named["y"], np.random.default_rng(seed)
    forward(rows[:2])  # a model without gradients is refused first
    steps = epochs * -(-len(rows) // BATCH) * bool(learners)
    optimiser = torch.optim.Adam([{"params": torch.nn.ModuleList(learners.values()).parameters()}], rate)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for _ in progress(range(steps), "fine-tuning"):
        batch = random.integers(len(rows), size=BATCH)
        y, wanted = forward(rows[batch]), tensor(targets[batch])
        if classifies:
            loss = functional.cross_entropy(
                y.reshape(-1, goal.link.classes), wanted.reshape(-1, goal.link.classes)
            )
        else:
            loss = ((y - wanted) / tensor(goal.ranges)).square().mean()
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    return {node: learners[keys[node]].operator() for node in sums}
