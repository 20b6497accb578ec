"""Rounds weights so that their errors cancel on the calibration data: GPTQ (Frantar et al., 2022)."""

from functools import cached_property

import numpy as np

from doomformer.arrays import Floats
from doomformer.ir.graph import Array

COLUMNS = 1024
"""A wider matrix is rounded so many columns at a time."""
_ROWS_A_BATCH = 4096
_BLOCK = 32
_DAMPING = 0.02


class Moments:
    """The means and covariances of what a matrix reads. The first axis runs over a convolution's groups."""

    def __init__(self) -> None:
        self.count = 0
        self._blocks: list[Floats] = []

    def see(self, rows: Array) -> None:
        """(group, sample, column)"""
        if rows.shape[1] > _ROWS_A_BATCH:
            rows = rows[:, np.random.default_rng(self.count).integers(rows.shape[1], size=_ROWS_A_BATCH)]
        if not self.count:
            self._origin = rows.mean(1, keepdims=True)
            self._total = np.zeros(self._origin.shape)
        rows = rows - self._origin
        self.count, self._total = self.count + rows.shape[1], self._total + rows.sum(1, keepdims=True)
        for number, first in enumerate(range(0, rows.shape[2], COLUMNS)):
            products = (block := rows[..., first : first + COLUMNS]).mT @ block
            if number < len(self._blocks):
                self._blocks[number] += products
            else:
                self._blocks.append(products)

    @property
    def mean(self) -> Floats:
        """(group, 1, column)"""
        return np.asarray(self._origin + self._total / self.count)

    @cached_property
    def variance(self) -> Floats:
        squares = np.concatenate([np.einsum("gii->gi", block) for block in self._blocks], 1)[:, None]
        return np.asarray((squares / self.count - (self._total / self.count) ** 2).clip(0))

    def rounded(self, weights: Array, steps: Floats, least: Floats) -> Array:
        """Whole numbers for (group, row, column) weights on inputs that count in `steps`. Zeros stay zeros.

        No input is trusted to have a variance below `least`, so that a rare one keeps its own precision.
        """
        whole = np.empty(weights.shape, np.float32)
        for number, products in enumerate(self._blocks):
            own = slice(number * COLUMNS, (number + 1) * COLUMNS)
            drift, variance = (
                self._total[..., own] / self.count,
                self.variance[..., own] / steps[..., own] ** 2,
            )
            covariance = (products / self.count - drift.mT @ drift) / (steps[..., own].mT @ steps[..., own])
            # The fewer the samples, the less their correlations are trusted.
            doubt = _DAMPING + 0.1 * (covariance.shape[-1] / self.count) ** 2
            np.einsum("gii->gi", covariance)[:] += (
                doubt * variance + np.maximum(least[..., own] - variance, 0) + 1 / 12
            )[:, 0]
            upper = np.linalg.cholesky(np.linalg.inv(covariance)).mT
            passing = upper / np.einsum("gii->gi", upper)[..., None]
            whole[..., own] = _in_turn(
                weights[..., own].mT.astype(np.float32, order="C"), passing.astype(np.float32)
            ).mT
        return whole


def _in_turn(wanted: Array, passing: Array) -> Array:
    """Each column's error is passed on to the columns still to come. `wanted` is (group, column, row)."""
    whole, kept = np.empty_like(wanted), wanted != 0
    for start in range(0, wanted.shape[1], _BLOCK):
        end = min(start + _BLOCK, wanted.shape[1])
        errors = np.empty_like(wanted[:, start:end])
        for done, column in enumerate(range(start, end)):
            value = wanted[:, column] - (passing[:, None, start:column, column] @ errors[:, :done])[:, 0]
            whole[:, column] = np.rint(value) * kept[:, column]
            errors[:, done] = value - whole[:, column]
        wanted[:, end:] -= passing[:, start:end, end:].mT @ errors
    return whole
