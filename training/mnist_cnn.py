"""Trains models/mnist-cnn.npz: a sparse integer CNN on binary pixels.

    python training/mnist_cnn.py FOLDER_OF_IDX_FILES

The engine's time goes with the lines that are crossed, so the net has strides instead of pools, three levels
an activation, pruned weights, and a loss that charges for every crossing. A larger float CNN teaches it.
The last 5,000 training digits are held out to choose the settings.
"""

import numpy as np
import torch
from mnist import COPIES, HELD_OUT, TEMPERATURE, distorted_copies, teach
from mnist_data import folder_argument, read_split, with_serifs
from torch import Tensor, nn
from torch.nn import functional

import doomformer as df
from doomformer.exhibits.digits import binarise
from doomformer.nets.loading import MODELS
from doomformer.torch_models.rounding import rounded

SHAPES = [(12, 1, 5, 5), (24, 12, 4, 4), (96, 600), (10, 96)]
ZEROS = [0.3, 0.65, 0.8, 0.2]
"""The share of each layer's weights that is pruned."""
LEVELS = 3
CHARGE = 1e-6
"""The loss for each line that is crossed between two digits."""
WEIGHT_UNIT = 64
STEPS = 20_000
BATCH = 128
RATE = 4e-3


class Student(nn.Module):
    """One level of an activation is WEIGHT_UNIT counts of the integer net's sum."""

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.ParameterList(torch.randn(s) * (2 / np.prod(s[1:])) ** 0.5 for s in SHAPES)
        self.biases = nn.ParameterList(torch.zeros(shape[0]) for shape in SHAPES)
        self.kept = [torch.ones(shape) for shape in SHAPES]

    def integers(self, index: int) -> tuple[Tensor, Tensor]:
        weights = self.weights[index] * self.kept[index]
        return rounded(weights * WEIGHT_UNIT), rounded(self.biases[index] * WEIGHT_UNIT)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and about how many lines are crossed from one digit to the next."""
        crossed = 0
        for index, kept in enumerate(self.kept):
            weights, bias = self.integers(index)
            x = x if kept.ndim == 4 else x.flatten(1)
            change = (x[:8] - x[8:16]).abs().mean(0).reshape(kept.shape[1], -1).sum(1)
            crossed += change @ kept.sum(0).reshape(len(change), -1).sum(1) / (4 if kept.ndim == 4 else 1)
            z = (
                functional.conv2d(x, weights, bias, 2)
                if kept.ndim == 4
                else functional.linear(x, weights, bias)
            )
            x = rounded(((z + 0.5) / WEIGHT_UNIT).clamp(0, LEVELS))
        return z / WEIGHT_UNIT, crossed

    @torch.no_grad()
    def prune(self, done: float) -> None:
        if 0.1 <= done <= 0.6:
            for weights, kept, zeros in zip(self.weights, self.kept, ZEROS, strict=True):
                size = weights.abs()
                kept.copy_(size > size.quantile(zeros * (1 - (1.2 - 2 * done) ** 3)))

    def net(self) -> df.Graph:
        layers = [df.Staircase([1])]
        for index, shape in enumerate(SHAPES):
            weights, bias = (part.detach().round().cpu().numpy() for part in self.integers(index))
            layers.append(df.Conv2d(weights, bias, stride=2) if len(shape) == 4 else df.Dense(weights, bias))
            layers.append(df.Staircase(WEIGHT_UNIT * np.arange(LEVELS) + WEIGHT_UNIT // 2))
        return df.Graph((1, 28, 28), layers[:-1])


def distil(pixels: Tensor, labels: Tensor, logits: Tensor, steps: int = STEPS) -> Student:
    """The targets are half the teacher's and half the labels', so that the student can pass the teacher."""
    student = Student()
    targets = ((logits / TEMPERATURE).softmax(1) + functional.one_hot(labels)) / 2
    optimiser = torch.optim.AdamW(student.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps, pct_start=0.05)
    for step in range(steps):
        if step % 100 == 0:
            student.prune(step / steps)
        batch = torch.randint(len(pixels), (BATCH,))
        outputs, crossed = student(pixels[batch].view(torch.uint8).float().view(-1, 1, 28, 28))
        optimiser.zero_grad()
        (functional.cross_entropy(outputs, targets[batch]) + CHARGE * crossed).backward()
        optimiser.step()
        schedule.step()
        if step % 2_000 == 0:
            print(f"step {step:,}: about {crossed:,.0f} lines crossed a digit", flush=True)
    return student


def main() -> None:
    folder = folder_argument(__doc__)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    images, labels = read_split(folder, "train")
    seen_images, seen_labels = with_serifs(images[:-HELD_OUT], labels[:-HELD_OUT])
    pixels = distorted_copies(torch.from_numpy(seen_images))
    truth = torch.from_numpy(seen_labels).long().repeat(COPIES)
    net = distil(pixels, truth, teach(pixels, truth)).net()
    df.with_argmax(net).save(MODELS / "mnist-cnn.npz")
    splits = {"held-out": (images[-HELD_OUT:], labels[-HELD_OUT:]), "test": read_split(folder, "t10k")}
    for name, (digits, answers) in splits.items():
        reads = net.reference(binarise(digits))["y"].argmax(axis=1)
        print(f"{name}: {np.mean(reads == answers):.2%} right")


if __name__ == "__main__":
    main()
