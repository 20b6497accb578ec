"""Graph nets in tiles, without an engine."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import doomformer as df
from doomformer import ir
from doomformer.circuit.tiling import Lookup, Tile, simulate
from doomformer.exhibits.bench import int8_mlp
from doomformer.lowering.partition import Partition, kernel_netlist
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.transformer import random_inputs, random_transformer
from doomformer.verify.fuzz.cases import Case


def exact_in_tiles(net, x, weights="auto", limit=None):
    partition = Partition(net.graph, weights, limit, cores=2)
    tiling = partition.tiling([kernel_netlist(*kernel, 3) for kernel in partition.kernels])
    passes = np.array(list(simulate(tiling, tiling.ports.input_digits(net.drive_batch(x)))))
    np.testing.assert_equal(
        {name: value.read(passes) for name, value in tiling.ports.values.items()}, net.reference(x)
    )
    return partition


@given(
    st.sampled_from(["mlp", "graph", "transformer", "patched", "conveyors"]),
    st.integers(0, 999),
    st.sampled_from(["auto", "conveyors"]),
    st.sampled_from([30, 300, None]),
)
def test_kernels_give_the_reference_values(kind, index, weights, limit):
    _, net, inputs = Case(kind, 0, index, opt=3, passes=4).draw()
    assume(hasattr(net, "graph"))
    exact_in_tiles(net, inputs, weights, limit)


@pytest.mark.parametrize("groups", [1, 2, 8])
def test_a_convolutions_weights_are_laid_once(groups):
    rng = np.random.default_rng(0)
    conv = df.Conv2d(
        rng.integers(-99, 100, (8, 8 // groups, 3, 3)), 5, stride=(1, 2), padding=1, groups=groups, divisor=64
    )
    net = df.Graph((8, 20, 21), [conv, df.Staircase(range(-30, 33))], (0, 63))
    partition = exact_in_tiles(net, rng.integers(0, 64, (2, net.input_size)))
    assert len(partition.kernels) == 1
    assert sum(len(tile.reads) for tile in partition.tasks) > 4


def test_all_layers_share_the_kernels_for_attention():
    partition = Partition(df.load("stories260k").graph, "auto", None, cores=1)
    uses = np.bincount([task.part for task in partition.tasks if isinstance(task, Tile)])
    products = [
        at
        for at, (graph, _) in enumerate(partition.kernels)
        if graph.nodes[-1].layer in ("L0.scores", "L0.mix")
    ]
    assert uses[products].tolist() == [5, 5]


def test_a_large_vocabulary_is_looked_up_by_the_host_and_chosen_from_in_rows():
    rng = np.random.default_rng(1)
    net = random_transformer(rng, 4, tokens=2100, width=4, heads=1, layers=1, context=2)
    partition = exact_in_tiles(net, random_inputs(net, rng, 3), limit=8000)
    assert any(isinstance(task, Lookup) for task in partition.tasks)
    choices = [
        node for graph, _ in partition.kernels for node in graph.nodes if isinstance(node.op, ir.Argmax)
    ]
    assert max(node.size for node in choices) <= 256


def test_thresholds_that_no_lane_holds_stay_with_their_belts():
    net = int8_mlp([300, 900, 4], bits=8).net
    kernels = [
        {type(node.op) for node in graph.nodes} for graph, _ in Partition(net.graph, "auto", None, 2).kernels
    ]
    assert {ir.MatMul, ir.Staircase} <= next(kinds for kinds in kernels if ir.MatMul in kinds)
    assert sum(ir.MatMul not in kinds for kinds in kernels) <= 1  # the inputs' own staircase


def test_a_value_of_over_32_bits_is_copied_between_tiles():
    graph = ir.TensorGraph()
    wide = ir.Name("wide")(graph.add(ir.Input("x", (2,), -9, 9)).sum(keepdims=True) * 3**21)
    ir.Name("y")(ir.Max()(ir.concatenate([wide, wide * -1])).reshape(1))
    with df.compile(Bare(graph), mode="tiles", tile_lines=2) as brain:
        assert brain([[4, 3], [-9, 1]]).ravel().tolist() == [7 * 3**21, 8 * 3**21]
        assert max(port.hi.max() for level in brain.levels for port in level.netlist.inputs.values()) > 2**32


class Bare(GraphNet):
    def fields(self):
        return {}
