"""The partitioner, without an engine."""

import numpy as np
import pytest
from corpus import random_mlp
from hypothesis import assume, given
from hypothesis import strategies as st

import doomformer as df
from doomformer.circuit import Simulator, ops
from doomformer.circuit.partition import partition
from doomformer.circuit.tiling import simulate
from doomformer.verify.fuzz.cases import Case
from doomformer.verify.fuzz.kinds import KINDS


@given(st.sampled_from(list(KINDS)), st.integers(0, 999), st.sampled_from([1, 300, 3000, 10**6]))
def test_tiles_give_every_doll_the_value_that_it_has_in_one_map(kind, index, limit):
    _, net, inputs, netlist = Case(kind, 0, index, opt=3, passes=4).lower()
    assume(not netlist.conveyors)
    digits = [netlist.input_digits(net.drive(x)) for x in inputs]
    whole, tiling = Simulator(netlist), partition(netlist, limit)
    for row, values in zip(digits, simulate(tiling, digits), strict=True):
        np.testing.assert_equal(values[: netlist.size], whole.tic(row))
    for number, tile in enumerate(tiling.tiles):
        assert all(earlier < number for earlier in tile.after)
        assert not tiling.parts[tile.part].drift().any()


def test_a_heavy_layer_is_sliced_evenly_into_tiles_that_run_side_by_side():
    netlist = random_mlp([100, 80, 200], 9, [[1], [-20, 0, 20]], signed_input=False).netlist()
    tiling = partition(netlist, 25_000)
    second = [tile for tile in tiling.tiles if tile.after]
    sizes = [tiling.parts[tile.part].steps.size for tile in second]
    assert len(second) == 4
    assert all(tile.after == (0, 1) for tile in second)
    assert max(sizes) < 1.1 * min(sizes)
    # Each of the 80 sums crosses as a count from 0 to 3, and those counts are the only lines added.
    assert tiling.parts[second[0].part].inputs["copies"].hi.tolist() == [3] * 80
    assert sum(part.steps.size for part in tiling.parts) == netlist.steps.size + 80 * 3


def test_products_stay_with_their_sums_and_like_heads_share_a_map():
    circuit = df.Circuit()
    q, k = circuit.input("q", (4, 1, 6), -7, 7), circuit.input("k", (4, 8, 6), -7, 7)
    circuit.name("y", ops.product(q, k).sum(-1))
    tiling = partition(circuit.build(), 12_000)
    assert (len(tiling.tiles), len(tiling.parts)) == (4, 1)
    assert [(tile.reads.size, tile.after) for tile in tiling.tiles] == [(6 + 8 * 6, ())] * 4


@pytest.mark.parametrize("limit", [1, 1000])
def test_a_register_that_nothing_feeds_still_leaves_its_initial_value(limit):
    circuit = df.Circuit()
    circuit.name("y", circuit.register("first", (), 0, 1, initial=1))
    circuit.assign("first", circuit.constant(0))
    netlist = circuit.build()
    passes = simulate(partition(netlist, limit), [np.empty(0, np.int64)] * 3)
    assert [netlist.values["y"].read(values) for values in passes] == [1, 0, 0]
