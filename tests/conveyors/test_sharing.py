"""Shared lines and TIDs, on attention's scores."""

import numpy as np

import doomformer as df
from doomformer import ops

KEYS = np.random.default_rng(0).permutation(32).reshape(8, 4) - 16


def scores():
    circuit = df.Circuit()
    sums = ops.hold(circuit.input("x", 2, -12, 12) @ np.array([[1, 2, 0, 1], [1, -1, 2, -1]]) + KEYS)
    circuit.name("y", ops.table(sums, lambda values: values.clip(0, 6) ** 2).sum(-1))
    return circuit


def test_sharing_saves_lines_and_changes_no_value():
    rows = np.random.default_rng(1).integers(-12, 13, (20, 2))
    sums = (rows @ [[1, 2, 0, 1], [1, -1, 2, -1]])[:, None] + KEYS
    with df.compile(scores(), opt=2) as plain, df.compile(scores()) as shared:
        for brain in plain, shared:
            np.testing.assert_equal(brain(rows), (sums.clip(0, 6) ** 2).sum(-1))
    every = np.arange(shared.info.dolls)
    assert all((stand_ins != every).sum() > 10 for stand_ins in shared.level.placement.sharing)
    assert shared.info.lines < 0.8 * plain.info.lines
