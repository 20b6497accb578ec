"""Layers that round as the integer transformer does, and let gradients through."""

from typing import Literal

import torch
from torch import Tensor, nn

from doomformer.nets.transformer.integers import highest

Mode = Literal["float", "observe", "round"]


def rounded(x: Tensor) -> Tensor:
    return x + (x.round() - x).detach()


class Quantiser(nn.Module):
    """Rounds to whole multiples of a step, which is learned unless it is given."""

    def __init__(self, bits: int, signed: bool = True, step: float | None = None) -> None:
        super().__init__()
        self.bits, self.signed = bits, signed
        self.hi = highest(bits, signed)
        self.lo = -self.hi if signed else 0
        self.log_step = nn.Parameter(torch.tensor(step or 1.0).log(), requires_grad=step is None)
        self.mode: Mode = "float"
        self._seen: list[Tensor] = []

    @property
    def step(self) -> Tensor:
        return self.log_step.exp()

    def counts(self, x: Tensor) -> Tensor:
        return rounded((x / self.step).clamp(self.lo, self.hi))

    def forward(self, x: Tensor) -> Tensor:
        if self.mode == "round":
            return self.counts(x) * self.step
        x = x if self.signed else x.relu()
        if self.mode == "observe":
            self._seen.append(x.detach().flatten()[:: x.numel() // 50_000 * 2 + 1])
        return x

    def settle(self) -> None:
        """Take the step with the least squared error on what was observed, and start rounding."""
        if self.log_step.requires_grad and self._seen:
            seen = torch.cat(self._seen)
            shares = torch.linspace(0.2, 1, 17, device=seen.device)[:, None]
            steps = shares * seen.abs().max().clamp(min=1e-3) / self.hi
            errors = ((seen / steps).round().clamp(self.lo, self.hi) * steps - seen).square().sum(1)
            self.log_step.data = steps[errors.argmin(), 0].log()
        self._seen, self.mode = [], "round"


class Dense(nn.Module):
    """A linear layer with a step for each row of weights, and a quantiser on its result."""

    def __init__(self, inputs: int, outputs: int, weight_bits: int, result: Quantiser) -> None:
        super().__init__()
        self.linear, self.result = nn.Linear(inputs, outputs), result
        self.most = highest(weight_bits, True)

    @property
    def row_steps(self) -> Tensor:
        return self.linear.weight.detach().abs().amax(1).clamp(min=1e-3) / self.most

    @property
    def weight_counts(self) -> Tensor:
        return rounded(self.linear.weight / self.row_steps[:, None])

    def forward(self, x: Tensor) -> Tensor:
        rounding = self.result.mode == "round"
        weight = self.weight_counts * self.row_steps[:, None] if rounding else self.linear.weight
        return self.result.forward(nn.functional.linear(x, weight, self.linear.bias))


class Normaliser(nn.Module):
    """Has no gain or bias: the matrices that read it learn those."""

    def __init__(self, kind: str, bits: int) -> None:
        super().__init__()
        self.kind, self.result = kind, Quantiser(bits)

    def forward(self, x: Tensor) -> Tensor:
        if self.kind != "none":
            normalise = nn.functional.rms_norm if self.kind == "rms" else nn.functional.layer_norm
            x = normalise(x, [x.shape[-1]], eps=1e-5)
        return self.result.forward(x)
