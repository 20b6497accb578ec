from dataclasses import replace

import numpy as np

import doomformer as df
from doomformer.circuit.tiling import partition
from doomformer.nets.transformer import Block, Scale, random_inputs, random_transformer


def with_attention(net, *attentions):
    return df.Transformer(net.embedding, net.positions, [*map(Block, attentions)], net.norm, net.head)


def test_layers_with_other_scales_share_their_attention_tiles():
    net = df.Transformer.load("stories260k")
    short = [
        replace(part, rotary=replace(part.rotary, cos=part.rotary.cos[:32], sin=part.rotary.sin[:32]))
        for part in (block.attention for block in net.blocks[:2])
    ]
    netlist = df.Transformer(
        net.embedding, net.positions[:32], [*map(Block, short)], net.norm, short[0].key
    ).netlist()
    tiling, parts = partition(netlist), {}
    for tile in tiling.tiles:
        if tiling.parts[tile.part].steps.size > 50_000:
            parts.setdefault(netlist.layers[netlist.layer[tile.writes[0]]], set()).add(tile.part)
    assert len(parts["L0.scores"] | parts["L1.scores"]) == len(parts["L0.mix"] | parts["L1.mix"]) == 1


def test_a_mix_of_values_that_are_never_0_keeps_to_its_lane():
    rng = np.random.default_rng(0)
    net = random_transformer(rng, attention="softmax", context=1, layers=1)
    part = net.blocks[0].attention
    sevens = replace(part.value, weight=np.sign(part.value.weight), bias=part.value.bias * 0 + 2**12)
    net = with_attention(net, replace(part, value=replace(sevens, scale=Scale(np.array([1792]), 5))))
    rows = random_inputs(net, rng, 6)
    with df.compile(net) as brain:
        assert brain.run(rows)["L0.v"].min() > 0


def test_the_plan_for_stories260k_fits_12_gigabytes(monkeypatch):
    monkeypatch.setenv("DOOMFORMER_MEMORY_GB", "12")
    planned = df.plan(df.load("stories260k"))
    assert (planned.recommendation, planned.counted) == ("tiles", False)
